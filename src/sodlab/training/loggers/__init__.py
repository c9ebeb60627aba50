"""Lightning's loggers, fitted to a run, and the guard against their failures."""
