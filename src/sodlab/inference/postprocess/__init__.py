"""Post-processing: steps that wrap a predictor, a file for each."""
