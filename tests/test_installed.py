"""The quickstart, from the package as users install it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sodlab.runs.folder import runs_below
from sodlab.runs.results import read_result
from tests.tiny import overrides

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """The files of a release, so that building leaves nothing in the checkout."""
    copy = tmp_path / "source"
    for name in ("src", "conf", "experiments"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def train_installed(requirement, source, *arguments):
    """Install into a folder that shadows the checkout, and train in an empty one."""
    site, elsewhere = source.with_name("site"), source.with_name("elsewhere")
    install = ("install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site)
    run(sys.executable, "-m", "pip", *install, requirement)
    shutil.rmtree(source)
    elsewhere.mkdir()
    options = {"cwd": elsewhere, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "from sodlab.config.files import BUNDLED; print(BUNDLED)"
    assert Path(run(sys.executable, "-c", where, **options).strip()).is_relative_to(site)
    printed = run(site / "bin/sodlab", "train", *arguments, **options)
    (folder,) = runs_below(elsewhere / "outputs")
    assert str(folder.path) in printed
    return read_result(folder.result_file("synthetic_clean"))


@pytest.mark.exhaustive
def test_the_quickstart_learns_when_installed_from_a_wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", source)  # by way of the sdist
    (wheel,) = source.glob("dist/*.whl")
    assert train_installed(wheel, source, "experiment=quickstart").scores["f_star"] >= 0.95


def test_it_trains_when_installed_from_git(source):
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], ["commit", "-m", "Release"]):
        run(*git, *command)
    assert train_installed(f"git+file://{source}", source, *overrides()).n == 5
