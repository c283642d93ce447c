"""The numbers in all but the first lines of a text matrix, in one call.

Making a string of every cell takes most of the time of reading a file. But most files are nothing
but plain numbers below their first lines, and those lines alone settle the header and the notation.
With its delimiters turned into commas, the rest is a JSON array, whose strict grammar turns away
whatever needs a closer look.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from graphfmri.arrays import Array
from graphfmri.data.table.cells import Row, is_workbook, read_text, rows_in

_LINES_IN_THE_HEAD = 6
_FEWEST_LINES_IN_THE_TAIL = 20  # so that most rows are there, whatever the head holds
_CHARACTERS_OF_NUMBERS = b"0123456789.eE+-,\n"


class HeadAndTail(NamedTuple):
    """A file's first lines as cells, and the others as numbers."""

    head: list[Row]
    delimiter: str
    tail: Array
    """(n_further_rows, n_columns), as many columns as the head's last row has."""


def read_head_and_tail(path: Path) -> HeadAndTail | None:
    """Return the file in two parts, or None unless it ends in a large block of plain numbers.

    The block must begin within the head, and have a decimal point there.
    Accepted: lines like `0.25,-1e-3,7`. Refused: any `n/a`, `.5`, `+1`, empty cell or empty line.
    """
    if is_workbook(path):
        return None
    text, delimiter = read_text(path)
    *head_lines, rest = text.split("\n", _LINES_IN_THE_HEAD)
    if len(head_lines) < _LINES_IN_THE_HEAD or "." not in head_lines[-1]:
        return None
    block = _plain_numbers(f"{head_lines[-1]}\n{rest}", delimiter)
    if block is None or len(block) <= _FEWEST_LINES_IN_THE_TAIL:
        return None
    return HeadAndTail(rows_in(path, "\n".join(head_lines), delimiter), delimiter, tail=block[1:])


def _plain_numbers(text: str, delimiter: str) -> Array | None:
    """Return (n_lines, n_cells) the numbers, or None unless every line has as many plain ones."""
    if delimiter != "," and "," in text:
        return None
    lines = text.encode().rstrip(b"\n").replace(delimiter.encode(), b",")
    if lines.translate(None, _CHARACTERS_OF_NUMBERS):  # these are the other characters
        return None
    try:
        return np.array(orjson.loads(b"[[" + lines.replace(b"\n", b"],[") + b"]]"), dtype=float)
    except ValueError:  # no JSON, or rows of unequal length
        return None
