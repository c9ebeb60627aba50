"""Finding stored results on the disk, and grouping runs into variants."""
