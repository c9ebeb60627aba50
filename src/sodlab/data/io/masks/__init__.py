"""Reading masks, however they are stored."""
