"""From maps and masks to the results that are stored."""
