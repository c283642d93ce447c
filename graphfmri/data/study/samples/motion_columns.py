"""Which columns hold head motion. `where`, pools and the nuisance share this rule."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.study.samples.missing import refuse_likely_codes
from graphfmri.data.study.study import Sample, table_of
from graphfmri.data.table.columns import (
    column_key,
    is_missing,
    is_number,
    optional_column,
    require_no_doubt,
)
from graphfmri.errors import InputError

MEAN_FD = "mean_fd"

# The patterns are matched with a name's letters alone, so `Mean FD (mm)` is `meanfdmm`.
_SCAN = r"(func|rest|rs|fmri|rsfmri|bold)?"
_MEAN = r"(mean|avg|average)"
_DISPLACEMENT = r"(fd|framewisedisplacement|(head)?motion|(movement)?rel(ative)?rms)"
_METHOD = r"(power|jenk(inson)?)?"
_ENDING = r"(mm)?[xy]?"  # a merge in R or pandas adds the letter
_SURE_NAME = re.compile(
    rf"{_SCAN}({_MEAN}{_DISPLACEMENT}|{_DISPLACEMENT}{_METHOD}{_MEAN}){_METHOD}{_ENDING}"
)
_POSSIBLE_NAME = re.compile(rf"{_SCAN}(m?fd|framewisedisplacement|headmotion){_METHOD}{_ENDING}")
_LARGEST_USUAL_MM = 1
"""Under a possible name, most values must be below this to count as motion."""


def motion_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns of mean framewise displacement: `mean_fd` first, and short names last.

    Accepted: `meanFD`, `Mean FD (mm)`, `fd_mean.x`, ABIDE's `func_mean_fd`, and `FD` of 0.1 or so.
    Refused: `max_fd`, `func_perc_fd`, and `FD` of 2.4, which may be a fractal dimension.
    """
    letters = {str(name): re.sub(r"[\W_]", "", column_key(name)) for name in table.columns}
    sure = [name for name in letters if _SURE_NAME.fullmatch(letters[name])]
    possible = [name for name in letters if _POSSIBLE_NAME.fullmatch(letters[name])]
    return [
        *sorted(sure, key=lambda name: column_key(name) != MEAN_FD),
        *(name for name in possible if _look_like_displacements(table[name])),
    ]


def names_motion(table: pd.DataFrame, name: str) -> bool:
    """Return whether this is a column of motion, or `mean_fd`, which the files may yet give."""
    return column_key(name) == MEAN_FD or optional_column(table, name) in motion_columns(table)


def displacements(
    samples: Sequence[Sample], codes: Sequence[str] | None, preferred: str | None = None
) -> Array:
    """Return (n_samples,) millimetres or NaN: from a sample's first such column, or else its files.

    The members of a pool may each have another column. `codes` are those of `dataset.missing`.
    """
    table = table_of(samples)
    is_used = [sample.left_out is None for sample in samples]
    stated = np.full(len(samples), np.nan)
    for name in sorted(motion_columns(table), key=lambda name: name != preferred):
        _require_displacements(table[name][is_used], codes)
        stated = np.where(np.isnan(stated), _numbers(table[name]), stated)
    from_files = np.array([sample.mean_fd for sample in samples], float)
    return np.where(np.isnan(stated), from_files, stated)


def _numbers(cells: pd.Series) -> Array:
    """Return (n_cells,) each cell's number, or NaN for anything else."""
    return np.array([float(cell) if is_number(str(cell)) else np.nan for cell in cells])


def _look_like_displacements(cells: pd.Series) -> bool:
    """Return whether most of the filled cells are fractions of a millimetre."""
    numbers = _numbers(cells)
    n_filled = sum(not is_missing(cell) for cell in cells)
    is_usual = (numbers > 0) & (numbers < _LARGEST_USUAL_MM)
    return bool(2 * is_usual.sum() > n_filled)


def _require_displacements(cells: pd.Series, codes: Sequence[str] | None) -> None:
    """Refuse a stray word, which would hide someone's motion, or a code like 999."""
    require_no_doubt(cells)
    text = [cell for cell in cells if not (is_missing(cell) or is_number(cell))]
    if text:
        raise InputError(
            f"`{cells.name}` is head motion, but holds '{text[0]}'. Write plain millimetres, or "
            "list that under `dataset.missing`."
        )
    refuse_likely_codes(cells, str(cells.name), codes)
