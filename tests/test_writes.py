"""No command writes through a link, or replaces what it did not write."""

import io
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from sodlab.compare import command as compare
from sodlab.engine.evaluate import evaluate
from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.preview.figure_files import check_figure_file, save_figure
from sodlab.runs.folder import runs_below
from sodlab.runs.wandb_runs import start_run
from tests.data.files import box, photograph, save
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import overrides, tiny_settings, train_tiny

RUN = (PROBED, "logger=tensorboard", "batch_size=8", "test_sets.synthetic_clean.count=2")


def content_of(folder):
    return {
        path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }


def paths_in(folder, draw):
    """Return every folder below one, and of the files that lie together, one of each type."""
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*"))]
    draw.shuffle(paths)
    kinds = {
        path if (folder / path).is_dir() else (path.parent, path.suffix): path for path in paths
    }
    return sorted(kinds.values())


def link_out(link, example, outside, draw):
    """Make `link` lead outside: to what was there, or else to nothing or a copy of `example`."""
    shutil.rmtree(outside, ignore_errors=True)
    outside.mkdir()
    target = outside / "target"
    if link.exists():
        link.rename(target)
    elif example.is_dir():
        shutil.copytree(example, target)
    elif draw.random() < 0.5:
        shutil.copy(example, target)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(draw.choice([target, os.path.relpath(target, link.parent)]))
    return content_of(outside)


@pytest.mark.slow
@pytest.mark.usefixtures("trusting")
@pytest.mark.parametrize(
    "names", sampled([{"checkpoints", "maps", ".lock"}, None], 0), ids=["three", "all"]
)
def test_no_link_in_a_run_folder_is_written_through(tmp_path, monkeypatch, names):
    draw, root, outside = random.Random(0), tmp_path / "outputs", tmp_path / "outside"
    settings, study = tiny_settings(root, *RUN), root / "quickstart"
    monkeypatch.setenv("PROBE", "terminate 1 0")
    with pytest.raises(SystemExit):
        train(settings)
    monkeypatch.delenv("PROBE")
    (run,) = runs_below(root)
    stopped = shutil.copytree(study, tmp_path / "stopped")

    # Each with the parts of the run folder that it writes to, if not all.
    commands = [
        (lambda: train(settings), None),
        (run.is_locked, None),
        (lambda: evaluate([str(study)], ["protocol=ida"], save_maps=True), {"maps", "results"}),
        (lambda: evaluate([str(study)], ["checkpoint=last"], save_maps=True), {"last"}),
        (lambda: train(settings.model_copy(update={"fresh": True})), set()),
    ]

    def run_commands(linked):
        for command, own in commands:
            if own is None or len(linked.parts) < 3 or linked.parts[2] in own:
                with suppress(SodlabError):
                    command()

    run_commands(Path())
    example = shutil.copytree(study, tmp_path / "example")
    # The earlier run has been archived, and it alone has all that the commands write.
    variant = example / run.path.parent.name
    shutil.rmtree(variant / "seed0")
    (variant / "superseded/1/seed0").rename(variant / "seed0")
    paths = paths_in(example, draw)
    assert {"checkpoints", "maps", "last", "superseded", "tensorboard", ".lock"} <= {
        path.name for path in paths
    }
    for path in [path for path in paths if names is None or path.name in names]:
        shutil.rmtree(study)
        shutil.copytree(stopped, study)
        before = link_out(study / path, example / path, outside, draw)
        run_commands(path)
        assert content_of(outside) == before, path


@pytest.fixture(scope="module")
def drawn():
    """The report's figures by name, so that each is drawn once."""
    return {}


@pytest.fixture
def report(sodlab, monkeypatch, drawn):
    """The folder of a comparison of `methods`, with figures that take no time to draw."""
    save(Path("masks/a.png"), box())
    for method, level in (("none", 0), ("other", 100)):
        save(Path(f"{method}/a.png"), np.maximum(box() // 2, np.eye(32, dtype=np.uint8) * level))
        assert sodlab("score", method, "masks", "--json", f"methods/{method}.json").status == 0
    render = compare.render
    monkeypatch.setattr(
        compare,
        "render",
        lambda figure, formats: (
            drawn.get(figure.name) or drawn.setdefault(figure.name, render(figure, formats))
        ),
    )
    assert sodlab("compare", "methods").status == 0
    return Path("methods/comparison").absolute()


@pytest.mark.slow
def test_no_link_in_a_report_folder_is_written_through(sodlab, report, tmp_path):
    draw, example = random.Random(0), shutil.copytree(report, tmp_path / "example")
    for path in [Path(), *paths_in(example, draw)]:
        report.unlink() if report.is_symlink() else shutil.rmtree(report)
        if draw.random() < 0.5:
            shutil.copytree(example, report)
        before = link_out(report / path, example / path, tmp_path / "outside", draw)
        status, _, err = sodlab("compare", "methods")
        assert (status, "is a link" in err) == (1, True), path
        assert content_of(tmp_path / "outside") == before, path


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tables/scores.tex", "figures/pr_curves.svg", "report.html"])
def test_an_edited_part_of_a_report_is_kept(sodlab, report, name):
    assert sodlab("compare", "methods").status == 0
    with (report / name).open("a") as file:
        file.write("% mine\n")
    before = content_of(report)
    assert f"{name} is not from `sodlab compare`, or has been" in sodlab("compare", "methods").err
    assert content_of(report) == before


@pytest.mark.slow
def test_a_report_that_lists_no_files_is_archived(sodlab, report):
    page = report / "report.html"
    page.write_bytes(page.read_bytes().partition(b"<!-- Files beside")[0])
    (report / "tables/scores.tex").write_text("% mine")
    assert sodlab("compare", "methods").status == 0
    assert (report / "superseded/1/tables/scores.tex").read_text() == "% mine"


@pytest.mark.slow
def test_score_replaces_no_other_methods_result_and_loses_no_edit(sodlab, report, tiny_run):
    for theirs in (Path("methods/none.json"), tiny_run.result_file("synthetic_clean")):
        before = theirs.read_bytes()
        assert "is not replaced" in sodlab("score", "other", "masks", "--json", theirs).err
        assert theirs.read_bytes() == before

    again = ("score", "other", "masks", "--json", "methods/other.json")
    assert (sodlab(*again).status, Path("methods/superseded").exists()) == (0, False)
    Path("methods/other.images.csv").write_text("my notes")
    assert sodlab(*again).status == 0
    assert Path("methods/superseded/1/other.images.csv").read_text() == "my notes"


@pytest.mark.parametrize(
    "command", [("preview", *overrides()), ("data", "stats", *overrides()), ("export", ".")]
)
def test_out_never_replaces_a_file_of_the_users(sodlab, command):
    file = Path("mask.onnx" if "export" in command else "mask.png")
    file.write_bytes(content := save(Path("box.png"), box()).read_bytes())
    assert "is not replaced" in sodlab(*command, "--out", file).err
    assert file.read_bytes() == content


@pytest.mark.parametrize("ending", ["png", "pdf", "svg"])
def test_a_figure_gives_way_only_to_its_own_command_and_unedited(tmp_path, ending):
    save_figure(Figure((1, 1)), file := tmp_path / f"figure.{ending}", "preview")
    assert check_figure_file(file, "preview") == file
    with pytest.raises(SodlabError, match="is not from `sodlab data stats`"):
        check_figure_file(file, "data stats")
    if ending == "png":
        Image.open(io.BytesIO(file.read_bytes())).verify()
    file.write_bytes(file.read_bytes().replace(b"Matplotlib", b"matplotlib"))
    with pytest.raises(SodlabError, match="has been edited"):
        check_figure_file(file, "preview")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "command"),
    [
        ("out/sub", ["predict", "ft", "photos", "--out", "out"]),
        ("out/images", ["data", "prepare", *overrides("augment=ida"), "--out", "out"]),
        ("scores/ft", ["score", "tree", "sets", "--json", "scores.json"]),
        ("outputs/baselines", ["evaluate", "ft", *overrides()[-2:]]),
        ("outputs/.sweeps", ["train", "-m", *overrides()]),
    ],
)
def test_other_commands_follow_no_link_either(sodlab, tmp_path, link, command):
    save(Path("photos/sub/a.png"), photograph())
    for file in ("tree/ft/own/a.png", "sets/own/a.png"):
        save(Path(file), box())
    before = link_out(tmp_path / link, tmp_path / "sets", tmp_path / "outside", random.Random(0))
    status, _, err = sodlab(*command)
    assert (status, link in err, "Traceback" in err) == (1, True, False)
    assert content_of(tmp_path / "outside") == before


@pytest.mark.parametrize("link", ["wandb", "wandb/data", "wandb/data/artifacts/staging"])
def test_wandb_is_not_started_behind_a_link(tmp_path, link):
    (tmp_path / "empty").mkdir()
    link_out(tmp_path / "run" / link, tmp_path / "empty", tmp_path / "outside", random.Random(0))
    with pytest.raises(SodlabError, match="is a link"):
        start_run(tmp_path / "run", "offline", 30)


@pytest.mark.slow
def test_the_given_folders_may_be_links_and_others_partial_files_stay(sodlab, tmp_path):
    for name in ("outputs", "outputs/quickstart", "outputs/cache"):
        (scratch := tmp_path / "scratch" / Path(name).name).mkdir(parents=True)
        (tmp_path / name).symlink_to(scratch)
    run = train_tiny(tmp_path / "outputs", "augment=ida", "max_updates=1")
    assert len({file.parts[-2] for file in tmp_path.glob("scratch/cache/*/*")}) == 2

    (mine := run.path / ".notes.partial").touch()
    (tmp_path / "latest").symlink_to(run.path)
    assert sodlab("evaluate", "latest", "--save-maps").status == 0
    assert (run.maps_folder("synthetic_clean").is_dir(), mine.exists()) == (True, True)


@pytest.mark.slow
def test_a_linked_run_is_listed_and_is_written_to_only_if_it_is_named(sodlab, tiny_run, tmp_path):
    elsewhere = tiny_run.path.rename(tmp_path / "elsewhere")
    tiny_run.path.symlink_to(elsewhere)
    (tmp_path / "outputs/again").symlink_to(tiny_run.path.parent)
    assert sodlab("status", "outputs").out.endswith("\n1 finished\n")
    before = content_of(elsewhere)
    assert "seed0 is a link" in sodlab("evaluate", "outputs", "protocol=ida").err
    assert content_of(elsewhere) == before
    assert sodlab("evaluate", tiny_run.path, "protocol=ida").status == 0


@pytest.mark.slow
def test_a_huge_file_in_a_reports_place_is_not_read(sodlab, report):
    os.truncate(report / "report.html", 60 * 10**9)
    assert "report.html is not from" in sodlab("compare", "methods").err
