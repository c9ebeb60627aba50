"""Splits, averages and intervals go by clip."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats

from sodlab import results
from sodlab.compare.statistics.groups import scores_by_size
from sodlab.config.compose import compose_settings
from sodlab.data import ClipSet, FolderSet, JoinedSet
from sodlab.data.checks.cache import CheckCache
from sodlab.data.checks.report import check_sets
from sodlab.data.checks.samples import check_samples
from sodlab.data.synthetic import Scene
from sodlab.engine.loading import load_predictor
from sodlab.engine.overlap import Overlap
from sodlab.errors import SodlabError
from sodlab.metrics import SaliencyMetrics
from sodlab.runs.record import Holdout
from sodlab.scoring.predictors import score_predictor
from sodlab.training.split import split_samples
from tests.compare.studies import analysis_of, invented, result_of, write_run


def write_clips(root, lengths, first_seed=0, images="images/{}", masks="masks/{}"):
    """Each clip shows one texture, with a little noise, and has masks of its own."""
    for seed, (clip, length) in enumerate(lengths.items(), first_seed):
        random = np.random.default_rng(seed)
        texture = np.kron(random.integers(10, 240, (16, 16, 3)), np.ones((4, 4, 1), int))
        for index in range(length):
            frame = (texture + random.integers(0, 3, texture.shape)).astype(np.uint8)
            for folder, pixels in ((images, frame), (masks, Scene(seed, index, "clean").mask())):
                (root / folder.format(clip)).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(root / folder.format(clip) / f"{index + 8}.png")
    return {"images": root / "images", "masks": root / "masks"}


def inspected(data_set):
    return check_samples("dataset", data_set.inspect("dataset"))


def clips_in(samples):
    return {sample.name.rpartition("/")[0] for sample in samples}


@pytest.fixture(scope="module")
def ten_clips(tmp_path_factory):
    return write_clips(tmp_path_factory.mktemp("clips"), {f"c{n}": 2 + n % 3 for n in range(10)})


@pytest.mark.parametrize("is_joined", [False, True])
def test_no_split_divides_a_clip(ten_clips, is_joined):
    clips = ClipSet(**ten_clips)
    found = inspected(JoinedSet({"video": clips}) if is_joined else clips)
    training, validation = split_samples(found, 0.2, Holdout(), train_fraction=0.5)
    assert (len(clips_in(training)), len(clips_in(validation))) == (4, 2)
    used = clips_in(training) | clips_in(validation)
    assert len(used) == 6
    assert len(training + validation) == sum(clips_in([s]) <= used for s in found.samples)


def test_frames_of_a_clip_are_no_duplicates(ten_clips, capsys):
    check_sets({"dataset": FolderSet(**ten_clips)})
    assert "holds twice" in capsys.readouterr().out
    check_sets({"dataset": ClipSet(**ten_clips)})
    report = capsys.readouterr().out
    assert "29 pairs in 10 clips" in report
    assert "No photograph was found twice" in report


@pytest.mark.slow
def test_a_clip_that_another_set_shares_is_dropped_whole(ten_clips, tmp_path):
    overlap = Overlap(inspected(ClipSet(**ten_clips)), None, CheckCache())
    settings = compose_settings(["overlap=drop"])
    assert overlap.settle(settings, {}) == Holdout()

    # A clip that cuts to a scene of the test set.
    folders = write_clips(tmp_path / "train", {"cut": 3, "b": 2, "c": 2})
    write_clips(tmp_path / "train", {"cut": 1}, first_seed=50)
    test_set = inspected(FolderSet(**write_clips(tmp_path / "test", {"other": 1}, first_seed=50)))
    overlap = Overlap(inspected(ClipSet(**folders)), None, CheckCache())
    assert overlap.settle(settings, {"test": test_set}).dropped == ["cut/10", "cut/8", "cut/9"]


@pytest.mark.slow
def test_copies_of_a_clip_stay_on_one_side(tmp_path):
    for copy in "ab":
        folders = write_clips(tmp_path, {f"{copy}{n}": 2 for n in range(4)})
    found = inspected(ClipSet(**folders))
    holdout = Overlap(found, None, CheckCache()).settle(compose_settings([]), {})
    training, validation = split_samples(found, 0.1, holdout)
    assert len(validation) == 4
    assert not {clip[1] for clip in clips_in(training)} & {clip[1] for clip in clips_in(validation)}


def test_davsods_protocol_drops_each_clips_ends(tmp_path):
    write_clips(tmp_path, {"a": 4, "b": 3}, images="{}/Imgs", masks="{}/ground-truth")
    patterns = {"image_pattern": "*/Imgs/*", "mask_pattern": "*/ground-truth/*"}
    counts = {"official_count": 7, "official_clips": 2}
    clips = ClipSet(images=tmp_path, masks=tmp_path, frames="davsod", **counts, **patterns)
    found = inspected(clips)
    assert [sample.name for sample in found.samples] == ["a/Imgs/10", "a/Imgs/9", "b/Imgs/9"]
    assert (found.official_count, found.faults) == (3, [])


def test_missing_clips_and_loose_frames_are_named(ten_clips):
    chosen = inspected(ClipSet(**ten_clips, clips=["c1", "swan"]))
    assert clips_in(chosen.samples) == {"c1"}
    assert "swan" in chosen.faults[0]
    loose = inspected(ClipSet(**{role: folder / "c1" for role, folder in ten_clips.items()}))
    assert "c1/8.png" in loose.faults[0]


@pytest.mark.slow
def test_scores_and_curves_are_means_of_the_clips_own(sodlab, tmp_path):
    folders = write_clips(tmp_path, {"long": 19, "short": 3})
    found, predictor = inspected(ClipSet(**folders)), load_predictor("ft", accelerator="cpu")
    options = {"label": "clips", "protocol": "pysodmetrics", "device": torch.device("cpu")}
    detailed = score_predictor(predictor, found, maps_folder=tmp_path / "maps", **options)

    by_clip = {clip: SaliencyMetrics() for clip in ("long", "short")}
    for sample in found.samples:
        pair = predictor(sample.image()), sample.mask()
        by_clip[found.groups[sample.name]].update(*map(torch.tensor, pair))
    scores = detailed.result.scores
    assert detailed.result.clips == 2
    assert scores["mae"] == pytest.approx(np.mean([m.compute()["mae"] for m in by_clip.values()]))
    assert scores["mae"] != pytest.approx(np.mean(detailed.images["mae"]))
    curve = sum(metrics.curves()["f"] for metrics in by_clip.values()) / 2
    assert scores["max_f"] == pytest.approx(curve.max().item())

    assert sodlab("score", "maps", "masks", "--clips", "all", "--json", "all.json").err == ""
    assert json.loads((tmp_path / "all.json").read_text())["scores"] == pytest.approx(scores)

    (tmp_path / "maps/long/26.png").unlink()  # a method with flow may have no map of a last frame
    sodlab("score", "maps", "masks", "--clips", "davsod", "--json", "inner.json")
    inner = score_predictor(predictor, inspected(ClipSet(**folders, frames="davsod")), **options)
    stored = json.loads((tmp_path / "inner.json").read_text())
    assert stored["scores"] == pytest.approx(inner.result.scores)
    assert (stored["n"], stored["expected_n"]) == (18, 18)


CLIPS = np.repeat([0, 1, 2, 3], [30, 2, 5, 3])


def clip_means(values):
    return np.array([np.mean(values[clip == CLIPS]) for clip in range(4)])


def video_result(values):
    centres = np.linspace(0.1, 0.9, len(CLIPS))
    columns = {"s_measure": values, "mae": 1 - values, "centre_x": centres, "clip": CLIPS}
    detailed = result_of(columns, clips=4)
    detailed.result.scores.update({s: clip_means(columns[s]).mean() for s in ("s_measure", "mae")})
    return detailed


@pytest.mark.slow
def test_intervals_count_clips_and_not_frames(tmp_path):
    plain = np.random.default_rng(0).uniform(0.5, 0.6, len(CLIPS))
    gains = np.array([0.2, -0.1, 0.05, 0.01])
    for policy, values in {"none": plain, "hflip": plain + gains[CLIPS]}.items():
        for seed in (0, 1):
            photographs = invented("ecssd", 12, 0, (policy, seed))
            write_run(tmp_path, policy, seed, {"davis": video_result(values), "ecssd": photographs})
    analysis = analysis_of(tmp_path)

    (found,) = analysis.differences("s_measure", "davis").values()
    assert found.interval == pytest.approx(stats.ttest_1samp(gains, 0).confidence_interval())

    means = {
        column: analysis.seed_scores("s_measure", column)["none"].mean
        for column in analysis.columns
    }
    assert means["davis"] == pytest.approx(clip_means(plain).mean())
    assert means["pooled sets"] == pytest.approx((4 * means["davis"] + 12 * means["ecssd"]) / 16)
    (verdict,) = analysis.verdicts.values()
    assert (verdict.won + verdict.lost, verdict.difference.images.freedom) == (16, 15)
    ranked = np.mean([nine[0] for nine in analysis.measures["none"].values()])
    assert ranked == pytest.approx(means["pooled sets"])


def test_a_breakdown_agrees_with_the_mean_by_clip(tmp_path):
    values = np.linspace(0, 1, len(CLIPS))
    write_run(tmp_path, "none", 0, {"davis": video_result(values)})
    (medium,) = scores_by_size(analysis_of(tmp_path), ["s_measure"])
    (variant,) = medium.variants.values()
    assert variant.mean == pytest.approx(clip_means(values).mean())


def test_a_frame_per_image_names_the_clips_by_which_it_adds_up(tmp_path):
    values = np.linspace(0, 1, len(CLIPS))
    write_run(tmp_path, "none", 0, {"davis": video_result(values)})
    by_clip = results(tmp_path, per_image=True).groupby("clip")["s_measure"].mean()
    assert by_clip.mean() == pytest.approx(results(tmp_path)["s_measure"].item())
    assert by_clip.mean() != pytest.approx(values.mean())


def test_means_by_frame_and_by_clip_are_not_compared(tmp_path):
    by_clip = video_result(np.linspace(0, 1, len(CLIPS)))
    columns = {name: by_clip.images[name] for name in ("s_measure", "mae", "centre_x")}
    write_run(tmp_path, "none", 0, {"davis": by_clip})
    write_run(tmp_path, "hflip", 0, {"davis": result_of(columns)})
    with pytest.raises(SodlabError, match="--clips"):
        analysis_of(tmp_path)
