"""Pictures of what a policy does to a set: `sodlab preview` and `sodlab data stats`."""
