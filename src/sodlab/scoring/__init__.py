"""Scoring saved maps or a predictor against a set's masks."""
