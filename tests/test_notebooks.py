"""The notebooks, run from top to bottom in an empty folder."""

import os
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a notebook, and returns what it has printed and how many pictures it has shown."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)  # which any command in this process has set
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))

    def run(name):
        notebook = nbformat.read(NOTEBOOKS / name, as_version=4)
        NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        shown = [
            output.get("data", {}).keys() & {"image/png", "image/svg+xml"} for output in outputs
        ]
        printed = "".join(output.get("text", "") for output in outputs)
        assert "Warning" not in printed
        return printed, sum(map(bool, shown))

    return run


@pytest.mark.slow
def test_exploring_data_and_policies(run):
    printed, pictures = run("explore.ipynb")
    assert "No fault would stop a run." in printed
    assert "its composites alone" in printed
    assert pictures == 5


@pytest.mark.slow
@pytest.mark.exhaustive
def test_analysing_a_sweep(run):
    printed, pictures = run("analyse.ipynb")
    assert "4 finished" in printed
    assert "Verdict (baseline: none)" in printed
    assert pictures == 4


def test_notebooks_are_stored_without_outputs():
    notebooks = [nbformat.read(file, as_version=4) for file in NOTEBOOKS.glob("*.ipynb")]
    assert [any(cell.get("outputs") for cell in book.cells) for book in notebooks] == [False, False]
