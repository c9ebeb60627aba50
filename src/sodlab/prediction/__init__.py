"""The interface that networks and baselines share, and what is made of their maps."""
