import html
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from sodlab.compare.command import compare
from sodlab.compare.figures.examples import GridRequest
from sodlab.compare.request import Request
from sodlab.compare.tables.latex import latex
from sodlab.compare.tables.sheets import Block, Sheet
from tests.compare.studies import rows_of, write_study

pytestmark = pytest.mark.slow

LABELS = (
    "<script>console.error(1)</script>",
    r"\undefined{x} 5% #1 & $a_b^c$ ~",
    "=1+1",
    "[a](b) **c** _d_ `e` |f",
    "*Ünï--U²-Net 显著",
)
SPELLED_OUT = {"two\nlines\x1b[31m": r"two\nlines\x1b[31m"}
SHOWN = {"none", *LABELS, *SPELLED_OUT.values()}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    study = tmp_path_factory.mktemp("formats") / "<b>study"
    policies = dict.fromkeys(["none", *LABELS, *SPELLED_OUT], 0)
    write_study(study, policies, [0, 1], {"ecssd": 12, "my_set&$x$": 12})
    # This brings marks, and notes that hold every label.
    write_study(study, {"none": 0}, [2], {"ecssd": 12, "my_set&$x$": 12}, updates=600)
    request = Request(
        baseline=LABELS[1],
        scores=["mae", "max_f", "f_star", "auc", "ap", "iou", "dice", "ber", "pwc", "mean_e"],
        pooling="images",
        deviations=True,
        examples=GridRequest(extremes=0),
    )
    compare([study], request)
    return study / "comparison"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def cells_of(page):
    return {html.unescape(cell) for cell in re.findall(r"<td[^>]*>(?:<a [^>]*>)?([^<]*)", page)}


def test_labels_stay_text_in_csv_markdown_and_html(out):
    variants = {row["variant"] for row in rows_of(out / "tables/scores.csv")}
    assert variants == SHOWN - {"=1+1"} | {"'=1+1"}
    rendered = (
        MarkdownIt("commonmark").enable("table").render((out / "tables/scores.md").read_text())
    )
    assert cells_of(rendered) >= SHOWN
    page = (out / "report.html").read_text()
    assert cells_of(page) >= SHOWN
    assert not re.search("<script|<b>", page)


def test_figures_are_well_formed_whatever_the_labels(out):
    figures = list(out.glob("figures/*.svg"))
    assert len(figures) == 6
    assert all(ElementTree.parse(file).getroot().tag.endswith("svg") for file in figures)


@pytest.mark.parametrize("options", ["onecolumn", "twocolumn"])
def test_the_latex_compiles_and_fits_the_page(out, tmp_path, options):
    tables = "".join(rf"\input{{{file.name}}}\clearpage" for file in out.glob("tables/*.tex"))
    figures = "".join(
        rf"\noindent\includegraphics[width=\linewidth]{{{file.name}}}\par"
        for file in out.glob("figures/*.pdf")
    )
    for file in [*out.glob("tables/*.tex"), *out.glob("figures/*.pdf")]:
        shutil.copy(file, tmp_path)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}"
        rf"\begin{{document}}{tables}{figures}\end{{document}}"
    )
    command = [program("pdflatex"), "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert not re.findall("Float too large.*|Missing character.*|Overfull.*", log)

    to_text = [program("pdftotext"), "-layout", tmp_path / "paper.pdf", "-"]
    text = subprocess.run(to_text, capture_output=True, text=True, check=True).stdout
    for printed in ("<script>console.error(1)</script>", r"\undefined{x} 5% #1 & $a", "[U+663E]"):
        assert printed in text
    assert "Means, continued" in text
    assert text.count("2 of 3 seeds") == text.count("Table ")


def test_any_character_gives_ascii_latex_that_compiles(tmp_path):
    characters = "".join(filter(str.isprintable, map(chr, range(0x2300))))
    rows = [[characters[at : at + 150]] for at in range(0, len(characters), 150)]
    text = latex(Sheet("all", "Üïǎőłß ą Ж α", "", ["variant"], [Block(rows)], 1))
    assert text.isascii()
    assert r"\"{U}\"{i}\v{a}\H{o}{\l}{\ss} {[}U+0105{]} {[}U+0416{]} {[}U+03B1{]}" in text
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}{text}\end{{document}}"
    )
    command = [program("pdflatex"), "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")


def open_in_chromium(page, profile):
    """Return the page's DOM once loaded, and what its console said. No name can be resolved."""
    command = [
        *(program("chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *("--enable-logging=stderr", "--dump-dom", page.as_uri()),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]


def test_the_page_opens_alone_without_a_console_message(out, tmp_path):
    page = tmp_path / "alone.html"
    shutil.copy(out / "report.html", page)
    dom, console = open_in_chromium(page, tmp_path / "profile")
    assert not console
    assert cells_of(dom) >= SHOWN
    assert dom.count('src="data:image/svg+xml;base64,') == 6
    assert set(re.findall(r' (?:src|href)="(#|\w+)', dom)) == {"#", "data"}

    # The check can fail: a picture from another file is refused, and the console says so.
    page.write_text(page.read_text().replace("<body>", '<body><img src="other.png">'))
    assert open_in_chromium(page, tmp_path / "profile")[1]
