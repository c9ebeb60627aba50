"""Reading and writing pictures, masks and archives, and pairing their files."""
