"""Which columns a user might want to predict."""

import re

import pandas as pd

from graphfmri.data.sources.companions import PROCESSING
from graphfmri.data.study.samples.sites import is_named_for_a_site
from graphfmri.data.table.columns import Doubtful, as_labels, as_numbers, column_key
from graphfmri.data.table.roles import SAVED_INDEX, has_role, holds_ids

_LIKELY = (
    *("target", "diagnosis", "dx", "dx_group", "group", "condition", "label", "class", "task"),
    *("variable", "rating", "score", "y", "labels", "groups"),
)
_BOOKKEEPING = re.compile(
    r"events|confounds|graph|tr|run\d*|split|holdout|fold|dir|acq|ce|x|template|pipeline"
    rf"|parcellation|{'|'.join(PROCESSING)}"
)
_MAX_CLASSES = 10


def possible_targets(table: pd.DataFrame, subject: str | None) -> list[str]:
    """The columns that vary and are no bookkeeping, the likeliest first."""
    ranks = {}
    for column in table.columns:
        key, classes = column_key(column), as_labels(table[column])[1]
        unsuited = has_role(column, SAVED_INDEX, _BOOKKEEPING) or is_named_for_a_site(table, column)
        if (
            column == subject
            or unsuited
            or len(classes) < 2
            or (holds_ids(column) and key != "session")
        ):
            continue
        if any(isinstance(cell, Doubtful) for cell in table[column]):
            continue
        numeric = as_numbers(table[column]) is not None
        if numeric or len(classes) <= max(_MAX_CLASSES, len(table) / 4):
            likely = _LIKELY.index(key) if is_likely(column) else len(_LIKELY)
            ranks[column] = (likely, key == "session")
    return sorted(ranks, key=ranks.__getitem__)


def is_likely(column: str) -> bool:
    return column_key(column) in _LIKELY
