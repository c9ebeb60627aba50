import numpy as np
import pytest

from sodlab.data.io.masks.reading import MaskReading
from sodlab.errors import SodlabError
from sodlab.metrics import SCORES, masks_opencv, saliency_scores
from sodlab.metrics.protocols import protocol_named
from sodlab.scoring.folders import SavedMapScorer
from sodlab.scoring.layout import find_layout
from tests.metrics.samples import BOX, FULL, ZERO, box, floats, random_pairs, tensors
from tests.sampled import sampled
from tests.scoring.files import numbered, save


@pytest.fixture
def scored(tmp_path):
    """Saves a set's masks and each method's maps, and scores them."""

    def score(masks, protocol="pysodmetrics", encoding="auto", scores=SCORES, **methods):
        root = tmp_path / str(len(list(tmp_path.iterdir())))
        save(root / "masks/set", masks)
        for method, maps in methods.items():
            save(root / "maps" / method / "set", maps)
        (only,) = find_layout(root / "maps", root / "masks", allow_missing=True).sets
        return SavedMapScorer(only, MaskReading(encoding)).score(scores, protocol_named(protocol))

    return score


@pytest.mark.slow
@pytest.mark.parametrize("protocol", sampled(["pysodmetrics", "ida", "basnet"], 2))
def test_files_score_as_their_tensors_whichever_maps_each_method_lacks(scored, protocol):
    maps, masks = random_pairs(4, count=70)
    chosen = {"all": range(70), "most": [*range(5, 40), *range(42, 70)], "few": range(3, 70, 20)}
    methods = {name: {f"{i:03}.png": maps[i] for i in kept} for name, kept in chosen.items()}
    results = scored(numbered(masks), protocol, "graded", **methods)
    for name, kept in chosen.items():
        pairs = (tensors([side[i] for i in kept]) for side in (maps, masks))
        result, _, images = results[name]
        assert result.scores == pytest.approx(floats(saliency_scores(*pairs, protocol=protocol)))
        assert (result.n, result.expected_n) == (len(kept), 70)
        assert images["name"] == [f"{i:03}" for i in kept]
        assert images["area"] == [results["all"].images["area"][i] for i in kept]


def test_geometry_is_found_once_for_all_methods(scored, monkeypatch):
    calls, distance_to = [], masks_opencv._distance_to
    monkeypatch.setattr(masks_opencv, "_distance_to", lambda m: calls.append(m) or distance_to(m))
    pictures = numbered([BOX] * 5)
    assert len(scored(pictures, a=pictures, b=pictures, c=pictures)) == 3
    assert len(calls) == 5


def test_the_map_is_resized_and_never_the_mask(scored):
    white = [np.full((height, 400), 255, np.uint8) for height in (308, 266)]
    result, _, images = scored({"a.png": white[1]}, ours={"a.png": white[0]})["ours"]
    assert (result.scores["mae"], result.resized_maps, images["tp"]) == (0, 1, [400 * 266])


def test_empty_masks_are_counted_and_have_no_centre(scored):
    result, _, images = scored(numbered([BOX, ZERO]), ours=numbered([BOX, ZERO]))["ours"]
    assert (result.n, result.empty_masks) == (2, 1)
    assert (result.scores["max_f"], result.scores["s_measure"]) == pytest.approx((0.5, 1))
    assert images["centre_x"] == [0.5, None]
    assert images["objects"] == [1, 0]


@pytest.mark.parametrize(
    "stored",
    [lambda a: a.astype(np.uint16) * 257, lambda a: np.dstack([a] * 3)],
    ids=["16-bit", "RGB"],
)
def test_the_way_of_storing_changes_no_result(scored, stored):
    saliency = np.random.default_rng(0).integers(0, 256, BOX.shape, np.uint8)
    clean = scored({"a.png": BOX}, ours={"a.png": saliency})["ours"]
    for mask in (stored(BOX), BOX // 255):
        other = scored({"a.png": mask}, ours={"a.png": stored(saliency)})["ours"]
        assert (other.curves, other.images) == (clean.curves, clean.images)
        assert other.result.model_copy(update={"maps": clean.result.maps}) == clean.result


def test_the_fingerprint_follows_the_masks_that_were_scored(scored):
    def fingerprint(masks, maps):
        return scored(numbered(masks), scores=("mae",), m=numbered(maps))["m"].result.fingerprint

    same = fingerprint([BOX, BOX], [BOX, BOX])
    assert fingerprint([BOX, BOX], [FULL, BOX]) == same
    assert fingerprint([BOX, FULL], [BOX, BOX]) != same
    assert fingerprint([BOX, BOX], [BOX]) != same


@pytest.mark.parametrize(
    ("saliency", "mask", "warning"),
    [
        (BOX // 255, BOX, "has a level above 1"),
        (box(shape=(32, 48)).T, box(shape=(32, 48)), "width and height swapped"),
        (BOX, ZERO, "both object and background"),
    ],
)
def test_what_looks_wrong_draws_a_warning(scored, capsys, saliency, mask, warning):
    scored({"a.png": mask}, ours={"a.png": saliency})
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize("level", [3, 100])
def test_unclear_masks_wait_for_an_encoding(scored, level):
    masks = {"a.png": BOX // 255 * level}
    with pytest.raises(SodlabError, match="--mask-encoding=ids"):
        scored(masks, ours={"a.png": BOX})
    assert scored(masks, encoding="ids", ours={"a.png": BOX})["ours"].result.scores["iou"] == 1


def test_void_is_background_in_every_mask_of_a_set(scored):
    masks = np.stack([BOX // 255] * 3 + [ZERO])
    masks[..., :4] = 255
    results = scored(numbered(masks), encoding="ids", ours=numbered([BOX] * 3 + [ZERO]))
    assert results["ours"].result.scores["mae"] == 0


def test_a_mask_that_its_set_reads_as_empty_is_scored_as_empty(scored):
    speck = ZERO.copy()
    speck[3, 3] = 1
    found, expected = (
        scored(numbered([BOX, mask]), encoding="graded", ours=numbered([BOX, ZERO]))["ours"]
        for mask in (speck, ZERO)
    )
    assert found.result.scores == pytest.approx(expected.result.scores, abs=1e-5)


def test_swapped_folders_are_asked_about(scored):
    predicted = BOX.copy()
    predicted[8:24, 8:20] = np.linspace(40, 220, 12)
    with pytest.raises(SodlabError, match=r"swapped.*--mask-encoding=graded"):
        scored(numbered([predicted, BOX]), ours=numbered([BOX, BOX]))


def test_a_methods_float_maps_have_one_white(scored):
    maps = {"a.tif": np.float32(BOX), "b.tif": np.float32(BOX / 1000)}
    images = scored({"a.png": BOX, "b.png": BOX}, ours=maps)["ours"].images
    assert images["mae"] == [0, 0.25]
