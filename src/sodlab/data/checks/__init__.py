"""Checking a set before any run: sound files, copies and overlap."""
