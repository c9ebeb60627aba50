"""One run from its settings to its results. Start with `train.py`."""
