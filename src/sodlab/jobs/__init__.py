"""The work behind the commands that need a model."""
