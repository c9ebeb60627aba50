"""Tables, figures and statistics. They need no torch."""
