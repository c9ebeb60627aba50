import numpy as np
import pytest

from sodlab.compare.figures.curves import draw_f_curves, draw_pr_curves
from sodlab.compare.figures.grid import Choice, GridRow, draw_grid
from tests.compare.studies import analysis_of, result_of, write_run


@pytest.fixture
def analysis(tmp_path):
    """Two variants, each with one seed that is far better than its other two."""
    for policy in ("none", "ida"):
        for seed, quality in enumerate([0.99, 0.7, 0.7]):
            result = result_of({"s_measure": [quality] * 2}, quality=quality)
            result.curves["precision"][:] = [quality**3 * p for p in result.curves["precision"]]
            write_run(tmp_path, policy, seed, {"synthetic_camouflage": result})
    return analysis_of(tmp_path, scores=["s_measure"])


@pytest.mark.parametrize("draw", [draw_pr_curves, draw_f_curves])
def test_a_panel_shows_the_top_of_every_mean_curve(analysis, draw):
    (ax,) = draw(analysis).figure.axes
    bottom, top = ax.get_ylim()
    assert [bottom < line.get_ydata().max() < top for line in ax.lines] == [True, True]


def test_the_grid_says_where_a_map_is_missing_and_keeps_a_sets_name(analysis):
    black = np.zeros((4, 4), np.uint8)
    rows = [
        GridRow(Choice("synthetic_camouflage", index), np.dstack([black] * 3), black, maps)
        for index, maps in enumerate([{"none": black, "ida": black}, {"none": black}])
    ]
    figure = draw_grid(analysis, rows, 6.9)
    texts = [text.get_text() for text in figure.texts]
    assert (len(figure.axes), texts[-2:]) == (7, ["synthetic_\ncamouflage\n0001", "no map"])
