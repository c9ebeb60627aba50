"""`sodlab export RUN --out DIR`, and the folder as a model."""

import getpass
import hashlib
import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from PIL import Image

import sodlab as library
from sodlab.config.anonymous import anonymous_config
from sodlab.config.compose import compose_settings
from sodlab.config.identity import identity_hash
from sodlab.data.io.scales import Scale
from sodlab.data.synthetic import Scene
from sodlab.engine.model_card import model_card
from sodlab.engine.publish import publish
from sodlab.engine.trained import checkpoint_at, load_trained
from sodlab.errors import SodlabError
from sodlab.runs.documents import write_document
from sodlab.runs.published import FORMAT_KEY, PublishedFolder
from sodlab.runs.results import read_result
from sodlab.training.checkpoints import network_weights
from tests.augment.sets import FILTERED
from tests.tiny import load, own_set, own_test_set, tiny_settings, train_tiny, write_scenes

pytestmark = pytest.mark.slow

FILES = ["README.md", "config.json", "model.safetensors"]


@pytest.fixture(scope="module")
def _published(_tiny_run, tmp_path_factory):
    publish(_tiny_run.path, out := tmp_path_factory.mktemp("published") / "model")
    return out


@pytest.fixture
def published(_published, tmp_path):
    """`tiny_run` as a published model, which a test may change."""
    return PublishedFolder(shutil.copytree(_published, tmp_path / "model"))


def content_of(folder):
    return {file.name: file.read_bytes() for file in sorted(folder.iterdir())}


def forge(folder, **changes):
    """Change a manifest as a stranger can, who mends its digest too."""
    folder.config_file.write_text(folder.manifest().model_copy(update=changes).text())


def change_checkpoint(run, which, **changes):
    torch.save(load(run, which) | changes, run.checkpoint_file(which))


def test_it_holds_the_tested_weights_and_gives_their_maps(sodlab, tiny_run):
    other = {name: tensor + 1 for name, tensor in load(tiny_run)["state_dict"].items()}
    change_checkpoint(tiny_run, "last", state_dict=other)
    change_checkpoint(tiny_run, "best", image_scale=Scale(integers=4095)._asdict())
    assert sodlab("export", tiny_run.path, "--out", "new/model-v1.0").status == 0
    assert [path.name for path in Path("new").iterdir()] == ["model-v1.0"]
    out = Path("new/model-v1.0")
    assert list(content_of(out)) == FILES
    saved = safetensors.torch.load_file(out / "model.safetensors")
    torch.testing.assert_close(saved, network_weights(load(tiny_run, "best")), rtol=0, atol=0)

    Image.fromarray(Scene(3, 0, "clean").image()[..., 0].astype(np.uint16) * 4).save("deep.png")
    assert sodlab("predict", out, "deep.png", "--out", "maps").status == 0
    assert np.array_equal(Image.open("maps/deep.png"), library.load(tiny_run.path)("deep.png"))
    assert library.load(out / "model.safetensors").scale == Scale(integers=4095)


def test_evaluate_repeats_the_runs_result(sodlab, tiny_run, published):
    assert sodlab("evaluate", published.path).status == 0
    (file,) = Path("outputs/checkpoints").glob("model-*/results/synthetic_clean.json")
    assert file.read_bytes() == tiny_run.result_file("synthetic_clean").read_bytes()


def test_no_byte_is_the_authors(tmp_path, published):
    home = tmp_path / "lovelace"
    shutil.copytree(published.path, home / "lovelace_start")
    trunk = timm.create_model("test_resnet").state_dict()
    safetensors.torch.save_file(trunk, home / "lovelace.safetensors")
    run = train_tiny(
        home / "lovelace_outputs",
        *own_set(write_scenes(home / "lovelace_photos", 5, name="lovelace_{}")),
        *own_test_set(write_scenes(home / "lovelace_tests", 1, name="lovelace_{}")),
        *(f"{key}={home}" for key in ("data_root", "cache_root")),
        *(f"init_from={home}/lovelace_start", f"backbone.weights={home}/lovelace.safetensors"),
        *("study=lovelace", "overlap=drop", "epochs=1", "val_fraction=0", "checkpoint=last"),
        "+dataset.source=https://lovelace.invalid/set",
    )
    # Put in afterwards, as W&B takes seconds to start.
    logger = compose_settings(["logger.entity=lovelace", "logger.project=lovelace"]).logger
    change_checkpoint(run, "last", config=load(run)["config"] | {"logger": logger})
    assert run.record().holdout.dropped == ["lovelace_0"]

    publish(run.path, tmp_path / "out")
    private = ["lovelace", str(tmp_path), tmp_path.name, f"/{getpass.getuser()}/"]
    private += [f'"{socket.gethostname()}"', run.record().tracker_id]
    for name, content in content_of(tmp_path / "out").items():
        assert not [text for text in private if text.encode() in content], name
    card = (tmp_path / "out/README.md").read_text()
    assert "a set of the author's own" in card
    assert "overlap with the training images is not known" in card


def test_bundled_sets_stay_and_are_found_on_another_machine(published, monkeypatch, tmp_path):
    changes = ["data_root=/lovelace", "test_sets=[ecssd,sod]", "augment=ida", "inpainter=lama"]
    changes += [
        "test_sets.sod.images=/lovelace/lovelace",
        "dataset.source=https://lovelace.invalid",
    ]
    config = anonymous_config(compose_settings(["dataset=duts", *changes]))
    assert "lovelace" not in json.dumps(config)
    assert config["augment"]["composites"]["inpainter"]["hub_file"].startswith("opencv/")

    sets = {key: config[key] for key in ("dataset", "test_sets")}
    forge(published, config=published.manifest().config | sets)
    monkeypatch.setenv("SODLAB_DATA", str(tmp_path))
    settings = load_trained(published.path)[1]
    assert settings.dataset["images"] == str(tmp_path / "DUTS-TR/DUTS-TR-Image")
    assert [node["images"] for node in settings.test_sets.values()] == [f"{tmp_path}/ECSSD/images"]


def test_the_card_has_the_scores_of_these_weights_with_their_marks(tiny_run, tmp_path):
    result = read_result(tiny_run.result_file("synthetic_clean"))
    for name, changes in {
        "synthetic_clean": {"expected_n": 5},
        "marked": {"expected_n": 1000, "trained_on": 2, "protocol": "ida"},
        "foreign": {"model": "other weights"},
    }.items():
        write_document(tiny_run.result_file(name), result.model_copy(update=changes))
    publish(tiny_run.path, tmp_path / "out")
    card = ModelCard((tmp_path / "out/README.md").read_text())
    assert f"| marked | 5 of 1000 | ida | {result.scores['mae']:.4f} |" in card.text
    assert "the whole set has 1000; the model was trained on 2 of these images" in card.text
    assert "foreign" not in card.text
    assert "name: test_resnet" in card.text
    listed = {(entry.dataset_name, entry.metric_type) for entry in card.data.eval_results}
    assert {name for name, _ in listed} == {"synthetic_clean"}
    assert ("synthetic_clean", "s_measure") in listed


def test_the_card_shows_that_only_a_part_of_a_set_was_trained_on(tiny_run, published):
    manifest = published.manifest()
    manifest.config["dataset"]["official_count"] = 10553
    card = model_card(manifest, tiny_run.record(), {})
    assert "An epoch had up to 16 samples; the whole set has 10,553 images." in card


def test_the_card_is_true_of_a_run_that_stopped_early_on_a_share(tiny_run, published):
    manifest = published.manifest()
    manifest.config["dataset"]["official_count"] = 10553
    manifest.config.update(train_fraction=0.25, backbone={"_target_": "mine.Trunk"})
    record = tiny_run.record().model_copy(update={"updates": 4, "stopped_by": "EarlyStopping"})
    card = model_card(manifest, record, {})
    facts = ("up to 16 samples", "before the planned 8 updates", "only 25% of", "# UNet on Trunk")
    assert [fact for fact in facts if fact not in card] == []


def test_a_stale_run_is_published_with_a_warning(sodlab, tiny_run):
    tiny_run.update_record(results_version=0)
    outcome = sodlab("export", tiny_run.path, "--out", "model")
    assert (outcome.status, "It is stale" in outcome.err) == (0, True)


def test_users_text_stays_text_in_the_card(tiny_run, published):
    text = "<img src=x> [a](b) *c* | $d$ www.e.invalid\n```\n---\n# f"
    manifest, result = published.manifest(), read_result(tiny_run.result_file("synthetic_clean"))
    manifest.config["augment"]["name"] = manifest.config["backbone"]["name"] = text
    card = ModelCard(model_card(manifest, tiny_run.record(), {text: result}))
    blocks = MarkdownIt().enable("table").parse(card.text)
    spans = [span for block in blocks for span in block.children or []]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert sum(text.replace("\n", r"\n") in span.content for span in spans) == 3
    assert [block.info for block in blocks if block.type == "fence"] == ["sh", "python", "yaml"]


@pytest.mark.exhaustive
def test_it_is_a_judge_and_a_start_that_enters_the_hash_by_content(tmp_path, tiny_run, published):
    def hashes(folder):
        judged = tiny_settings(tmp_path, *FILTERED, f"augment.composites.judge={folder}")
        started = tiny_settings(tmp_path, f"init_from={folder}")
        return identity_hash(judged, "", None), identity_hash(started, "", checkpoint_at(folder))

    moved = PublishedFolder(shutil.copytree(published.path, tmp_path / "moved"))
    moved.card_file.unlink()
    assert hashes(moved.path) == (before := hashes(published.path))
    forge(moved, config=moved.manifest().config | {"image_size": 64})
    assert not set(hashes(moved.path)) & set(before)

    judge = f"augment.composites.judge={published.path}"
    run = train_tiny(tmp_path, *FILTERED, judge, "epochs=1", "dataset.count=10", "test_sets=[]")
    assert json.loads((run.path / "dropped.json").read_text())["dropped"]


def edit(file, old, new):
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new, 1))


def forge_weights(folder, content):
    folder.weights_file.write_bytes(content)
    forge(folder, weights_sha256=hashlib.sha256(content).hexdigest())


def forge_config(folder, **changes):
    forge(folder, config=folder.manifest().config | changes)


LARGE = {"_target_": "sodlab.models.Backbone", "name": "resnet50"}
FAULTS = {
    "is not the one that was saved": lambda folder: edit(folder.weights_file, b"\0\0?", b"\0\0@"),
    "safetensors is missing": lambda folder: folder.weights_file.unlink(),
    "json is missing": lambda folder: folder.config_file.unlink(),
    "json is damaged": lambda folder: folder.config_file.write_text("[" * 100_000),
    "has been edited": lambda folder: edit(folder.config_file, b'size": 32', b'size": 64'),
    "newer sodlab": lambda folder: folder.config_file.write_text(f'{{"{FORMAT_KEY}": 2}}'),
    "safetensors is damaged": lambda folder: forge_weights(folder, b"\xff" * 100),
    "do not fit": lambda folder: forge_weights(
        folder, safetensors.torch.save({"a": torch.ones(1)})
    ),
    "SODLAB_TRUST=stranger": lambda folder: forge_config(
        folder, model={"_target_": "stranger.Net"}
    ),
    "no interpolation": lambda folder: forge_config(folder, study="${oc.env:HOME}"),
    "dataset is 3": lambda folder: forge_config(folder, dataset=3, test_sets=[1]),
    "far larger than the weights": lambda folder: forge_config(folder, backbone=LARGE),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_damaged_or_forged_folder_is_refused(published, monkeypatch, message):
    monkeypatch.setattr("sodlab.engine.trained._SPARE_PARAMETERS", 1_000_000)
    FAULTS[message](published)
    with pytest.raises(SodlabError, match=message):
        library.load(published.path)


def test_it_loads_without_a_download_and_with_other_line_ends(published, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(published.path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    forge_config(published, backbone=published.manifest().config["backbone"] | {"pretrained": True})
    published.config_file.write_bytes(published.config_file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_trained(published.path)[1].backbone["pretrained"]


OWN_MODULE = """
from pathlib import Path
from sodlab.training import SaliencyModule

class Mine(SaliencyModule):
    def __init__(self, network, loss, optimizer, rate, table: Path | None = None):
        super().__init__(network, loss, optimizer, rate)
        self.table = table and table.read_text()
"""


def test_a_users_own_code(sodlab, tiny_run, tmp_path, monkeypatch):
    (source := tmp_path / "published_module.py").write_text(OWN_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SODLAB_TRUST", source.stem)
    config, mine = load(tiny_run)["config"], {"_target_": "published_module.Mine"}
    export = ("export", tiny_run.path, "--out", "out")

    change_checkpoint(tiny_run, "best", config=config | {"module": mine | {"table": str(source)}})
    assert "would not be the tested one" in sodlab(*export, "--stale", "keep").err
    assert not [*tmp_path.glob(".*"), *tmp_path.glob("out")]

    change_checkpoint(tiny_run, "best", config=config | {"module": mine})
    assert "has changed" in sodlab(*export).err
    assert sodlab(*export, "--stale", "keep").status == 0
    assert "export SODLAB_TRUST=published_module" in Path("out/README.md").read_text()
    library.load("out")
    source.write_text(OWN_MODULE + "\nGAIN = 2\n")
    with pytest.raises(SodlabError, match=r"published_module\.Mine has changed"):
        library.load("out")


def test_only_its_own_unedited_folder_is_replaced(sodlab, tiny_run, published):
    export, before = ("export", tiny_run.path, "--out", "model"), content_of(published.path)
    published.card_file.unlink()
    assert sodlab(*export).status == 0
    assert content_of(published.path) == before
    for name in [*FILES, "notes.txt"]:
        (file := published.path / name).write_bytes(edited := before.get(name, b"") + b"mine")
        assert f"model/{name}" in sodlab(*export).err
        assert content_of(published.path) == before | {name: edited}
        file.write_bytes(before.get(name, b""))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{run}/checkpoints/best.ckpt", "--out", "out"], "Give the run's folder"),
        (["{run}", "--out", "."], "working directory"),
        (["{run}", "--out", "{run}"], "is not replaced"),
        (["{run}", "--out", "out", "--size", "32", "32"], "--size is for ONNX"),
    ],
)
def test_mistakes(sodlab, tiny_run, arguments, message):
    assert message in sodlab("export", *(word.format(run=tiny_run.path) for word in arguments)).err


def test_an_unfinished_run_is_refused(sodlab, tiny_run):
    tiny_run.update_record(status="interrupted")
    assert "interrupted, not finished" in sodlab("export", tiny_run.path, "--out", "out").err
    assert not Path("out").exists()
