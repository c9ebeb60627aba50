from pathlib import Path
from typing import NamedTuple

import pytest

from tests.compare.studies import rows_of


class Compared(NamedTuple):
    err: str
    tables: Path

    def rows(self, table, **wanted):
        rows = rows_of(self.tables / f"{table}.csv")
        return [row for row in rows if wanted.items() <= row.items()]

    @property
    def seeds(self):
        """Each variant's number of seeds, as text."""
        return {row["variant"]: row["n"] for row in self.rows("scores")}

    def lines(self, table):
        """Return a Markdown table's header and rows, as lists of cells."""
        lines = (self.tables / f"{table}.md").read_text().splitlines()
        return [line[2:-2].split(" | ") for line in lines if line.startswith("| ")]

    def lacking(self, text):
        """Return the tables that do not say this. That of `sodlab.results` has no notes."""
        files = [file for file in sorted(self.tables.iterdir()) if file.name != "runs.csv"]
        assert {file.suffix for file in files} == {".md", ".tex", ".csv"}
        return [file.name for file in files if text not in file.read_text().replace("\\", "")]


@pytest.fixture
def compare(sodlab, tmp_path, monkeypatch):
    """Compares `tmp_path`, without the figures, which take most of the time."""
    monkeypatch.setattr("sodlab.compare.command.drawings_of", lambda *_: [])

    def run(*options):
        outcome = sodlab("compare", ".", "--extremes", "0", *options)
        assert outcome.status == 0, outcome.err
        return Compared(outcome.err, tmp_path / "comparison/tables")

    return run
