"""Tables for LaTeX. They need the packages booktabs and graphicx, and are pure ASCII."""

import re
import unicodedata
from collections.abc import Sequence
from string import ascii_letters

from pylatexenc.latexencode import get_builtin_conversion_rules, unicode_to_latex

from sodlab.compare.tables.sheets import ABSENT, Best, Sheet

# A float cannot break across pages, so a longer table continues in a second one.
_MOST_ROWS = 64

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
}
# Much of pylatexenc's table needs further packages or fonts, so only these parts are used.
_STANDARD_SYMBOLS = "±ßøł"
_ACCENTS = get_builtin_conversion_rules("unicode-xml")[0].rule
_STANDARD_ACCENTS = {*range(0x300, 0x30D), 0x327} & _ACCENTS.keys()


def latex(sheet: Sheet) -> str:
    """Return a table as floats that shrink, if they must, to fit the page."""
    floats: list[list[str]] = [[]]
    for block in sheet.blocks:
        if len(floats[-1]) > 2 and len(floats[-1]) + len(block) > _MOST_ROWS:
            floats.append([])
        floats[-1] += [r"\midrule", *(_row(row, sheet.labels) for row in block)]

    notes = [_escape(str(note)) for note in sheet.notes]
    # The notes are set first, so that the table can leave room for them: up to half a page.
    room = r".8\textheight"
    setting_notes = []
    if notes:
        setting_notes = [r"\setbox8=\vbox{\scriptsize\raggedright\noindent", *notes, r"\par}"]
        room = r"\dimexpr.8\textheight-\ifdim\ht8>.5\textheight.5\textheight\else\ht8\fi\relax"
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for part, rows in enumerate(floats):
        caption = f"{sheet.title}, continued." if part else f"{sheet.title}. {sheet.caption}"
        lines += [
            r"\begin{table*}[tp]",
            r"\centering",
            rf"\caption{{{_escape(caption)}}}",
            *([] if part else [rf"\label{{tab:{sheet.name}}}"]),
            r"\smallskip\footnotesize",
            *setting_notes,
            rf"\resizebox*{{!}}{{\ifdim\totalheight>{room}{room}\else\totalheight\fi}}{{%",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{('l' * sheet.flush_left).ljust(len(sheet.header), 'r')}}}",
            r"\toprule",
            _row(sheet.header, len(sheet.header)),
            *rows,
            r"\bottomrule",
            r"\end{tabular}}}",
            *([r"\par\smallskip\box8"] if notes else []),
            r"\end{table*}",
        ]
    return "\n".join([*lines, ""])


def _row(row: Sequence[str], labels: int) -> str:
    return " & ".join([*map(_escape, row[:labels]), *map(_number, row[labels:])]) + r" \\"


def _number(cell: str) -> str:
    if cell == ABSENT:
        return "--"
    value, sign, spread = cell.replace("-", "$-$").partition(" ± ")
    text = rf"\textbf{{{value}}}" if isinstance(cell, Best) else value
    return rf"{text}\,{{\scriptsize$\pm$\,{spread}}}" if sign else text


def _escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)


def _character(char: str) -> str:
    """Return what prints a character, or its code point if LaTeX's standard fonts lack it."""
    if char in _OVERRIDES or char.isascii() or char in _STANDARD_SYMBOLS:
        return _OVERRIDES.get(char) or unicode_to_latex(char, unknown_char_warning=False)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter in ascii_letters and len(marks) == 1 and ord(marks[0]) in _STANDARD_ACCENTS:
        return f"{_ACCENTS[ord(marks[0])]}{{{letter}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"
