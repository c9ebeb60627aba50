"""Intervals, verdicts and ranks, and the analysis of a study that gathers them."""
