"""Checking that this machine can train: a file per subject, and `command.py` to run them."""
