"""WSS, and the tags that it learns from."""

import pickle
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.optimize import brentq

from sodlab.config.assembly import build_module, data_sets
from sodlab.config.compose import compose_settings
from sodlab.data import FolderTags, ImageFolder, ImageNetTags, JoinedSet, TagTable
from sodlab.data.batches import TrainingBatch
from sodlab.data.findings import Findings
from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.inference.export import export_onnx
from sodlab.models.wss import global_smooth_pool
from sodlab.runs.folder import RunFolder
from sodlab.runs.results import read_result
from sodlab.training import WSSModule
from tests.sampled import sampled
from tests.tiny import history, load, same_weights, write_scenes

BRIEF = (
    *("experiment=quickstart_weak", "image_size=32", "module.label_size=16", "batch_size=4"),
    *("logger=none", "workers=0", "trainer.precision=32", "test_sets.synthetic_tags.count=2"),
)


def settings_of(root, *changes):
    count = [] if any(change.startswith("dataset=") for change in changes) else ["dataset.count=8"]
    return compose_settings([*BRIEF, *count, f"output_root='{root}'", *changes])


def write_images(folder, *names):
    for index, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (index, 0, 0)).save(folder / name)
    return folder


def inspect(folder, layer):
    return ImageFolder(images=folder, layers={"tags": layer}).inspect("dataset")


def tags_in(inventory):
    assert not inventory.faults
    samples = pickle.loads(pickle.dumps(inventory.samples))
    return {sample.name: np.flatnonzero(sample.layer("tags")).tolist() for sample in samples}


def test_tags_come_from_a_table(tmp_path):
    folder = write_images(tmp_path / "images", "a.png", "b.1.png", "c/d.png", "e.png")
    rows = 'image,tags\na.png, dog, "cat, wild"\n\nb.1,dog\nc/d,\ne,ant\ne,dog\nother,bee\n'
    (table := tmp_path / "tags.csv").write_text(rows, encoding="utf-8-sig")
    before = inspect(folder, TagTable(file=table))
    assert tags_in(before) == {"a": [1, 2], "b.1": [2], "c/d": [], "e": [0, 2]}
    assert before.layers["tags"].count == 3

    table.write_text(rows.replace("other,bee", ""))
    assert inspect(folder, TagTable(file=table)).fingerprint == before.fingerprint
    table.write_text(rows.replace("b.1,dog", "b.1,ant"))
    assert inspect(folder, TagTable(file=table)).fingerprint != before.fingerprint


def test_tags_come_from_folders_or_from_imagenet_names(tmp_path):
    folder = write_images(tmp_path, "dog/n00000001_1.png", "cat/n00000002_1.png")
    assert list(tags_in(inspect(folder, FolderTags())).values()) == [[0], [1]]
    assert list(tags_in(inspect(folder, ImageNetTags())).values()) == [[1], [0]]


def test_joined_sets_must_have_the_same_classes(tmp_path):
    def joined(*second):
        folders = {"a": ("cat", "dog"), "b": second}
        members = {
            name: ImageFolder(
                images=write_images(tmp_path / f"{name}{tags[0]}", *(f"{t}/1.png" for t in tags)),
                layers={"tags": FolderTags()},
            )
            for name, tags in folders.items()
        }
        return JoinedSet(members).inspect("dataset")

    assert list(tags_in(joined("cat", "dog")).values()) == [[0], [1], [0], [1]]
    assert "as a has cat, dog; b has ant, bee" in joined("ant", "bee").faults[0]


@pytest.mark.slow
def test_preview_names_the_tags(sodlab, tmp_path):
    images = write_images(tmp_path / "images", "cat/1.png", "dog/1.png")
    choices = "dataset=tag_folders", f"dataset.images={images}", "val_fraction=0", "image_size=32"
    assert sodlab("preview", *choices, "checkpoint=last", "--out", "sheet.svg").status == 0
    assert "tags: dog" in (tmp_path / "sheet.svg").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "tags.csv cannot be read"),
        (b"a,\xff", "tags.csv cannot be read"),
        (b'a,"cat\nb,dog', "tags.csv cannot be read"),
        (b"a,cat", "tags.csv lacks (1): b"),
        (b"a;cat\nb;dog", "tags.csv lacks (2): a, b"),
        (b"a,cat\nb,cat", "All images have the same tags"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "tags.csv").write_bytes(content)
    folder = write_images(tmp_path, "a.png", "b.png")
    (fault,) = inspect(folder, TagTable(file=tmp_path / "tags.csv")).faults
    assert message in fault


@pytest.mark.parametrize("layer", [FolderTags(), ImageNetTags()])
def test_an_image_whose_name_gives_no_tag_is_named(tmp_path, layer):
    folder = write_images(tmp_path, "a/n00000001_1.png", "b/n00000002_1.png", "stray.png")
    (fault,) = inspect(folder, layer).faults
    assert "(1): stray" in fault


@pytest.mark.realdata
@pytest.mark.exhaustive
def test_the_preset_finds_the_classes_in_the_names_of_duts(real_data):
    settings = compose_settings(["dataset=duts_tags", f"data_root='{real_data}'"])
    preset = data_sets(settings)["dataset"]
    tags = preset.layers["tags"].tags_of(list(preset.find_images(Findings("dataset"))))
    assert (len(tags), len({tag for (tag,) in tags.values()})) == (1372, 245)


@pytest.mark.parametrize("smoothing", [0.01, 1, 10, 1000])
def test_smooth_pooling_weighs_by_a_projection_onto_the_simplex(smoothing):
    features = 3 * torch.rand(1, 1, 4, 5, generator=torch.Generator().manual_seed(0)).double()
    scaled = features.flatten().numpy() / smoothing
    cutoff = brentq(lambda at: (scaled - at).clip(0).sum() - 1, -1, scaled.max(), xtol=1e-14)
    weights = torch.tensor((scaled - cutoff).clip(0)).view_as(features)

    pooled = global_smooth_pool(features.requires_grad_(), smoothing)
    torch.testing.assert_close(pooled.sum(), (weights * features).sum())
    torch.testing.assert_close(torch.autograd.grad(pooled, features)[0], weights)


def test_labels_snap_to_the_object_that_the_foreground_map_covers():
    module = build_module(compose_settings(["experiment=quickstart_weak"]), fetch_weights=False)
    images, foreground = torch.full((1, 3, 64, 64), 100).byte(), torch.full((1, 1, 8, 8), -1.0)
    images[:, 0, 19:45, 13:35] = 255
    foreground[..., 2:6, 2:5] = 2
    assert module.labels(images, foreground).equal((images[:, :1] == 255).float())


@pytest.mark.slow
def test_a_step_in_bfloat16_reaches_every_parameter_and_reads_no_mask(tmp_path):
    module = build_module(settings_of(tmp_path), fetch_weights=False)
    images, tags = torch.randint(256, (2, 3, 45, 61)).byte(), torch.eye(2)[..., None, None]
    with torch.autocast("cpu", torch.bfloat16):
        total, terms = module.compute_loss(TrainingBatch(images, None, (), {"tags": tags}))
    total.backward()
    assert terms.keys() == {"bce", "iou", "tags"}
    assert all(p.grad is not None and p.grad.isfinite().all() for p in module.parameters())


@pytest.mark.slow
def test_a_run_goes_through_both_stages_and_resumes_exactly_in_each(tmp_path, monkeypatch):
    length = "max_updates=6", "module.tag_stage=0.7"
    unbroken = train(settings_of(tmp_path / "unbroken", *length))
    assert ["train/bce" in row for row in history(unbroken)] == [False, False, True]
    assert load(unbroken)["global_step"] == 6
    assert read_result(unbroken.result_file("synthetic_tags")).n == 2
    assert not unbroken.checkpoint_file("best").exists()

    failures = {3, 5}

    def fail_once(module, batch, batch_idx):
        if module.global_step in failures:
            failures.remove(module.global_step)
            raise OSError("The power is gone.")

    monkeypatch.setattr(WSSModule, "on_train_batch_start", fail_once)
    settings = settings_of(tmp_path / "broken", *length, "trainer.checkpoint_minutes=1e-9")
    for _ in range(2):
        with pytest.raises(OSError, match="power"):
            train(settings)
    resumed = train(settings)
    assert same_weights(resumed, unbroken)
    assert history(resumed) == history(unbroken)


@pytest.mark.exhaustive
def test_masks_have_no_influence_even_if_the_set_has_them(tmp_path):
    scenes = write_scenes(tmp_path / "scenes", 4)
    (table := tmp_path / "tags.csv").write_text("".join(f"scene_0000{i},{i}\n" for i in range(4)))
    common = f"dataset.images={scenes}/images", "max_updates=3"
    without = ["dataset=tag_table", *common, f"dataset.layers.tags.file={table}"]
    with_masks = ["dataset=folder", *common, f"dataset.masks={scenes}/masks"]
    with_masks += [f"+dataset.layers.tags={{_target_:sodlab.data.TagTable,file:{table}}}"]
    first = train(settings_of(tmp_path, *with_masks))
    shutil.rmtree(scenes / "masks")
    assert same_weights(train(settings_of(tmp_path, *without)), first)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "message"),
    sampled(
        [
            (
                ["checkpoint=best", "val_fraction=0.2"],
                "dataset has no masks to validate WSSModule on",
            ),
            (["dataset=synthetic", "dataset.count=4"], "WSSModule needs the layer tags"),
            (["debug=overfit", "test_sets=[synthetic_tags]"], "Leave out debug=overfit"),
            (["module.most_tags=5"], "The set has 6 tags. Set module.most_tags=6"),
            (["module.tag_stage=1"], r"tag_stage must be in \[0, 1\)"),
            (["model.stride=3"], "stride must be among"),
        ],
        0,
        1,
    ),
)
def test_a_run_that_cannot_work_is_refused(tmp_path, changes, message):
    with pytest.raises(SodlabError, match=message):
        train(settings_of(tmp_path, *changes))


@pytest.mark.exhaustive
def test_it_is_exported(tmp_path):
    module = build_module(settings_of(tmp_path), fetch_weights=False)
    assert export_onnx(module.eval(), 64, None, "wss")  # which compares the maps


@pytest.mark.exhaustive
def test_two_devices_go_through_both_stages(sodlab_process, tmp_path):
    done = sodlab_process("train", *BRIEF, "dataset.count=8", "epochs=3", "trainer.devices=2")
    assert done.status == 0, done.err
    (run,) = map(RunFolder, tmp_path.glob("outputs/*/*/seed0"))
    assert ["train/bce" in row for row in history(run)] == [False, True, True]


@pytest.mark.exhaustive
def test_the_quickstart_finds_objects_from_their_tags(tmp_path):
    changes = "logger=none", "workers=0", f"output_root='{tmp_path}'"
    run = train(compose_settings(["experiment=quickstart_weak", *changes]))
    scores = read_result(run.result_file("synthetic_tags")).scores
    assert scores["s_measure"] > 0.8
