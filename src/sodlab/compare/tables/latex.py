"""Tables for LaTeX. They need the packages booktabs and graphicx, and are pure ASCII."""

import re
import unicodedata
from collections.abc import Sequence

from sodlab.compare.tables.sheets import ABSENT, Best, Sheet

# A float cannot break across pages, so a longer table continues in a second one.
_MOST_ROWS = 64

_SYMBOLS = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    # In braces, these neither start a row's optional argument nor form a ligature.
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "′": "$'$",
    "″": "$''$",
    "²": r"\textsuperscript{2}",
    "³": r"\textsuperscript{3}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True)
)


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
    if notes:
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
            *(
                [r"\setbox8=\vbox{\scriptsize\raggedright\noindent", *notes, r"\par}"]
                if notes
                else []
            ),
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
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"
