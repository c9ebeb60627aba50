"""Training on scribbles and boxes, whose masks are known only in part."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from PIL import Image

from sodlab.augment.samples import AugmentedSamples
from sodlab.config.assembly import component, data_sets
from sodlab.config.compose import compose_settings
from sodlab.config.files import BUNDLED
from sodlab.data import BoxCores, FolderSet, Scribbles, Validity
from sodlab.data.batches import TrainingBatch
from sodlab.data.synthetic import Scene
from sodlab.engine.validity import check_validity_is_heeded
from sodlab.errors import SodlabError
from sodlab.runs.results import read_result
from tests.models.small import MODELS, small_module
from tests.sampled import sampled
from tests.tasks.checks import assert_resumes_exactly
from tests.tiny import overrides, own_set, same_weights, train_tiny, write_scenes

UNVALIDATED = ("val_fraction=0", "checkpoint=last")
POLICIES = sorted(
    file.stem
    for file in BUNDLED.glob("conf/augment/*.yaml")
    if "composites" not in file.read_text() and not file.stem.startswith(("ida", "anda"))
)


def scribbled(mask):
    """Return a grid of thin strokes, whose places tell nothing of the object."""
    is_drawn = (np.indices(mask.shape) % 11 == 5).any(axis=0)
    return (np.where(mask > 0, 1, 2) * is_drawn).astype(np.uint8)


def boxed(mask):
    return np.outer(mask.any(axis=1), mask.any(axis=0)) * np.uint8(255)


def write_weak_scenes(folder, count, weaken):
    for file in write_scenes(folder, count).glob("masks/*.png"):
        Image.fromarray(weaken(np.array(Image.open(file)))).save(file)
    return folder


def as_set(preset, folder):
    return f"dataset={preset}", *own_set(folder)[1:]


def inspect_scribbles(folder, foreground=(1,)):
    files = {"images": folder / "images", "masks": folder / "masks"}
    found = FolderSet(**files, mask_foreground=list(foreground), layers={"valid": Scribbles()})
    return found.inspect("dataset")


@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_scribbles_give_a_mask_and_its_validity(tmp_path, mode):
    strokes = scribbled(Scene(0, 0, "clean").mask())
    picture = Image.fromarray(strokes).convert(mode)
    if mode == "P":
        picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    picture.save(write_scenes(tmp_path, 1) / "masks" / "scene_00000.png")
    inventory = inspect_scribbles(tmp_path)
    assert not inventory.faults
    assert np.array_equal(inventory.samples[0].mask(), 255 * (strokes == 1))
    assert np.array_equal(inventory.samples[0].layer("valid")[..., 0], strokes > 0)


def test_files_that_are_no_scribbles_are_named(tmp_path):
    write_weak_scenes(tmp_path, 2, scribbled)
    assert "Set ++dataset.mask_foreground=[1]" in inspect_scribbles(tmp_path, [2]).faults[-1]
    Image.fromarray(Scene(0, 1, "clean").mask()).save(file := tmp_path / "masks/scene_00001.png")
    assert any(f"{file} must hold only 0" in f for f in inspect_scribbles(tmp_path).faults)


def test_labels_without_any_background_are_refused(tmp_path):
    write_weak_scenes(tmp_path, 3, lambda mask: mask // 255)
    (fault,) = inspect_scribbles(tmp_path).faults
    assert "no background is labelled" in fault
    assert "whole masks of 0 and 1" in fault
    files = {"images": tmp_path / "images", "masks": tmp_path / "masks"}
    objects_alone = FolderSet(**files, layers={"valid": Validity(folder=files["masks"])})
    assert "no background is labelled" in objects_alone.inspect("dataset").faults[0]

    Image.fromarray(scribbled(Scene(0, 2, "clean").mask())).save(tmp_path / "masks/scene_00002.png")
    assert not inspect_scribbles(tmp_path).faults


@pytest.mark.slow
def test_data_stats_takes_no_strokes_for_objects(sodlab, tmp_path):
    scribbles = as_set("scribbles", write_weak_scenes(tmp_path, 3, scribbled))
    outcome = sodlab("data", "stats", *scribbles, "test_sets=[]", *UNVALIDATED)
    assert (outcome.status, "dataset is only partly labelled" in outcome.err) == (1, True)


@pytest.mark.exhaustive
def test_data_stats_measures_boxes_as_its_refusal_says(sodlab, tmp_path):
    boxes = *as_set("box_cores", write_weak_scenes(tmp_path, 3, boxed)), "test_sets=[]"
    assert "add '~dataset.layers.valid'" in sodlab("data", "stats", *boxes, *UNVALIDATED).err
    assert sodlab("data", "stats", *boxes, *UNVALIDATED, "~dataset.layers.valid").status == 0


@pytest.mark.parametrize("images", ["S-DUTS/image", "DUTS-TR/DUTS-TR-Image"])
def test_the_preset_of_s_duts_finds_either_layout(tmp_path, images):
    scenes = write_weak_scenes(tmp_path / "S-DUTS", 2, scribbled)
    (tmp_path / images).parent.mkdir(exist_ok=True)
    (scenes / "images").rename(tmp_path / images)
    (scenes / "masks").rename(scenes / "scribble")
    settings = compose_settings(["dataset=s_duts", f"data_root='{tmp_path}'"])
    inventory = data_sets(settings)["dataset"].inspect("dataset")
    assert (len(inventory.samples), list(inventory.faults)) == (2, [])


def test_a_box_is_unknown_but_for_a_core_of_its_own_proportions():
    mask, expected = np.zeros((50, 80), np.uint8), np.ones((50, 80), bool)
    mask[0:20, 10:50], mask[30:40, 60:80] = 255, 255
    expected[mask > 0] = False
    expected[6:14, 22:38] = expected[33:37, 66:74] = True
    assert np.array_equal(BoxCores(core=0.4).of_mask(mask), expected)
    assert BoxCores(core=1).of_mask(mask).all()


def test_boxes_from_a_table_have_cores_too(tmp_path):
    (table := tmp_path / "boxes.csv").write_text("image,xmin,ymin,xmax,ymax\nscene_00000,0,0,20,10")
    files = f"dataset.images={write_scenes(tmp_path, 1)}/images", f"dataset.boxes={table}"
    cores = "+dataset.layers.valid._target_=sodlab.data.BoxCores"
    inventory = data_sets(compose_settings(["dataset=boxes", *files, cores]))["dataset"].inspect("")
    (sample,) = inventory.samples
    assert (~sample.layer("valid")).sum() == 20 * 10 - 8 * 4


def test_outlines_cannot_pass_for_boxes(tmp_path):
    settings = compose_settings(as_set("box_cores", write_scenes(tmp_path, 3)))
    (fault,) = data_sets(settings)["dataset"].inspect("dataset").faults
    assert f"filled boxes, but finds none in {tmp_path}/masks/scene_00000.png" in fault


@dataclass
class Strokes:
    """Thin strokes that are all object, between unknown pixels that have the label `unknown`."""

    name: str
    unknown: int

    def image(self):
        return Scene(0, 0, "clean").image().repeat(2, 0).repeat(2, 1)

    def layer(self, name):
        return (np.indices((128, 128)) % 13 < 2).any(axis=0)

    def mask(self):
        return np.where(self.layer("valid"), 255, self.unknown).astype(np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice", sampled(POLICIES, *map(POLICIES.index, ["hflip", "scale_jitter"]))
)
def test_resampling_neither_fades_a_stroke_nor_mixes_in_unknown_labels(choice):
    policy = component(compose_settings([f"augment={choice}"]), "augment").build()

    def batch_with(unknown):
        samples, entries = (
            [Strokes(str(at), unknown) for at in range(8)],
            policy.training_list(8, []),
        )
        layers = {"valid": Validity()}
        served = AugmentedSamples(samples, entries, policy, None, 48, None, 0, 1, 8, layers=layers)
        return next(served.batches(0, 8))

    batch = batch_with(0)
    assert batch.masks.equal(batch_with(255).masks)
    valid = batch.layers["valid"]
    assert (valid * batch.masks / 255).sum() / valid.sum() > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("model", sampled(MODELS, MODELS.index("inspyrenet")))
def test_every_model_heeds_the_validity_but_the_one_that_reads_masks(model):
    images = torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8)
    layers = {"valid": torch.ones(2, 1, 64, 64), "edges": torch.rand(2, 4, 64, 64)}
    batch = TrainingBatch(images, images[:, :1], (), layers)
    refusal = pytest.raises(SodlabError, match="also learns from the unlabelled pixels")
    with refusal if model == "isnet_mask_encoder" else nullcontext():
        check_validity_is_heeded(small_module(model), batch)


@pytest.mark.exhaustive
def test_labels_that_are_not_valid_change_no_weight(tmp_path):
    def train_on(name, weaken):
        folder = write_weak_scenes(tmp_path / name, 4, weaken)
        layer = f"+dataset.layers.valid={{_target_:sodlab.data.Validity,folder:{known}/masks}}"
        return train_tiny(tmp_path, *own_set(folder), layer, *UNVALIDATED, "loss=hybrid")

    def with_noise(mask):
        noise = np.roll(mask, 9, axis=0)
        return np.where(scribbled(mask) > 0, mask, noise)

    known = write_weak_scenes(tmp_path / "known", 4, lambda mask: scribbled(mask).clip(0, 1))
    clean, noisy = train_on("clean", np.asarray), train_on("noisy", with_noise)
    assert clean.path != noisy.path
    assert same_weights(clean, noisy)


@pytest.mark.slow
def test_a_module_that_forgets_the_validity_is_refused(tmp_path, monkeypatch):
    def compute_loss(module, batch):
        return module.loss(module(batch.images).final, batch.masks / 255)

    monkeypatch.setattr("sodlab.training.UNetModule.compute_loss", compute_loss)
    scribbles = as_set("scribbles", write_weak_scenes(tmp_path, 4, scribbled))
    with pytest.raises(SodlabError, match=r"UNetModule .* also learns from the unlabelled pixels"):
        train_tiny(tmp_path, *scribbles, *UNVALIDATED)


def as_node(folder):
    files = f"images:{folder}/images,masks:{folder}/masks,mask_foreground:[1]"
    return f"{{{files},layers:{{valid:{{_target_:sodlab.data.Scribbles}}}}}}"


@pytest.mark.slow
@pytest.mark.parametrize("key", sampled(["dataset", "val_set", "test_sets.own"], 0))
def test_gaps_are_never_scored_as_background(tmp_path, key):
    folder = write_weak_scenes(tmp_path, 5, scribbled)
    changes = as_set("scribbles", folder) if key == "dataset" else [f"+{key}={as_node(folder)}"]
    with pytest.raises(SodlabError, match=f"{key} is only partly labelled, but .* whole masks"):
        train_tiny(tmp_path, *changes, "overlap=keep")
    assert not list(tmp_path.glob("quickstart/*/seed0"))


def test_a_validity_under_another_name_is_refused(tmp_path):
    folder = write_weak_scenes(tmp_path, 5, scribbled)
    layer = "+dataset.layers.known={_target_:sodlab.data.Scribbles}"
    with pytest.raises(SodlabError, match="has a Scribbles named known"):
        train_tiny(tmp_path, *own_set(folder), "dataset.mask_foreground=[1]", layer, *UNVALIDATED)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("preset", "weaken"), [("scribbles", scribbled), ("box_cores", boxed)])
def test_a_network_learns_whole_objects_from_them(tmp_path, preset, weaken):
    weak = as_set(preset, write_weak_scenes(tmp_path, 160, weaken))
    changes = "batch_size=8", "epochs=5", "test_sets.synthetic_clean.count=50", "optimizer.lr=0.02"
    run = train_tiny(tmp_path, *weak, *UNVALIDATED, *changes)
    assert read_result(run.result_file("synthetic_clean")).scores["max_f"] > 0.6


@pytest.mark.exhaustive
@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize("probe", ["kill", "terminate"])
def test_a_run_on_scribbles_resumes_exactly(sodlab, tmp_path, probe):
    scribbles = as_set("scribbles", write_weak_scenes(tmp_path, 12, scribbled))
    changes = overrides(*scribbles, *UNVALIDATED, "augment=scale_jitter")
    assert_resumes_exactly(sodlab, changes, probe)
