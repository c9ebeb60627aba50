"""Composing, checking and identifying configs, and building what they describe."""
