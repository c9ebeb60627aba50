"""Finding which mask belongs to which image."""
