"""Train, score and compare salient object detection models."""
