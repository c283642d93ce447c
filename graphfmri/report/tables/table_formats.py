"""Tables as plain text, Markdown and LaTeX. Whatever users wrote stays text in each."""

import re
import textwrap
import unicodedata
from dataclasses import dataclass, field

TERMINAL_WIDTH = 100
_LONGEST_FILE_NAME = 100  # leaves room for an ending, within the 255 bytes of most file systems
_MARKDOWN_SPECIAL = re.compile(
    r"""
    [\\`*|~$\#]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, unless it is inside a word, as in mean_fd
    | \](?=[(\[:])                # a bracket that would make a link; [0.1, 0.2] makes none
    """,
    re.VERBOSE,
)
_LATEX_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
"""Those that pdfLaTeX sets with no package: the marks of à, á, â, ã, ä, å, č and ç."""
_LATEX_LETTERS = "ßøØæÆœŒłŁ"
_END_OF_LATIN_EXTENDED_A = 0x180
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
    """One table, whose cells are already text."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int
    """How many columns, from the left, name the row and do not hold figures."""


@dataclass(frozen=True)
class Tables:
    """A document of tables. Each format opens with the title, the finding and the lead."""

    title: str
    lead: list[str]
    """The sentences above the tables."""
    tables: list[Table]
    notes: list[str] = field(default_factory=list)
    """The sentences below them."""
    appendix: list[Table] = field(default_factory=list)
    """Tables for finding one's way in the files, which LaTeX leaves out as no paper needs them."""
    finding: list[str] = field(default_factory=list)
    """The result, as a short paragraph for each question."""


def one_line(text: str) -> str:
    """Return the text with a space for each line break or other control character."""
    return "".join(character if character.isprintable() else " " for character in text)


def file_name(text: str) -> str:
    """Return the text as one harmless path component: `../a b` gives `a_b`."""
    name = re.sub(r"[^\w.+=,-]+", "_", text).strip("._-")
    return name[:_LONGEST_FILE_NAME] or "unnamed"


def as_text(document: Tables) -> str:
    """Return the document as plain text, with each paragraph on one line."""
    lines = [document.title, *document.finding, *document.lead]
    for table in document.tables:
        lines += ["", table.caption, *_text_grid(table)]
    lines += ["", *document.notes]
    for table in document.appendix:
        lines += ["", table.caption, *_text_grid(table)]
    return "\n".join(one_line(line) for line in lines).rstrip() + "\n"


def as_wrapped_text(document: Tables) -> str:
    """Return a short document for a terminal, with its lead and notes listed below the tables."""
    blocks = [[one_line(document.title)]]
    blocks += [_wrapped(paragraph) for paragraph in document.finding]
    for table in document.tables:
        blocks.append([*_wrapped(table.caption), *map(one_line, _text_grid(table))])
    notes = [*document.lead, *document.notes]
    blocks.append([line for note in notes for line in _wrapped(note, bullet="- ")])
    return "\n\n".join("\n".join(lines) for lines in blocks).rstrip() + "\n"


def _wrapped(paragraph: str, bullet: str = "") -> list[str]:
    return textwrap.wrap(
        one_line(paragraph),
        TERMINAL_WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def text_width(table: Table) -> int:
    """Return the number of characters in the table's longest line of plain text."""
    return max(len(line) for line in _text_grid(table))


def _text_grid(table: Table) -> list[str]:
    header, *rows = _padded([table.header, *table.rows], table.n_labels)
    rule = ["-" * len(cell) for cell in header]
    return ["  ".join(row).rstrip() for row in [header, rule, *rows]]


def _padded(rows: list[list[str]], n_labels: int) -> list[list[str]]:
    """Return the cells padded to their column's width: labels flush left, figures flush right."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]

    def pad(cell: str, column: int) -> str:
        return cell.ljust(widths[column]) if column < n_labels else cell.rjust(widths[column])

    return [[pad(cell, column) for column, cell in enumerate(row)] for row in rows]


def as_markdown(document: Tables) -> str:
    """Return `table.md`."""
    paragraphs = [f"# {_markdown(document.title)}"]
    paragraphs += [_markdown(sentence) for sentence in [*document.finding, *document.lead]]
    for table in document.tables:
        paragraphs += [f"**{_markdown(table.caption)}**", _markdown_grid(table)]
    paragraphs.append("\n".join(f"- {_markdown(note)}" for note in document.notes))
    for table in document.appendix:
        paragraphs += [f"**{_markdown(table.caption)}**", _markdown_grid(table)]
    return "\n\n".join(paragraphs).rstrip() + "\n"


def _markdown_grid(table: Table) -> str:
    cells = [[_markdown(cell) for cell in row] for row in [table.header, *table.rows]]
    header, *rows = _padded(cells, table.n_labels)
    rule = []
    for column, cell in enumerate(header):
        ending = "-" if column < table.n_labels else ":"  # a colon aligns to the right
        rule.append(ending.rjust(max(len(cell), 3), "-"))
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _markdown(text: str) -> str:
    """Return the text escaped, so that it is neither markup nor HTML."""
    escaped = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_latex(document: Tables) -> str:
    r"""Return `table.tex`: `table` environments to `\input`, which need no package.

    The lead and the notes go under the last table. The finding is left to the paper's text.
    """
    environments = []
    for table in document.tables:
        notes = [*document.lead, *document.notes] if table is document.tables[-1] else []
        environments.append(_latex_table(table, document.title, notes))
    return "\n\n".join(environments) + "\n"


def _latex_table(table: Table, title: str, notes: list[str]) -> str:
    alignments = "l" * table.n_labels + "r" * (len(table.header) - table.n_labels)
    caption = _latex(f"{title}. {table.caption}.")
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\hline",
        _latex_row(table.header),
        r"\hline",
        *(_latex_row(row) for row in table.rows),
        r"\hline",
        r"\end{tabular}",
        *(rf"\par\smallskip{{\raggedright {_latex(note)}\par}}" for note in notes),
        r"\end{table}",
    ]
    return "\n".join(lines)


def _latex_row(cells: list[str]) -> str:
    return " & ".join(_latex(cell) for cell in cells) + r" \\"


def _latex(text: str) -> str:
    return "".join(_latex_character(character) for character in one_line(text))


def _latex_character(character: str) -> str:
    """Return what prints the character: `é` stays, and `脑` becomes `[U+8111]`."""
    if character in _LATEX:
        return _LATEX[character]
    if character.isascii() or character in _LATEX_LETTERS:
        return character
    parts = unicodedata.normalize("NFD", character)  # a letter, and then its accents
    is_accented = len(parts) == 2 and parts[0].isascii() and parts[1] in _LATEX_ACCENTS
    if is_accented and ord(character) < _END_OF_LATIN_EXTENDED_A:
        return character
    # pdfLaTeX stops at a character that it has no glyph for.
    return f"{{[}}U+{ord(character):04X}{{]}}"
