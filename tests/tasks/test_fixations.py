"""Fixation prediction, from the files of its sets to the verdict."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat

import sodlab as library
from sodlab.config.assembly import build_module, data_sets
from sodlab.config.compose import compose_settings
from sodlab.data import Fixations, ImageFolder, JoinedSet, Points, SyntheticFixations
from sodlab.data.batches import TrainingBatch
from sodlab.data.gaze_scenes import GazeScene
from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.inference import scan_path
from sodlab.losses import KL
from sodlab.metrics import FIXATION_SCORES, FixationMetrics, FixationPool, fixation_density, kl
from sodlab.models import Logits
from sodlab.runs.folder import RunFolder, runs_below
from sodlab.runs.results import read_result
from sodlab.scoring.predictors import scorer_of
from sodlab.studies.jobs import Job
from sodlab.training import FixationModule
from tests.compare.studies import rows_of
from tests.models.small import MODELS, small
from tests.sampled import sampled
from tests.tiny import history, same_weights

TINY = (
    *("experiment=quickstart_fixations", "backbone.name=test_resnet", "model.widths=[8,8,8]"),
    *("dataset.count=60", "batch_size=6", "trainer.precision=32", "logger=none", "workers=0"),
    *("test_sets.synthetic_fixations.count=12", "optimizer.lr=0.01"),
)
SET = "synthetic_fixations"


class Interrupted(FixationModule):
    def on_train_batch_start(self, batch, batch_idx):
        if "INTERRUPT" in os.environ and (self.current_epoch, batch_idx) == (1, 2):
            os.kill(os.getpid(), signal.SIGTERM)


def trained(root, *changes):
    return train(compose_settings([*TINY, f"output_root='{root}'", *changes]), Job())


def scores_of(run, seed, count):
    """Score a run's maps of some scenes apart from sodlab's own testing."""
    scenes, predictor = [GazeScene(seed, at, "clutter") for at in count], library.load(run.path)
    fixations = [torch.from_numpy(scene.layer("fixations")[..., 0]) for scene in scenes]
    metrics = FixationMetrics(sigma=2.5, pool=FixationPool(fixations))
    metrics.update([torch.tensor(predictor(scene.image())) for scene in scenes], fixations)
    return {name: score.item() for name, score in metrics.compute().items()}


def own_validation_set(count):
    node = f"_target_:sodlab.data.SyntheticFixations,count:{count},seed:5,condition:clutter"
    return f"+val_set={{{node}}}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("fixations"), own_validation_set(5))


def write_image(path, size=(12, 16), seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(coarse).resize(size[::-1]).save(path)


def preset(root, name):
    settings = compose_settings([f"data_root='{root}'", f"test_sets=[{name}]"])
    ((key, found),) = data_sets(settings, training=False).items()
    return found.inspect(key)


def places(inventory, index=0):
    assert not inventory.faults
    values = inventory.layers["fixations"].load(inventory.samples[index], "fixations")
    return np.argwhere(values[..., 0]).tolist()


def write_osie(root, names, x=(1.0, 10.5, 900.0), size=(600, 800)):
    viewers = [{"fix_x": x, "fix_y": (1.4, 20.49, -3.0)}, {"fix_x": 800.0, "fix_y": 600.0}]
    for name in names:
        write_image(root / f"OSIE/stimuli/{name}.jpg", size, seed=name)
    (root / "OSIE/eye").mkdir(exist_ok=True)
    images = [{"img": f"{name}.jpg", "subjects": viewers} for name in names]
    savemat(root / "OSIE/eye/fixations.mat", {"fixations": images})


def test_osie_counts_from_one_and_its_parts_share_no_image(tmp_path):
    write_osie(tmp_path, [1001, 1005, 1009, 1010])
    test_part = preset(tmp_path, "osie_test")
    assert places(test_part) == [[0, 0], [0, 799], [19, 10], [599, 799]]
    settings = compose_settings([f"data_root='{tmp_path}'", "dataset=osie_train"])
    parts = test_part, data_sets(settings)["dataset"].inspect("dataset")
    assert [[s.name for s in part.samples] for part in parts] == [
        ["1005", "1010"],
        ["1001", "1009"],
    ]

    write_osie(tmp_path, [1005, 1010], x=(2.0, 10.5, 900.0))
    assert preset(tmp_path, "osie_test").fingerprint != test_part.fingerprint


def test_faults_of_osie_name_the_file(tmp_path):
    write_osie(tmp_path, [1001], size=(60, 80))
    write_image(tmp_path / "OSIE/stimuli/1002.jpg", (600, 800))
    file = tmp_path / "OSIE/eye/fixations.mat"
    lacking, resized = preset(tmp_path, "osie").faults
    assert f"{file} lacks (1): 1002" in lacking
    assert "not 800×600" in resized
    file.write_bytes(file.read_bytes()[:200])
    assert f"{file} should be a MATLAB file" in preset(tmp_path, "osie").faults[0]
    file.unlink()
    assert f"There is no file {file}" in preset(tmp_path, "osie").faults[0]


@pytest.mark.slow
def test_all_of_osie_is_no_test_set_for_a_model_of_its_training_part(tmp_path):
    write_osie(tmp_path, [1001, 1002, 1003, 1005])
    choices = "experiment=osie_cpu", "test_sets=[osie]", "backbone.pretrained=false"
    settings = compose_settings([*choices, f"data_root='{tmp_path}'", f"output_root='{tmp_path}'"])
    with pytest.raises(SodlabError, match="overlap=drop"):
        train(settings, Job())


def test_the_layouts_of_other_benchmarks(tmp_path):
    marked = np.zeros((12, 16), np.uint8)
    marked[[2, 9], [13, 4]] = 255
    for image in ("MIT1003/ALLSTIMULI/a.jpeg", "SALICON/images/val/a.jpg"):
        write_image(tmp_path / image)
    for image in ("Art/001.jpg", "Art/Output/001_SaliencyMap.jpg"):
        write_image(tmp_path / "CAT2000/trainSet/Stimuli" / image)
    folders = (
        "MIT1003/ALLFIXATIONMAPS",
        "CAT2000/trainSet/FIXATIONLOCS/Art",
        "SALICON/fixations/val",
    )
    mit, cat, salicon = (tmp_path / folder for folder in folders)
    for folder in (mit, cat, salicon):
        folder.mkdir(parents=True)
    Image.fromarray(marked).save(mit / "a_fixPts.jpg")
    Image.fromarray(255 - marked).save(mit / "a_fixMap.jpg")
    savemat(cat / "001.mat", {"fixLocs": marked // 255})
    gaze = [{"fixations": np.array(own, np.uint16)} for own in ([[14, 3]], [], [[5, 10], [14, 3]])]
    savemat(salicon / "a.mat", {"gaze": gaze, "resolution": [12, 16]})
    for name in ("mit1003", "cat2000", "salicon_val"):
        assert places(preset(tmp_path, name)) == [[2, 13], [9, 4]]

    savemat(cat / "001.mat", {"fixLocs": marked[:6]})
    savemat(salicon / "a.mat", {"gaze": gaze, "resolution": [480, 640]})
    assert f"{cat / '001.mat'} is 16×6" in preset(tmp_path, "cat2000").faults[0]
    assert f"{salicon / 'a.mat'} is of a 640×480" in preset(tmp_path, "salicon_val").faults[0]


def test_a_blurred_map_cannot_pass_for_fixations(tmp_path):
    marked = np.random.default_rng(0).random((60, 80)) < 0.01
    density = fixation_density(torch.from_numpy(marked), 2).numpy()
    Image.fromarray(np.uint8(255 * marked)).save(points := tmp_path / "points.jpg", quality=70)
    Image.fromarray(np.uint8(255 * density / density.max())).save(blurred := tmp_path / "map.png")
    assert np.array_equal(Fixations(sigma=2).read(points, (60, 80)), marked)
    with pytest.raises(SodlabError, match=r"map\.png is graded"):
        Fixations(sigma=2).read(blurred, (60, 80))


def write_gaze(folder, seed):
    for number in range(2):
        write_image(folder / f"{number}.png", seed=2 * seed + number)
        (folder / f"{number}.txt").write_text(f"{3 + number},4\n8,{seed}\n")
    return folder


def test_each_member_of_a_joined_set_is_scored_with_its_own_sigma(tmp_path):
    def member(seed, kind, **sigma):
        folder = write_gaze(tmp_path / str(seed), seed)
        return ImageFolder(images=folder, layers={"fixations": kind(folder=folder, **sigma)})

    def scored(data_set):
        scorer = scorer_of(found := data_set.inspect("set"), "own")
        maps = ((sample, sample.image()[..., 0]) for sample in found.samples)
        pictures = [int(scorer.picture(sample).sum()) for sample in found.samples]
        return [*zip(scorer.score(maps, "mit", (), None).images["cc"], pictures, strict=True)]

    near, far = member(0, Fixations, sigma=1), member(1, Fixations, sigma=4)
    assert scored(JoinedSet({"a": near, "b": JoinedSet({"c": far})})) == scored(near) + scored(far)
    (fault,) = JoinedSet({"a": near, "b": member(1, Points)}).inspect("set").faults
    assert "That of b has no sigma" in fault


@pytest.mark.exhaustive
def test_each_member_of_a_joined_set_is_validated_with_its_own_sigma(tmp_path):
    def member(seed, sigma):
        folder = write_gaze(tmp_path / str(seed), seed)
        layer = f"{{_target_:sodlab.data.Fixations,folder:{folder},sigma:{sigma}}}"
        return f"{{_target_:sodlab.data.ImageFolder,images:{folder},layers:{{fixations:{layer}}}}}"

    joined = f"{{_target_:sodlab.data.JoinedSet,sets:{{a:{member(0, 1)},b:{member(1, 4)}}}}}"
    sets = f"+val_set={joined}", f"+test_sets.own={joined}", "overlap=keep"
    run = trained(tmp_path, *sets, "max_updates=1")
    tested = read_result(run.result_file("own")).scores
    assert history(run)[-1]["val/sim"] == pytest.approx(tested["sim"], abs=1e-3)


def test_generated_scenes_take_further_layers(tmp_path):
    (tmp_path / "scene_00000.txt").write_text("3,4")
    scenes = SyntheticFixations(count=1, seed=0, layers={"clicks": Points(folder=tmp_path)})
    (scene,) = scenes.inspect("dataset").samples
    assert [scene.layer(name).sum() for name in ("fixations", "clicks")] == [40, 1]


def test_fetch_says_where_a_missing_set_comes_from(sodlab, tmp_path):
    missing = sodlab("data", "fetch", "dataset=osie_train")
    assert (missing.status, "NUS-VIP" in missing.err) == (1, True)
    write_image(tmp_path / "data/OSIE/stimuli/1001.jpg")
    assert "already there; images: 1." in sodlab("data", "fetch", "dataset=osie_train").out


@pytest.mark.slow
def test_data_stats_refuses_a_set_without_masks(sodlab):
    outcome = sodlab("data", "stats", f"dataset={SET}", "dataset.count=4")
    assert (outcome.status, "dataset has no masks" in outcome.err) == (1, True)


NETWORKS = sorted({*MODELS} - {"isnet_mask_encoder", "poolnet_edges"})


@pytest.mark.slow
@pytest.mark.parametrize("experiment", sampled(["quickstart_fixations", "osie_cpu"], 0))
@pytest.mark.parametrize("model", sampled(NETWORKS, NETWORKS.index("f3net")))
def test_any_network_can_be_chosen(experiment, model):
    own_widths = ["~model.widths"] * (model in ("birefnet", "inspyrenet"))
    settings = compose_settings([f"experiment={experiment}", *small(model), *own_widths])
    module = build_module(settings, fetch_weights=False)
    images, counts = torch.randint(256, (2, 3, 64, 64)).byte(), torch.eye(64).expand(2, 1, 64, 64)
    total, terms = module.compute_loss(TrainingBatch(images, None, (), {"fixations": counts}))
    assert (type(module), list(terms), total.isfinite()) == (FixationModule, ["kl"], True)


@pytest.mark.slow
def test_a_loss_must_train_the_kind_of_map_that_the_module_predicts():
    def build(*changes, trains=True):
        return build_module(compose_settings([*TINY, *changes]), fetch_weights=False, trains=trains)

    of_masks = "module._target_=sodlab.training.UNetModule"
    with pytest.raises(SodlabError, match=r"UNetModule predicts a sigmoid .* KL trains a softmax"):
        build(of_masks)
    with pytest.raises(SodlabError, match=r"FixationModule predicts a softmax .* BCE trains a sig"):
        build("loss=bce")
    build(of_masks, "loss=[bce,kl]")
    build(of_masks, trains=False)  # as a stored run is opened


def test_the_loss_is_the_measure_and_an_empty_target_costs_nothing():
    logits = torch.randn(2, 1, 12, 16, generator=torch.Generator().manual_seed(0)).requires_grad_()
    counts = torch.zeros(2, 1, 12, 16)
    counts[0, 0, 3, 4] = counts[0, 0, 9, 9] = 1
    density = fixation_density(counts, 1.5)
    (loss := KL()(logits, density)).backward()
    assert 2 * loss.item() == pytest.approx(kl(logits[0, 0].exp(), density[0, 0]).item(), rel=1e-5)
    assert [bool(gradient.any()) for gradient in logits.grad] == [True, False]


def test_eight_bits_keep_the_tail_that_kl_needs():
    module = build_module(compose_settings(TINY), fetch_weights=False)
    points = torch.from_numpy(GazeScene(0, 0, "clean").layer("fixations")[..., 0])
    truth = fixation_density(points != 0, 2.5)
    # A sharp peak where the truth has its own, and a tail at a thousandth of that.
    logits = (fixation_density(truth == truth.max(), 4) + 1e-3).log().float()[None, None]
    levels = module.procedure.as_map(module.saliency(Logits(logits, []))[0], (64, 64))
    exact, rounded = logits[0, 0].exp(), (255 * logits[0, 0].exp()).round()
    assert kl(levels, truth) < kl(exact, truth) + 0.05
    assert kl(rounded, truth) > kl(exact, truth) + 2


@pytest.mark.slow
def test_a_run_is_validated_and_tested_by_the_six_measures(run):
    result = read_result(run.result_file(SET))
    assert (result.protocol, result.n, tuple(result.scores)) == ("mit", 12, FIXATION_SCORES)
    assert result.scores == pytest.approx(scores_of(run, 1, range(12)), abs=1e-3)
    best = max(history(run), key=lambda row: row["val/nss"])
    assert run.record().best == {"nss": pytest.approx(best["val/nss"])}
    validated = {name: best[f"val/{name}"] for name in FIXATION_SCORES}
    assert validated == pytest.approx(scores_of(run, 5, range(5)), abs=1e-3)

    written = run.result_file(SET).stat().st_mtime_ns
    changes = own_validation_set(5), "protocol=ida", "extra_scores=[hce]"
    assert trained(run.path.parents[2], *changes) == run
    assert run.result_file(SET).stat().st_mtime_ns == written


@pytest.mark.exhaustive
@pytest.mark.slow
def test_results_are_listed_and_compared_with_baselines(run, sodlab, tmp_path):
    sizes = f"test_sets.{SET}.count=12", "test_sets.synthetic_clean.count=3"
    printed = sodlab("evaluate", "centre", "zeros", f"test_sets=[{SET},synthetic_clean]", *sizes)
    assert printed.out.count("shuffled_auc") == printed.out.count("s_measure") == 2

    nss = read_result(run.result_file(SET)).scores["nss"]
    assert f"{nss:.4f}" in (status := sodlab("status", run.path).out)
    assert "Test scores are nss." in status
    assert library.results(run.path)["nss"].tolist() == [nss]
    assert library.results(run.path, per_image=True)["nss"].mean() == pytest.approx(nss)

    paths = run.path, "outputs/baselines", "--baseline", "centre", "--out", "page"
    outcome = sodlab("compare", *paths, "--extremes", "1")
    assert outcome.status == 0, outcome.err
    assert "synthetic_clean are scored against masks" in outcome.err
    verdicts = {row["variant"]: row for row in rows_of(tmp_path / "page/tables/verdicts.csv")}
    assert (verdicts["zeros"]["score"], verdicts["zeros"]["images_lost"]) == ("nss", "12")
    assert len(verdicts) == 2
    assert (tmp_path / "page/figures/grid.pdf").exists()
    page = (tmp_path / "page/report.html").read_text()
    assert not [word for word in ("s_measure", "object size", "Average ranking") if word in page]

    refused = sodlab("compare", *paths, "--sets", SET, "--primary", "mae")
    assert "scored against fixations, not masks" in refused.err


@pytest.mark.slow
def test_the_card_names_the_task(run, sodlab, tmp_path):
    assert sodlab("export", run.path, "--out", "model").status == 0
    card = (tmp_path / "model/README.md").read_text()
    assert "A model for fixation prediction" in card
    assert "salient" not in card
    assert "'test_sets=[mit1003]'" in card


@pytest.mark.slow
def test_images_without_fixations_are_counted_and_left_out(sodlab, tmp_path):
    for name, text in {"a": "3,4\n8,6\n", "b": "", "c": "15,0\n"}.items():
        write_image(tmp_path / f"own/{name}.png", seed=ord(name))
        (tmp_path / f"own/{name}.txt").write_text(text)
    layers = "{gaze:{_target_:sodlab.data.Fixations,folder:own,sigma:2}}"
    own = "+test_sets.own={_target_:sodlab.data.ImageFolder,images:own"
    outcome = sodlab("evaluate", "zeros", f"{own},layers:{layers}}}")
    assert "images without fixations, which are left out: 1" in outcome.out
    result = read_result(RunFolder(Path("outputs/baselines/zeros")).result_file("own"))
    assert (result.n, result.scores["nss"], result.scores["auc_judd"]) == (2, 0, 0.5)
    assert "has no masks or fixations" in sodlab("evaluate", "zeros", own + "}").err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["monitor=max_f"], "FixationModule does not take max_f"),
        (["dataset=synthetic"], "needs the layer fixations"),
        (["dataset=synthetic", "module._target_=sodlab.training.UNetModule"], "not take nss"),
        (["extra_scores=[kl]"], "kl is taken against fixations"),
        (["+module.blur=0"], "blur is a share"),
    ],
)
def test_what_cannot_work_is_refused_before_training(tmp_path, changes, message):
    with pytest.raises(SodlabError, match=message):
        trained(tmp_path, *changes)
    assert not list(tmp_path.rglob("*.ckpt"))


def test_a_scan_path_takes_the_peaks_by_their_height():
    peaks = torch.zeros(120, 160)
    peaks[[90, 22, 62], [30, 130, 82]] = torch.tensor([1.0, 0.8, 0.6])
    path = scan_path(fixation_density(peaks, 5).numpy(), count=3)
    assert [(x, y) for x, y, _ in path] == [(30, 90), (130, 22), (82, 62)]
    assert 0.03 < path[0].seconds < path[1].seconds < path[2].seconds < 0.5
    assert scan_path(np.full((8, 8), 7)) == []


def test_predict_draws_the_scan_path(sodlab, tmp_path):
    image = np.full((120, 160, 3), 90, np.uint8)
    image[20:32, 110:122] = 255, 0, 0
    Image.fromarray(image).save(tmp_path / "dot.png")
    assert sodlab("predict", "ft", "dot.png", "--out", "paths", "--as", "scanpath").status == 0
    drawn = np.argwhere((np.array(Image.open(tmp_path / "paths/dot.png")) != image).any(axis=2))
    assert np.abs(drawn - (26, 116)).max() < 15


@pytest.mark.exhaustive
def test_two_ranks_resume_exactly_and_validate_as_one(sodlab, trusting, monkeypatch):
    changes = *TINY, own_validation_set(5), "trainer.devices=2"
    changes += (f"module._target_={Interrupted.__module__}.Interrupted",)
    with monkeypatch.context() as patch:
        patch.setenv("INTERRUPT", "")
        assert sodlab("train", *changes, "study=resumed").status
    for study in ("resumed", "unbroken"):
        outcome = sodlab("train", *changes, f"study={study}")
        assert outcome.status == 0, outcome.err
        assert ("Resuming" in outcome.err) == (study == "resumed")
    resumed, unbroken = runs_below(Path("outputs"))
    assert same_weights(resumed, unbroken)
    assert history(resumed) == history(unbroken)
    best = max(history(unbroken), key=lambda row: row["val/nss"])
    validated = {name: best[f"val/{name}"] for name in FIXATION_SCORES}
    assert validated == pytest.approx(scores_of(unbroken, 5, range(5)), abs=1e-3)


@pytest.mark.exhaustive
def test_seeds_give_a_verdict_in_either_direction_of_score(sodlab, tmp_path):
    for seed in range(3):
        for rate in ("1e-9", "0.01"):
            trained(tmp_path / "outputs", f"seed={seed}", f"optimizer.lr={rate}", "epochs=4")
    for score in ("nss", "kl"):
        options = "--baseline", "optimizer.lr=1e-09", "--primary", score, "--extremes", "0"
        outcome = sodlab("compare", "outputs", "--out", "page", *options)
        assert outcome.status == 0, outcome.err
        (verdict,) = rows_of(tmp_path / "page/tables/verdicts.csv")
        assert (verdict["score"], verdict["verdict"]) == (score, "better")


@pytest.mark.realdata
@pytest.mark.exhaustive
def test_the_baselines_on_fifty_images_of_osie(real_data, sodlab, tmp_path):
    (tmp_path / "fifty.txt").write_text("\n".join(map(str, range(1151, 1201))))
    chosen = "test_sets=[osie]", "+test_sets.osie.split=fifty.txt", f"data_root={real_data}"
    assert sodlab("evaluate", "centre", "itti", *chosen).status == 0
    known = {
        "centre": [0.728, 0.500, 0.801, 0.283, 0.350, 1.412],
        "itti": [0.716, 0.673, 0.902, 0.260, 0.333, 1.458],
    }
    for name, expected in known.items():
        scores = json.loads(Path(f"outputs/baselines/{name}/results/osie.json").read_text())[
            "scores"
        ]
        assert list(scores.values()) == pytest.approx(expected, abs=3e-3)
