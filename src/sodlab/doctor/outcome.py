"""What a check of the machine finds."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warning", "skipped", "FAILED"]


class Outcome(NamedTuple):
    """The result of a check that did not fail. One that fails raises `SodlabError`.

    Attributes:
        status: A warning leaves runs right, but slow or incomplete.
        message: What was seen, and for a warning what to do.
    """

    status: Status
    message: str
