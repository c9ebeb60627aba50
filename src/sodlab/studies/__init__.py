"""A study as a whole: the record of its sweeps, and what sets its runs apart. No torch."""
