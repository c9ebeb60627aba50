"""Named layers: what a sample has beside its image and mask, such as depth or fixations."""
