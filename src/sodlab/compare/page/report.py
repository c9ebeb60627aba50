"""Everything that a comparison produces, and the folder that receives it."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from sodlab.atomic import encoded
from sodlab.compare.figures.curves import draw_f_curves, draw_pr_curves, draw_training
from sodlab.compare.figures.intervals import draw_forest, draw_gains
from sodlab.compare.figures.style import Drawing, Picture
from sodlab.compare.page.folder import FIGURE_FORMATS, write_folder
from sodlab.compare.statistics.analysis import Analysis
from sodlab.compare.tables.latex import latex
from sodlab.compare.tables.records import Record
from sodlab.compare.tables.sheets import Best, Sheet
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
        pictures: The figures.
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
        jinja.tests["best"] = lambda cell: isinstance(cell, Best)
        jinja.filters["base64"] = lambda content: b64encode(content).decode()
        template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
        return jinja.from_string(template).render(report=self)


def drawings_of(analysis: Analysis) -> Iterator[Drawing]:
    """Yield each figure that the stored results allow. Call it within `paper_style`."""
    drawings = [
        draw_forest(analysis),
        draw_pr_curves(analysis),
        draw_f_curves(analysis),
        draw_training(analysis),
        draw_gains(analysis, "size"),
        draw_gains(analysis, "position"),
    ]
    return filter(None, drawings)
