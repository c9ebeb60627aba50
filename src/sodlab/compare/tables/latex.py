"""Tables for LaTeX. They need the packages booktabs and graphicx, and are pure ASCII."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from string import ascii_letters

from pylatexenc.latexencode import get_builtin_conversion_rules, unicode_to_latex

from sodlab.compare.tables.sheets import ABSENT, TICK, Heading, Name, Sheet, Value
from sodlab.compare.tables.splitting import PADDING, split_columns

# A float cannot break across pages, so a longer table continues in a second one.
_MOST_ROWS = 64
_ROWS_OF_A_HEADER = 4

# Where pylatexenc's choice, or lack of one, would not print the character in the standard fonts.
_OVERRIDES = {
    # In braces, these neither start a row's optional argument nor form a ligature.
    **{char: f"{{{char}}}" for char in "[]*"},
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "|": r"\textbar{}",
    "×": r"$\times$",
    "′": "$'$",
    "″": "$''$",
    "²": r"\textsuperscript{2}",
    "³": r"\textsuperscript{3}",
    "†": r"$\dagger$",
    "Δ": r"$\Delta$",
    "–": r"\textendash{}",
    TICK: r"{\ifdefined\checkmark\checkmark\else$\surd$\fi}",
}
_MATHS = {
    "α": r"\alpha",
    "β": r"\beta",
    "ξ": r"\xi",
    "ω": r"\omega",
    "max": r"\max",
    "↑": r"\uparrow",
    "↓": r"\downarrow",
}
# Much of pylatexenc's table needs further packages or fonts, so only these parts are used.
_STANDARD_SYMBOLS = "±ßøł"
_ACCENTS = get_builtin_conversion_rules("unicode-xml")[0].rule
_STANDARD_ACCENTS = {*range(0x300, 0x30D), 0x327} & _ACCENTS.keys()


def latex(sheet: Sheet) -> str:
    """Return a table as floats. One that is too wide or long is split, and at last shrunk."""
    floats: list[list[list[str]]] = [[]]
    for part in split_columns(sheet):
        for tabular in _tabulars(part):
            if floats[-1] and sum(map(_height, [*floats[-1], tabular])) > _MOST_ROWS:
                floats.append([])
            floats[-1].append(tabular)

    notes = [_escape(str(note)) for note in sheet.notes]
    # The notes are set first, so that the table can leave room for them: up to half a page.
    room = r".8\textheight"
    setting_notes = []
    if notes:
        setting_notes = [r"\setbox8=\vbox{\scriptsize\raggedright\noindent", *notes, r"\par}"]
        room = r"\dimexpr.8\textheight-\ifdim\ht8>.5\textheight.5\textheight\else\ht8\fi\relax"
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for place, tabulars in enumerate(floats):
        caption = f"{sheet.title}, continued." if place else f"{sheet.title}. {sheet.caption}"
        body = "\n\\\\ \\noalign{\\medskip}\n".join(map("\n".join, tabulars))
        if len(tabulars) > 1:
            body = f"\\begin{{tabular}}{{@{{}}l@{{}}}}\n{body}\n\\end{{tabular}}"
        lines += [
            r"\begin{table*}[tp]",
            r"\centering",
            rf"\caption{{{_escape(caption)}}}",
            *([] if place else [rf"\label{{tab:{sheet.name}}}"]),
            r"\smallskip\footnotesize"
            + rf"\setlength{{\tabcolsep}}{{{PADDING}pt}}" * bool(sheet.groups),
            *setting_notes,
            rf"\resizebox*{{!}}{{\ifdim\totalheight>{room}{room}\else\totalheight\fi}}{{%",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            body + "}}",
            *([r"\par\smallskip\box8"] if notes else []),
            r"\end{table*}",
        ]
    return "\n".join([*lines, ""])


def _height(tabular: Sequence[str]) -> int:
    return sum(line.endswith(r"\\") for line in tabular) + 1


def _tabulars(sheet: Sheet) -> Iterator[list[str]]:
    """Yield the lines of each of as many tabulars as the rows need."""
    most, bodies = _MOST_ROWS - _ROWS_OF_A_HEADER, [list[str]()]
    for block in sheet.blocks:
        title = rf"\multicolumn{{{len(sheet.header)}}}{{l}}{{\textit{{{_escape(block.title)}}}}} \\"
        step = math.ceil(len(block.rows) / math.ceil(len(block.rows) / most))
        for start in range(0, len(block.rows), step):
            rows = [_row(row, sheet.labels) for row in block.rows[start : start + step]]
            if len(bodies[-1]) > 2 and len(bodies[-1]) + len(rows) > most:
                bodies.append([])
            bodies[-1] += [r"\midrule", *[title] * bool(block.title), *rows]
    header = [*_groups(sheet.groups), _row(sheet.header, len(sheet.header))]
    for body in bodies:
        opening = rf"\begin{{tabular}}{{{sheet.alignment}}}"
        yield [opening, r"\toprule", *header, *body, r"\bottomrule", r"\end{tabular}"]


def _groups(titles: Sequence[str]) -> list[str]:
    cells, rules, first = [], [], 1
    for title, columns in groupby(titles):
        count = len(list(columns))
        cells.append(rf"\multicolumn{{{count}}}{{c}}{{{_escape(title)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{first + count - 1}}}"] * bool(title)
        first += count
    return [" & ".join(cells) + r" \\", "".join(rules)] if rules else []


def _row(row: Sequence[str], labels: int) -> str:
    return " & ".join([*map(_words, row[:labels]), *map(_number, row[labels:])]) + r" \\"


def _words(cell: str) -> str:
    if isinstance(cell, Heading):
        letter, lower, upper, _ = cell.symbol
        indices = (f"_{_maths(lower)}" * bool(lower), f"^{{{_maths(upper)}}}" * bool(upper))
        return f"${_maths(letter)}{''.join(indices)}{_maths(cell.arrow)}$"
    return _escape(cell) + (_superscript(cell.mark) if isinstance(cell, Name) else "")


def _maths(text: str) -> str:
    word = text.replace("-", r"\mbox{-}")  # which would be a minus
    return _MATHS.get(text) or (rf"\mathrm{{{word}}}" if len(text) > 1 else text)


def _superscript(mark: str) -> str:
    return mark and rf"\textsuperscript{{{_escape(mark)}}}"


def _number(cell: str) -> str:
    if cell == ABSENT:
        return "--"
    value, sign, spread = _escape(cell).partition(_escape(" ± "))
    text = re.sub(r"(?<!\w)-(?=[\d.])", "$-$", value)
    if isinstance(cell, Value) and cell.place:
        text = rf"\textbf{{{text}}}" if cell.place == 1 else rf"\underline{{{text}}}"
    if sign:
        text = rf"{text}\,{{\scriptsize$\pm$\,{spread}}}"
    # Without a width of its own, a mark keeps the digits of a column in line.
    return text + (rf"\rlap{{$^{cell.mark}$}}" if isinstance(cell, Value) and cell.mark else "")


def _escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)


@cache
def _character(char: str) -> str:
    """Return what prints a character, or its code point if LaTeX's standard fonts lack it."""
    if char in _OVERRIDES or char.isascii() or char in _STANDARD_SYMBOLS:
        return _OVERRIDES.get(char) or unicode_to_latex(char, unknown_char_warning=False)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter in ascii_letters and len(marks) == 1 and ord(marks[0]) in _STANDARD_ACCENTS:
        return f"{_ACCENTS[ord(marks[0])]}{{{letter}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"
