"""Which variant and split a figure shows, and the words that say so."""

from graphfmri.inference.entry import Entry
from graphfmri.inference.summary import Summary
from graphfmri.report.text.display_names import Labels

ON_SPLIT = {"cv": "in cross-validation", "test": "on the hold-out"}
BARRED = "leaves in a confound that another variant removes, so it cannot be chosen as the best"
"""What is said of a variant that is not eligible."""


def best_first(summary: Summary) -> list[Entry]:
    """Return all variants by their cross-validated score, with those that are barred last."""
    barred = [entry for entry in summary.ranked if entry not in summary.eligible]
    return [*summary.contenders, *barred]


def subject_of(entry: Entry, split: str, labels: Labels) -> str:
    """Return the sentence that a caption starts with: `'Tangent, ridge', on the hold-out.`"""
    name = f"'{labels.variant(entry.name)}'"
    if entry.arm is None:
        name = f"The variant chosen in each training set ({name})"
    return f"{name}, {ON_SPLIT[split]}."


def why_this_variant(entry: Entry, summary: Summary, labels: Labels, having: str) -> str:
    """Return a space and the reason for showing another variant than the finding's, or nothing.

    The entry is the best of those that have something, which `having` names: `shuffled graphs`.
    """
    if entry is summary.leader:
        return ""
    reason = f" Of the single variants with {having}, it did best in cross-validation;"
    reason += f" {about_the_finding(summary, labels)}."
    if entry not in summary.eligible:
        reason += f" This one {BARRED}."
    return reason


def about_the_finding(summary: Summary, labels: Labels) -> str:
    """Return a clause that names what the finding is about."""
    if summary.selected:
        return "the finding is about choosing a variant anew in each training set"
    return f"the finding is about '{labels.variant(summary.leader.name)}'"


def all_repeats(entry: Entry, split: str) -> str:
    """Return words such as `5 repeats` or `10 draws`, or nothing if there is only one."""
    n_repeats = len(entry.pooled[split])
    if n_repeats == 1:
        return ""
    return f"{n_repeats} {'draws' if entry.sampling == 'draws' else 'repeats'}"
