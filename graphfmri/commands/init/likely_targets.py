"""Which columns a user might want to predict."""

import re

import pandas as pd

from graphfmri.data.sources.bids_names import PROCESSING
from graphfmri.data.study.samples.sites import is_named_for_a_site
from graphfmri.data.table.columns import Doubtful, as_labels, as_numbers, column_key
from graphfmri.data.table.roles import SAVED_INDEX, has_role, holds_ids

# The usual names of a target, the likeliest first.
_LIKELY_NAMES = (
    *("target", "diagnosis", "dx", "dx_group", "group", "condition", "label", "class", "task"),
    *("variable", "rating", "score", "y", "labels", "groups"),
)
# Columns that say where the data are, or how they were made.
_BOOKKEEPING = re.compile(
    r"events|confounds|graph|tr|run\d*|split|holdout|fold|dir|acq|ce|x|template|pipeline"
    rf"|parcellation|{'|'.join(PROCESSING)}"
)
# Text with more than 10 values is taken for free text, unless each has 4 rows on average.
_MOST_CLASSES = 10
_FEWEST_ROWS_PER_CLASS = 4


def possible_targets(table: pd.DataFrame, subject: str | None) -> list[str]:
    """Return the columns that could be predicted, the likeliest first.

    `diagnosis` comes before `age`, and `session` comes last. `subject` is the column of people.
    """
    columns = [name for name in table.columns if name != subject and _can_be_target(table, name)]
    return sorted(columns, key=_rank)


def is_named_like_a_target(column: str) -> bool:
    """Whether a column has one of the usual names of a target: `Diagnosis`, but not `age`."""
    return column_key(column) in _LIKELY_NAMES


def _can_be_target(table: pd.DataFrame, column: str) -> bool:
    """Whether a column varies, and holds numbers or classes that are no ids, sites or bookkeeping.

    `age` and `sex` can. `family_id`, `site`, `run` and a column of remarks cannot.
    """
    if has_role(column, SAVED_INDEX, _BOOKKEEPING) or is_named_for_a_site(table, column):
        return False
    if holds_ids(column) and column_key(column) != "session":  # it may be before and after
        return False
    cells = table[column]
    _, classes = as_labels(cells)
    if len(classes) < 2 or any(isinstance(cell, Doubtful) for cell in cells):
        return False
    has_few_classes = len(classes) <= max(_MOST_CLASSES, len(table) / _FEWEST_ROWS_PER_CLASS)
    return has_few_classes or as_numbers(cells) is not None


def _rank(column: str) -> tuple[int, bool]:
    key = column_key(column)
    position = _LIKELY_NAMES.index(key) if key in _LIKELY_NAMES else len(_LIKELY_NAMES)
    return position, key == "session"
