import numpy as np
import pytest

from sodlab.compare.figures.curves import draw_f_curves, draw_pr_curves, draw_training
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


def test_training_curves_end_with_the_first_seed_to_stop_and_skip_unvalidated_epochs(
    analysis, tmp_path
):
    for file in tmp_path.rglob("history.csv"):
        rows = ["updates,val/mae", "1,", "2,0.4", "3,", "4,0.2", "5,", "6,0.1"]
        file.write_text("\n".join(rows[: 5 if file.parent.name == "seed1" else 7]))
    (ax,) = draw_training(analysis).figure.axes
    assert ax.lines[0].get_xydata() == pytest.approx(np.array([[2, 0.4], [4, 0.2]]))


def test_the_grid_says_where_a_map_is_missing_and_keeps_a_sets_name(analysis):
    black = np.zeros((4, 4), np.uint8)
    rows = [
        GridRow(Choice("synthetic_camouflage", index), np.dstack([black] * 3), black, maps)
        for index, maps in enumerate([{"none": black, "ida": black}, {"none": black}])
    ]
    figure = draw_grid(analysis, rows, 6.9)
    texts = [text.get_text() for text in figure.texts]
    assert (len(figure.axes), texts[-2:]) == (7, ["synthetic_\ncamouflage\n0001", "no map"])
