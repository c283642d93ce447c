"""Columns of text: finding them, comparing their values, reading them as numbers or labels."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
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
"""Likewise, with any number of decimals."""

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_ID_PREFIX = re.compile(r"^(sub(j|ject)?|ses|run)(-|_?(?=\d))")
_WHOLE_NUMBER = re.compile(r"\d+(\.0*)?|\d(\.\d+)?e\+\d\d")  # R writes 100000 as 1e+05


class Doubtful(str):
    """A cell that could mean two things. It stops a run only if its column is used."""

    doubt: str

    @classmethod
    def because(cls, text: str | None, doubt: str) -> "Doubtful":
        cell = cls(text or "")
        cell.doubt = doubt
        return cell


def text_table(columns: Any) -> pd.DataFrame:
    """A table of Python strings and None, from columns or records."""
    table = pd.DataFrame(columns, dtype=object)
    return table.where(table.notna(), None)


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One under another. Columns that differ only in spelling are one."""
    names: dict[str, str] = {}
    spelt = [
        t.rename(columns=lambda name: names.setdefault(column_key(name), name)) for t in tables
    ]
    return tables[0] if len(tables) == 1 else text_table(pd.concat(spelt))


def optional_column(table: pd.DataFrame, *names: str) -> str | None:
    """The table's spelling of the first of these names that it has."""
    for name in names:
        if name in table.columns:
            return name
        for column in table.columns:
            if column_key(column) == column_key(name):
                return str(column)
    return None


def find_column(table: pd.DataFrame, name: str, what: str) -> str:
    """The table's spelling of `name`. `what` says who asks for it, such as `dataset.target`."""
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


def column_key(name: str) -> str:
    return "_".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def label_key(value: object) -> str:
    """One spelling for labels that differ in case, outer spaces or as 1 and 1.0."""
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    if re.fullmatch(r"\d+(\.0*)?", text):  # exact, however long
        return text.partition(".")[0].lstrip("0") or "0"
    return repr(float(text) + 0.0).removesuffix(".0") if _NUMBER.fullmatch(text) else text


def id_key(value: object) -> str:
    """One spelling for `sub-007`, `007`, `7` and `7.0`. Unlike numbers, 1.1 and 1.10 differ."""
    text = _ID_PREFIX.sub("", unicodedata.normalize("NFKC", str(value)).strip().casefold())
    return label_key(text) if _WHOLE_NUMBER.fullmatch(text) else text


def is_missing(value: object) -> bool:
    if isinstance(value, Doubtful):
        return False
    if value is None:
        return True
    text = str(value).strip().casefold()
    if text.startswith("-9") and is_number(text):
        return float(text) == MISSING_CODE
    return text in MISSING


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and math.isfinite(float(text))


def matches(values: pd.Series, wanted: Sequence[str | None], ids: bool = False) -> Array:
    """Which values are among the wanted ones, however either side spells them. None is missing."""

    def key(value: object) -> str:
        return id_key(value if ids else label_key(value))

    keys = {key(value) for value in wanted if value is not None}
    absent = None in wanted
    found = [
        absent if pd.isna(value) else key(value) in keys or (absent and is_missing(value))
        for value in values
    ]
    return np.array(found, dtype=bool)


def as_numbers(values: Iterable[object]) -> Array | None:
    """Floats with NaN for missing values, or None if any other value is not a number."""
    texts = [None if is_missing(value) else str(value).strip() for value in values]
    if not all(text is None or is_number(text) for text in texts):
        return None
    return np.array([np.nan if text is None else float(text) for text in texts])


def as_labels(
    values: Iterable[object], key_of: Callable[[object], str] = label_key
) -> tuple[Array, list[str]]:
    """Each value's index into the sorted names, or -1. A name is the first spelling met."""
    values = list(values)
    keys = [None if is_missing(value) else key_of(value) for value in values]
    names: dict[str, str] = {}
    for key, value in zip(keys, values, strict=True):
        if key is not None:
            names.setdefault(key, str(value).strip())
    ordered = sorted(names, key=float if all(map(is_number, names)) else natural_key)
    codes: dict[str | None, int] = {key: code for code, key in enumerate(ordered)}
    return np.array([codes.get(key, -1) for key in keys], int), [names[key] for key in ordered]


def natural_key(text: str) -> list[Any]:
    """Sorts `run2` before `run10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]
