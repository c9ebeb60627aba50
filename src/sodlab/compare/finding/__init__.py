"""Finding stored results, grouping runs into labelled variants, and loading them as a study."""
