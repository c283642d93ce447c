"""Columns of text: finding them, comparing their values, reading them as numbers or labels.

Tables keep every cell as it was written. Cells are compared by a key, which is the one spelling of
all that mean the same: `column_key` for headings, `label_key` for values and `id_key` for people.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError, suggest

BLANKS = frozenset({"", "n/a", "#n/a"})
"""Missing wherever they stand."""
SPREADSHEET_ERRORS = frozenset({"#n/a", "#null!", "#value!", "#div/0!", "#num!", "#ref!", "#name?"})
MISSING = BLANKS | SPREADSHEET_ERRORS | {"na", "nan", "<na>", "."}
"""Missing, except as a person's id."""
MISSING_CODE = -9999
"""The number that stands for a missing value, as in ABIDE, with any number of decimals."""
NAMES_REMEMBERED = 65_536
"""How many answers about headings are kept. A study's files all repeat the same ones."""

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_ID_PREFIX = re.compile(r"^(sub(j|ject)?|ses|run)(-|_?(?=\d))")
_WHOLE_NUMBER = re.compile(r"\d+(\.0*)?|\d(\.\d+)?e\+\d\d")  # R writes 100000 as 1e+05


class Doubtful(str):
    """A cell that could mean two things. It stops a run only if its column is used."""

    doubt: str
    """The whole message for the user: the place, what it could mean, and the remedy."""

    @classmethod
    def because(cls, text: str | None, doubt: str) -> "Doubtful":
        """Return a cell with this text, which gives the message `doubt` if it is used."""
        cell = cls(text or "")
        cell.doubt = doubt
        return cell


def text_table(columns: Any) -> pd.DataFrame:
    """Return a table of Python strings, with None for missing cells, from columns or records."""
    table = pd.DataFrame(columns, dtype=object)
    return table.where(table.notna(), None)


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the tables one under another. Headings that differ only in spelling are one column."""
    if len(tables) == 1:
        return tables[0]
    heading_by_key: dict[str, str] = {}

    def first_spelling(heading: str) -> str:
        return heading_by_key.setdefault(column_key(heading), heading)

    return text_table(pd.concat([table.rename(columns=first_spelling) for table in tables]))


def optional_column(table: pd.DataFrame, *names: str) -> str | None:
    """Return the table's spelling of the first of these names that it has, or None."""
    for name in names:
        if name in table.columns:
            return name
        for column in table.columns:
            if column_key(column) == column_key(name):
                return str(column)
    return None


def find_column(table: pd.DataFrame, name: str, what: str) -> str:
    """Return the table's spelling of `name`, or refuse a column that is absent or `Doubtful`.

    `what` says who asks for it, such as `dataset.target`.
    """
    column = optional_column(table, name)
    if column is None:
        raise InputError(f"{what}: there is no column '{name}'. {suggest(name, table.columns)}")
    require_no_doubt(table[column].to_numpy())
    return column


def require_no_doubt(cells: Iterable[object]) -> None:
    """Refuse the first cell that could mean two things. Call it on cells that are used."""
    for cell in cells:
        if isinstance(cell, Doubtful):
            raise InputError(cell.doubt)


@lru_cache(maxsize=NAMES_REMEMBERED)
def column_key(name: str) -> str:
    """Return one spelling for headings that differ in case or spacing: `Mean FD` is `mean_fd`."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def label_key(value: object) -> str:
    """Return one spelling for labels that differ in case, in outer spaces, or as 1 and 1.0."""
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    if re.fullmatch(r"\d+(\.0*)?", text):  # as text, since a float would round a long id
        return text.partition(".")[0].lstrip("0") or "0"
    if _NUMBER.fullmatch(text):
        return repr(float(text) + 0.0).removesuffix(".0")  # adding 0 turns -0 into 0
    return text


def id_key(value: object) -> str:
    """Return one spelling for `sub-007`, `007`, `7` and `7.0`. As ids, 1.1 and 1.10 differ."""
    text = _ID_PREFIX.sub("", unicodedata.normalize("NFKC", str(value)).strip().casefold())
    return label_key(text) if _WHOLE_NUMBER.fullmatch(text) else text


def is_missing(value: object) -> bool:
    """Return whether a cell stands for no value.

    Accepted: None, `n/a`, `NaN`, `#DIV/0!`, `-9999.0`. Refused: `none`, `-99`, a `Doubtful` cell.
    """
    if isinstance(value, Doubtful):
        return False
    if value is None:
        return True
    text = str(value).strip().casefold()
    if text.startswith("-9") and is_number(text):
        return float(text) == MISSING_CODE
    return text in MISSING


def is_number(text: str) -> bool:
    """Return whether the text is a plain finite number: `-.5` and `1e3`, but not `1,5` or `inf`."""
    return bool(_NUMBER.fullmatch(text)) and math.isfinite(float(text))


def matches(values: pd.Series, wanted: Sequence[str | None], ids: bool = False) -> Array:
    """Return (n_rows,) whether each value is a wanted one, however either side spells it.

    None among `wanted` asks for the missing values. With `ids`, 1.1 and 1.10 differ.
    """

    def key(value: object) -> str:
        return id_key(value if ids else label_key(value))

    wanted_keys = {key(value) for value in wanted if value is not None}
    wants_missing = None in wanted

    def is_wanted(value: Any) -> bool:
        if pd.isna(value):
            return wants_missing
        return key(value) in wanted_keys or (wants_missing and is_missing(value))

    return np.array([is_wanted(value) for value in values], dtype=bool)


def as_numbers(values: Iterable[object]) -> Array | None:
    """Return (n_rows,) floats with NaN for missing values, or None if another is no number."""
    texts = [None if is_missing(value) else str(value).strip() for value in values]
    if not all(text is None or is_number(text) for text in texts):
        return None
    return np.array([np.nan if text is None else float(text) for text in texts])


def as_labels(
    values: Iterable[object], key_of: Callable[[object], str] = label_key
) -> tuple[Array, list[str]]:
    """Return (n_rows,) each value's position among the sorted labels, and those labels.

    A missing value gets -1. Values with the same key are one label, in the first spelling met.
    """
    values = list(values)
    keys = [None if is_missing(value) else key_of(value) for value in values]
    label_by_key: dict[str, str] = {}
    for key, value in zip(keys, values, strict=True):
        if key is not None:
            label_by_key.setdefault(key, str(value).strip())
    are_numbers = all(map(is_number, label_by_key))
    sorted_keys = sorted(label_by_key, key=float if are_numbers else natural_key)
    code_by_key: dict[str | None, int] = {key: code for code, key in enumerate(sorted_keys)}
    codes = np.array([code_by_key.get(key, -1) for key in keys], int)
    return codes, [label_by_key[key] for key in sorted_keys]


def natural_key(text: str) -> list[Any]:
    """Return a key that sorts `run2` before `run10`."""
    parts = re.split(r"(\d+)", text)  # text and digits in turn
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]
