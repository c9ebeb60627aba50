"""A comparison's figures."""
