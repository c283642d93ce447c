"""Tables as plain text, Markdown, LaTeX and CSV. Whatever users wrote stays text in each."""

import re
import unicodedata
from dataclasses import dataclass, field

import pandas as pd

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LATEX_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "²": r"$^2$",
    "×": r"$\times$",
    "–": "--",
    "†": r"$\dagger$",
    "≤": r"$\le$",
}


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int
    """How many columns, from the left, name the row and do not hold figures."""


@dataclass(frozen=True)
class Tables:
    title: str
    lead: list[str]
    tables: list[Table]
    notes: list[str] = field(default_factory=list)


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(document: Tables) -> str:
    lines = [document.title, *document.lead]
    for table in document.tables:
        header, *rows = _padded([table.header, *table.rows], table.n_labels)
        rule = ["-" * len(cell) for cell in header]
        lines += ["", table.caption, *("  ".join(row).rstrip() for row in [header, rule, *rows])]
    return "\n".join(map(one_line, [*lines, "", *document.notes])).rstrip() + "\n"


def as_markdown(document: Tables) -> str:
    blocks = [f"# {_markdown(document.title)}", *map(_markdown, document.lead)]
    for table in document.tables:
        cells = [list(map(_markdown, row)) for row in [table.header, *table.rows]]
        header, *rows = _padded(cells, table.n_labels)
        rule = [
            "-" * max(len(cell) - 1, 2) + ("-" if index < table.n_labels else ":")
            for index, cell in enumerate(header)
        ]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
        blocks += [f"**{_markdown(table.caption)}**", grid]
    blocks.append("\n".join(f"- {_markdown(note)}" for note in document.notes))
    return "\n\n".join(blocks).rstrip() + "\n"


def as_latex(document: Tables) -> str:
    r"""`table` environments to `\input`. They need no package."""
    blocks = []
    for table in document.tables:
        columns = "l" * table.n_labels + "r" * (len(table.header) - table.n_labels)
        header, *rows = (
            " & ".join(map(_latex, row)) + r" \\" for row in [table.header, *table.rows]
        )
        caption = _latex(f"{document.title}. {table.caption}.")
        notes = [*document.lead, *document.notes] if table is document.tables[-1] else []
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize",
            rf"\caption{{{caption}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            *(rf"\par\smallskip{{\raggedright {_latex(note)}\par}}" for note in notes),
            r"\end{table}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_defused)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        try:
            values = safe[name].unique()
        except TypeError:  # a list chosen as a parameter's value
            values = (safe := safe.astype({name: str}))[name].unique()
        if any(_defused(value) is not value for value in values):
            safe[name] = safe[name].map(_defused)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def from_csv_cell(value: object) -> object:
    """Undoes what `as_csv` did to a cell."""
    defused = isinstance(value, str) and value.startswith("'") and _FORMULA.match(value)
    return str(value)[1:] if defused else value


def file_name(text: str) -> str:
    """One harmless path component."""
    return re.sub(r"[^\w.+=,-]+", "_", text).strip("._-")[:100] or "unnamed"


def _defused(value: object) -> object:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def _padded(rows: list[list[str]], n_labels: int) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [(str.ljust if i < n_labels else str.rjust)(cell, widths[i]) for i, cell in enumerate(row)]
        for row in rows
    ]


def _markdown(text: str) -> str:
    # An underscore inside a word, and a bracket that opens no link, are already plain.
    special = r"[\\`*|~$#]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])"
    escaped = re.sub(special, r"\\\g<0>", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex(text: str) -> str:
    return "".join(map(_latex_character, one_line(text)))


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    accented = len(parts) == 2 and parts[0].isascii() and parts[1] in _LATEX_ACCENTS
    if character in "ßøØæÆœŒłŁ" or (accented and ord(character) < 0x180):
        return character
    # pdfLaTeX stops at a character that it has no glyph for.
    return f"{{[}}U+{ord(character):04X}{{]}}"
