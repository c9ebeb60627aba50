"""From stored results to a paper's tables and figures. `docs/comparing.md` gives the methods."""
