"""The run folder: its status, provenance and stored results. Reading one needs no torch."""
