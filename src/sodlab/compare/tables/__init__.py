"""A comparison's tables, and their formats."""
