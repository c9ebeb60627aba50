"""PoolNet's edge branch, and its joint training on an edge set."""

from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

from sodlab.augment import HorizontalFlip, Policy
from sodlab.config.compose import compose_settings
from sodlab.data import BerkeleyEdges, Companion, JoinedSet, SyntheticEdges, SyntheticSet
from sodlab.data.keys import SampleKey
from sodlab.engine.data import RunData, planned_datamodule
from sodlab.engine.layers import refuse_missing_layers
from sodlab.engine.run import Run
from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.losses import BalancedBCE
from sodlab.models import Backbone, JointPoolNet
from sodlab.runs.folder import runs_below
from sodlab.studies.jobs import Job
from sodlab.training import SaliencyDataModule, SaliencyModule
from tests.sampled import sampled
from tests.tasks.checks import assert_compared
from tests.tiny import history, load, same_weights

BRIEF = (
    *("experiment=quickstart_edges", "logger=none", "image_size=32", "dataset.count=5"),
    *("val_fraction=0.2", "batch_size=2", "max_updates=3", "dataset.layers.edges.set.count=3"),
    *("test_sets=[synthetic_clean]", "test_sets.synthetic_clean.count=2"),
)


def photograph(number):
    noise = gaussian_filter(np.random.default_rng(number).normal(size=(48, 64, 3)), (2, 2, 0))
    return Image.fromarray((128 + 300 * noise).clip(0, 255).astype(np.uint8))


def line(row=10):
    levels = np.zeros((48, 64), np.uint8)
    levels[row] = 255
    return Image.fromarray(levels)


def save(picture, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    picture.save(file, quality=95)


def write_pairs(images, masks, numbers):
    for number in numbers:
        save(photograph(number), images / f"{number}.jpg")
        save(line(np.s_[10:30]), masks / f"{number}.png")


def write_berkeley(root, numbers, rows=(10, 10, 20)):
    """Write a set as BSDS500 has it, with an annotator for each of the rows, who marks that one."""
    for number in numbers:
        save(photograph(number), root / f"images/train/{number}.jpg")
        cells = np.empty((1, len(rows)), object)
        cells[0] = [{"Segmentation": 1, "Boundaries": np.array(line(row)) // 255} for row in rows]
        (root / "groundTruth/train").mkdir(parents=True, exist_ok=True)
        savemat(root / f"groundTruth/train/{number}.mat", {"groundTruth": cells})
    return BerkeleyEdges(images=root / "images", annotations=root / "groundTruth")


def on_presets(root, *changes):
    """The joint recipe, on the presets of DUTS-TR and SOD."""
    write_pairs(root / "DUTS-TR/DUTS-TR-Image", root / "DUTS-TR/DUTS-TR-Mask", range(100, 104))
    write_pairs(root / "SOD/images", root / "SOD/masks", [0, 1])
    places = f"data_root='{root}'", f"output_root='{root}/outputs'"
    recipe = "experiment=poolnet_resnet50_edge", "test_sets=[sod]", "logger=none"
    return compose_settings([*recipe, *places, *changes])


def drawn_from(datamodule):
    return [sample.name for sample in datamodule.train_samples.layers["edges"].kept]


def test_the_loss_has_the_authors_values():
    masks = torch.zeros(2, 1, 32, 32)
    masks[0, 0, 8:24, 8:24] = masks[1, 0, :10, :20] = 1
    rows, columns = torch.arange(32.0)[:, None], torch.arange(32.0)
    logits = (rows / 3).sin() + (columns / 5).cos() + 3 * masks - 1.5
    alone = [BalancedBCE()(logits[[n]], masks[[n]]).item() for n in range(2)]
    assert alone == pytest.approx([165.278, 79.504], abs=1e-3)
    assert BalancedBCE()(logits, masks).item() == pytest.approx(np.mean(alone))


def test_doubtful_labels_are_ignored_and_an_image_without_edges_costs_nothing():
    logits = torch.ones(3, 1, 1, 4, requires_grad=True)
    labels = torch.tensor([[0, 0.1, 0.5, 0.6], [0, 0, 0, 0], [0.3] * 4]).view_as(logits)
    BalancedBCE()(logits, labels).backward()
    assert logits.grad.sign().view(3, 4).tolist() == [[1, 0, 0, -1], [0] * 4, [0] * 4]


def test_each_task_trains_its_own_parts_and_both_train_the_trunk():
    network = JointPoolNet(Backbone("test_resnet", pretrained=False), width=0.125)

    def reached(logits):
        network.zero_grad()
        torch.cat([logits.final, *logits.sides]).sum().backward()
        return {n.partition(".")[0] for n, p in network.named_parameters() if p.grad is not None}

    images = torch.rand(1, 3, 32, 32)
    by_saliency, by_edges = reached(network(images)), reached(network.edges(images))
    assert by_saliency - by_edges == {"last", "edge_features", "head"}
    assert by_edges - by_saliency == {"edge_blocks", "edge_heads", "edge_fusion"}
    assert {"backbone", "merges"} < by_edges & by_saliency


def test_every_edge_image_has_its_turn_and_only_the_saliency_image_is_flipped():
    edges = SyntheticEdges(count=7, seed=1)
    originals = {
        (np.dstack([scene.image(), scene.mask()]) / np.float32(255)).tobytes(): scene.name
        for scene in edges.inspect("edges").samples
    }
    sets = {"a": SyntheticSet(count=1, seed=0), "b": SyntheticSet(count=2, seed=2)}
    scenes = JoinedSet(sets, {"edges": Companion(set=edges)}).inspect("dataset")

    def served(seed):
        policy, sizes = Policy("flip", [HorizontalFlip(1.0)]), {"image_size": 32, "batch_size": 1}
        data = SaliencyDataModule(scenes, policy, **sizes, epochs=7, val_fraction=0, seed=seed)
        keys = (SampleKey(epoch, position) for epoch in range(7) for position in range(3))
        planes = (data.train_samples[key].layers["edges"][0] for key in keys)
        return [originals[part.permute(1, 2, 0).numpy().tobytes()] for part in planes]

    names = served(seed=0)
    assert len(set(names[:7])) == 7
    assert set(Counter(names).values()) == {3}
    assert names[:7] != names[7:14]
    assert served(seed=0) == names != served(seed=1)


def test_members_of_a_joined_set_cannot_bring_edge_sets_of_their_own():
    def member(seed):
        edges = Companion(set=SyntheticEdges(count=1, seed=seed))
        return SyntheticSet(count=1, seed=seed, layers={"edges": edges})

    (fault,) = JoinedSet({"a": member(0), "b": member(1)}).inspect("dataset").faults
    assert "layers edges cannot be joined" in fault


@pytest.mark.parametrize("size", [5, 31, (48, 64), 100])
def test_a_thin_line_survives_any_resize_in_its_place(size, tmp_path):
    edges = Companion(set=write_berkeley(tmp_path, [0], rows=[33]), size=size)
    (scene,) = SyntheticSet(count=1, seed=0, layers={"edges": edges}).inspect("dataset").samples
    label = scene.layer("edges")[..., 3]
    (rows,) = label.all(axis=1).nonzero()
    assert set(label.ravel()) == {0, 1}
    assert rows.mean() + 0.5 == pytest.approx(33.5 / 48 * len(label), abs=0.5)


def test_a_berkeley_label_is_the_share_of_annotators(tmp_path):
    (sample,) = write_berkeley(tmp_path, [0], rows=[1, 1, 1, 2, 2, 3]).inspect("set").samples
    assert sample.mask()[:5, 0].tolist() == [0, 127, 85, 42, 0]


def test_a_missing_or_misshapen_annotation_is_named(tmp_path):
    edges = Companion(set=write_berkeley(tmp_path, range(4)))
    (tmp_path / "groundTruth/train/0.mat").unlink()
    (tmp_path / "groundTruth/train/1.mat").write_text("no MATLAB file")
    save(photograph(2).transpose(Image.Transpose.ROTATE_90), tmp_path / "images/train/2.jpg")
    scenes = SyntheticSet(count=1, seed=0, layers={"edges": edges})
    missing, damaged, turned = scenes.inspect("dataset").faults
    assert "train/0.*" in missing
    assert "1.mat should be a MATLAB file" in damaged
    assert "2.mat has boundaries of the shape (48, 64), but its image has (64, 48)" in turned


@pytest.mark.realdata
def test_berkeleys_own_files_are_read(real_data):
    root = real_data / "BSDS500"
    edges = BerkeleyEdges(
        images=root / "images", annotations=root / "groundTruth", image_pattern="*/100075.jpg"
    )
    (sample,) = edges.inspect("set").samples
    assert sample.mask().shape == sample.image().shape[:2]
    assert 0 < (sample.mask() > 127).mean() < (sample.mask() > 0).mean() < 0.15


@pytest.mark.slow
def test_test_photographs_in_the_edge_set_are_caught_although_all_sets_are_published(
    tmp_path, sodlab
):
    write_berkeley(tmp_path / "BSDS500", [1, 2, 3])
    stopping = Run(on_presets(tmp_path, "edge_set=bsds500"), Job())
    with pytest.raises(SodlabError, match=r"1 of the 2 images .*: 1 = layers.edges/train/1"):
        stopping.refuse_unfair_start()
    report = sodlab("data", "check", "edge_set=bsds500", "test_sets=[sod]", "data_root=.").out
    assert "test_sets.sod and dataset.layers.edges share (1)" in report

    for overlap, names, count in (("drop", "23", 0), ("keep", "123", 1)):
        data = RunData(settings := stopping.settings.model_copy(update={"overlap": overlap}))
        assert drawn_from(planned_datamodule(settings, data)) == [f"train/{n}" for n in names]
        assert len(data.overlap.trained_on(data.test_sets["sod"], settings, data.holdout)) == count


@pytest.mark.slow
def test_the_authors_list_is_read_and_turned_copies_go_with_their_original(tmp_path):
    root, lines = tmp_path / "HED-BSDS_PASCAL", []
    for number, angle in [(1, 0.0), (1, 22.5), (2, 0.0), (2, 22.5), (3, 0.0)]:
        image, label = (
            f"HED-BSDS/train/aug_{kind}/{angle}_1_0/{number}" for kind in ("data", "gt")
        )
        save(photograph(number).rotate(angle), root / f"{image}.jpg")
        save(line().convert("RGB"), root / f"{label}.png")
        lines.append(f"{image}.jpg {label}.png\n")
    (root / "bsds_pascal_train_pair_r_val_r_small.lst").write_text("".join(lines[:4]))
    datamodule = planned_datamodule(on_presets(tmp_path, "overlap=drop"))
    assert [name[-9:] for name in drawn_from(datamodule)] == ["0.0_1_0/2", "2.5_1_0/2"]


@pytest.mark.slow
def test_validation_images_are_left_out_of_an_edge_set_that_has_them(tmp_path):
    write_berkeley(tmp_path / "BSDS500", range(100, 104))
    datamodule = planned_datamodule(on_presets(tmp_path, "edge_set=bsds500", "val_fraction=0.25"))
    assert drawn_from(datamodule) == [f"train/{sample.name}" for sample in datamodule.train_split]
    assert len(datamodule.val_split) == 1


@pytest.mark.slow
def test_a_run_learns_from_both_sets_and_resumes_exactly(tmp_path, monkeypatch):
    def run(root, *changes):
        return train(compose_settings([*BRIEF, f"output_root='{tmp_path / root}'", *changes]))

    def fail_once(module, batch, batch_idx):
        steps.append(module.global_step)
        if steps == [0, 1, 2]:
            raise OSError("The power is gone.")

    unbroken, steps = run("unbroken"), []
    assert (unbroken.record().updates, unbroken.result_file("synthetic_clean").exists()) == (
        3,
        True,
    )
    first = history(unbroken)[0]
    assert first["train/loss"] == pytest.approx(first["train/bce_sum"] + first["train/edges"])
    assert load(unbroken)["state_dict"]["network.edge_fusion.bias"].abs() > 1e-3

    monkeypatch.setattr(SaliencyModule, "on_train_batch_start", fail_once)
    with pytest.raises(OSError, match="power"):
        run("broken")
    assert same_weights(run("broken"), unbroken)


@pytest.mark.slow
def test_the_edge_set_is_part_of_the_hash_and_cannot_be_left_out(tmp_path):
    def run(*changes):
        return Run(compose_settings([*BRIEF, f"output_root='{tmp_path}'", *changes]), Job())

    changes = [], ["dataset.layers.edges.set.seed=7"], ["dataset.layers.edges.size=40"]
    assert len({run(*change).config_hash for change in changes}) == 3
    with pytest.raises(SodlabError, match=r"needs the layer edges \(Companion\)"):
        run("~dataset.layers")


@pytest.mark.exhaustive
def test_two_devices_have_the_losses_of_one(sodlab, tmp_path):
    changes = *BRIEF, "dataset.count=10", "trainer.precision=32", "model.freeze_norms=true"
    for count in (1, 2):
        outcome = sodlab("train", *changes, f"trainer.devices={count}", f"study=on{count}")
        assert outcome.status == 0, outcome.err
    one, two = runs_below(tmp_path / "outputs")
    assert two.record().devices == 2
    for name in ("train/edges", "train/bce_sum", "val/mae"):
        alone, together = ([row[name] for row in history(run)] for run in (one, two))
        assert together == pytest.approx(alone, rel=1e-3)


@pytest.mark.exhaustive
def test_runs_with_and_without_edges_are_compared(sodlab):
    assert sodlab("train", "-m", *BRIEF, "module.edge_weight=0,1").status == 0
    assert_compared(sodlab, "module.edge_weight=0")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "changes",
    [
        ["augment=ida_gridmask_hflip", "workers=1"],
        ["image_size=null", "group_by_size=true", "augment=mixup"],
    ],
)
def test_it_trains_in_other_ways_too(changes, sodlab, tmp_path):
    assert sodlab("train", *BRIEF, *changes).status == 0
    (run,) = runs_below(tmp_path / "outputs")
    assert history(run)[0]["train/edges"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("model", sampled(["unet", "poolnet_edges"], 0))
def test_an_edge_set_that_the_model_ignores_is_warned_of(model, tmp_path, capfd):
    sets = "dataset=synthetic", "dataset.count=4", "edge_set=synthetic"
    few = "dataset.layers.edges.set.count=2"
    settings = compose_settings([*sets, few, f"model={model}", f"output_root='{tmp_path}'"])
    refuse_missing_layers(settings, RunData(settings))
    assert ("learns nothing from dataset.layers.edges" in capfd.readouterr().err) == (
        model == "unet"
    )
