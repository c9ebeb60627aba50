"""A comparison's report: its page, and the files of its tables and figures."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from sodlab.atomic import encoded
from sodlab.compare.figures.style import Picture
from sodlab.compare.page.folder import FIGURE_FORMATS, write_folder
from sodlab.compare.tables.latex import latex
from sodlab.compare.tables.records import Record
from sodlab.compare.tables.sheets import Heading, Name, Sheet
from sodlab.compare.tables.text import markdown
from sodlab.runs.tables import table_text


@dataclass(frozen=True)
class Report:
    """A comparison's output.

    Attributes:
        title: What was compared.
        warnings: The text of every caveat, and what the report lacks.
        sheets: The tables for people.
        records: The rows for programs, by table.
        pictures: The figures, rendered.
    """

    title: str
    warnings: Sequence[str]
    sheets: Sequence[Sheet]
    records: dict[str, list[Record]]
    pictures: Sequence[Picture]

    def write(self, folder: Path) -> None:
        """Save it all, in place of an earlier comparison."""
        contents = {}
        for sheet in self.sheets:
            contents[f"tables/{sheet.name}.md"] = encoded(markdown(sheet))
            if sheet.name != "runs":  # no paper prints folders
                contents[f"tables/{sheet.name}.tex"] = encoded(latex(sheet))
        for name, rows in self.records.items():
            text = table_text(list(rows[0]), map(dict.values, rows))
            contents[f"tables/{name}.csv"] = encoded(text)
        for picture in self.pictures:
            for extension in FIGURE_FORMATS:
                contents[f"figures/{picture.name}.{extension}"] = picture.files[extension]
        write_folder(folder, encoded(self._page()), contents)

    def _page(self) -> str:
        jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        jinja.tests["heading"] = lambda cell: isinstance(cell, Heading)
        jinja.filters["spans"] = lambda titles: [(k, len(list(own))) for k, own in groupby(titles)]
        jinja.filters["base64"] = lambda content: b64encode(content).decode()
        template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
        return jinja.from_string(template).render(report=self, anchors=self._anchors())

    def _anchors(self) -> dict[str, int]:
        """Return, by label, the first of its rows in the table of runs."""
        rows = [row for sheet in self.sheets if sheet.name == "runs" for row in sheet.rows]
        names = [(at, row[0]) for at, row in enumerate(rows, 1)]
        return {name.labels[0]: at for at, name in reversed(names) if isinstance(name, Name)}
