"""What several tasks are held to. `sodlab` is the fixture that runs a command."""

from pathlib import Path

import pytest

import sodlab as library
from sodlab.runs.folder import runs_below
from tests.probes import PROBED
from tests.tiny import history, same_weights


def margin_of_cue(experiment, root):
    """Return the IoU that a quickstart gains over the same model without its cue."""

    def iou(fusion):
        run = library.train(
            f"experiment={experiment}", f"fusion={fusion}", f"output_root={root}", "logger=none"
        )
        (scores,) = run.scores.values()
        return scores["iou"]

    return iou("two_streams") - iou("none")


def assert_resumes_exactly(sodlab, changes, probe):
    """Stop a run within its second epoch, and return it, resumed, beside an unbroken one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROBE", f"{probe} 1 1")
        assert sodlab("train", *changes, PROBED, "study=resumed").status
    for study in ("resumed", "unbroken"):
        outcome = sodlab("train", *changes, PROBED, f"study={study}")
        assert outcome.status == 0, outcome.err
        assert ("Resuming" in outcome.err) == (study == "resumed")
    resumed, unbroken = runs_below(Path("outputs"))
    assert same_weights(resumed, unbroken)
    assert history(resumed) == history(unbroken)
    return resumed, unbroken


def assert_compared(sodlab, baseline):
    """Compare the runs in `outputs`, each of which must give the grid its maps."""
    outcome = sodlab(
        "compare", "outputs", "--baseline", baseline, "--extremes", "1", "--out", "page"
    )
    assert outcome.status == 0, outcome.err
    assert "The grid" not in outcome.err
    assert Path("page/figures/grid.pdf").exists()
    return outcome
