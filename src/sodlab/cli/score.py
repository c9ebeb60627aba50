"""`sodlab score`."""


def score() -> None:
    """Not written yet."""
    raise NotImplementedError
