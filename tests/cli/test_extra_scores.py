import pytest

from sodlab import results
from sodlab.metrics import SCORES
from sodlab.runs.documents import write_document
from sodlab.runs.results import read_result, result_files
from tests.compare.studies import rows_of
from tests.tiny import tiny_settings, train_tiny, write_scenes

pytestmark = pytest.mark.slow


def test_a_scored_run_gains_them_and_keeps_its_numbers(sodlab, tiny_run, tmp_path):
    file, curves, images = result_files(tiny_run.result_file("synthetic_clean"))
    scored = read_result(file)
    # As if another device had rounded otherwise.
    scored = scored.model_copy(update={"scores": scored.scores | {"max_f": 0.123}})
    write_document(file, scored)
    rows, points = rows_of(images), rows_of(curves)

    outcome = sodlab("evaluate", tiny_run.path, "extra_scores=[max_msiou,hce]")
    assert outcome.status == 0, outcome.err
    assert outcome.out.split("\n")[0].split()[-2:] == ["hce", "max_msiou"]
    assert train_tiny(tmp_path / "outputs", "extra_scores=[si_mae]") == tiny_run

    now = read_result(file).scores
    assert list(now) == [*SCORES, "hce", "max_msiou", "si_mae"]
    assert scored.scores.items() <= now.items()
    for before, after in [(rows, rows_of(images)), (points, rows_of(curves)[:256])]:
        assert all(old.items() <= new.items() for old, new in zip(before, after, strict=True))
    assert not (file.parent / "superseded").exists()
    assert results(tiny_run.path)["hce"].item() == now["hce"]
    assert results(tiny_run.path, per_image=True)["hce"].mean() == pytest.approx(now["hce"])

    for checkpoint in tiny_run.checkpoint_file("best").parent.iterdir():
        checkpoint.unlink()
    assert sodlab("evaluate", tiny_run.path, "extra_scores=[hce]").status == 0


def test_saved_maps_have_them_beside_the_default_ones(sodlab, tmp_path):
    masks = write_scenes(tmp_path, 2) / "masks"
    assert sodlab("score", masks, masks, "--scores", "all,hce", "--json", "out.json").status == 0
    scores = read_result(tmp_path / "out.json").scores
    assert (list(scores), scores["hce"]) == ([*SCORES, "hce"], 0)


@pytest.mark.parametrize(
    ("override", "message"),
    [("monitor=hce", "validation does not take it"), ("extra_scores=[hcee]", "mean 'hce'")],
)
def test_a_mistake_is_named(tmp_path, override, message):
    with pytest.raises(ValueError, match=message):
        tiny_settings(tmp_path, override)
