"""How AUC and correlations were taken over folds and sites, for the table's notes and the methods.

`inference/metrics.py` decides that. Both texts ask here, so that they cannot disagree.
"""

from typing import Literal

from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import auc_sets

OverFolds = Literal["in_each_fold", "within_groups", "all_together"]


def over_folds(entry: Entry, is_auc: bool) -> OverFolds | None:
    """Return how the cross-validated AUC, or else a correlation, was taken; None with one fold."""
    pooled = entry.pooled["cv"][0]
    if len(pooled.fold_rows) == 1:
        return None
    if not is_auc:
        return "within_groups" if pooled.by_site else "all_together"
    first_set = auc_sets(pooled.of_class(1))[0]
    return "all_together" if first_set.all() else "in_each_fold"


def classes_that_a_fold_needs(entry: Entry) -> str:
    """Return the words for what a fold must have for an AUC of its own."""
    return "both classes" if entry.n_classes == 2 else "the class and another"


def is_hold_out_scored_by_site(entry: Entry) -> bool:
    """Return whether there is a hold-out of several new sites."""
    holds_out_sites = "test" in entry.splits and entry.holds_out_sites
    return holds_out_sites and len(entry.pooled["test"][0].fold_rows) > 1
