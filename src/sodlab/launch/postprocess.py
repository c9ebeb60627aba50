"""Building the post-processing of `sodlab.load`, beside any Hydra of the caller's."""

import threading
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from sodlab.config.postprocess import pipeline_of
from sodlab.errors import SodlabError
from sodlab.inference import PostProcessor
from sodlab.launch.isolation import own_hydra

# Hydra's state is global.
_one_at_a_time = threading.Lock()


def build_steps(chosen: object) -> list[PostProcessor]:
    """Return the steps of a text as for `--postprocess`, of an object, or of a list of both."""
    parts: list[Any] = [chosen]
    if isinstance(chosen, Iterable) and not isinstance(chosen, str | Mapping | set):
        parts = list(chosen)
    for part in parts:
        if not isinstance(part, str | PostProcessor):
            raise SodlabError(
                f"postprocess takes names and PostProcessor objects, but got {part!r:.80}. "
                'Write ["flip", "crf.iterations=5"], or [DenseCRF(iterations=5)].'
            )
    steps: list[PostProcessor] = []
    for is_text, alike in groupby(parts, lambda part: isinstance(part, str)):
        if not is_text:
            steps += alike
            continue
        with _one_at_a_time, own_hydra():
            steps += pipeline.steps if (pipeline := pipeline_of(alike)) else []
    return steps
