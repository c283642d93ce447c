"""What the features add to the covariates, in cells and in sentences."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan

from graphfmri.errors import list_in_words
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import METRICS, Metric
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.summary import Summary
from graphfmri.report.text import number_formats

HEADINGS = ["Covariates alone", "With features", "Difference", "p"]


def cells(entry: Entry, split: str, metric: Metric) -> list[str]:
    """Return the cells under `HEADINGS`, for an entry with covariates."""
    added = entry.added_values[split, metric.name]
    alone = number_formats.number_with_unit(added.covariates_alone.value, metric)
    like = added.with_features.value
    difference = number_formats.difference(added.comparison, metric, like)
    if _alone_is_meaningless(entry, split, metric):
        alone = number_formats.NO_INFORMATION
        above_chance = replace(added.comparison, difference=added.difference_above_chance)
        difference = f"{number_formats.difference(above_chance, metric, like)} over chance"
    with_features = number_formats.number_with_unit(like, metric)
    return [alone, with_features, difference, number_formats.p_value(added.comparison.p_value)]


def _alone_is_meaningless(entry: Entry, split: str, metric: Metric) -> bool:
    """Return whether the covariates have no correlation, or lie below chance by accident."""
    alone = entry.covariates_alone
    if alone is None or metric.measures_error:  # an error is always real
        return False
    is_constant = metric.scale == "correlation" and isnan(alone.scores[split, metric.name].value)
    return is_constant or alone.is_uninformative


def notes(summary: Summary) -> Iterator[str]:
    """Yield how to read the table of added value, if there is one."""
    entries = [entry for entry in summary.entries if entry.covariates_alone]
    if not entries:
        return
    note = (
        "In the table of added value, 'Covariates alone' predicts from the covariates and from any "
        "site, motion or other confound that was regressed out. 'With features' adds the model's "
        "prediction to that, with a fitted weight, and so differs from the model's own score. "
        "p tests for a gain"
    )
    yield f"{note}, and is not corrected for the number of variants." if entries[1:] else f"{note}."
    if not entries[0].n_classes:
        yield "In that table, R² and correlations are of the whole target, and not partial."


def note_on_the_answer(summary: Summary) -> Iterator[str]:
    """Yield why `answer` has another score than the terminal's table, if there is an answer."""
    if summary.leader.covariates_alone is not None:
        yield (
            "The test of what the features add combines the covariates' prediction and the model's "
            "with a fitted weight, so its score differs from that in this table. Use it to say "
            "whether the scans add anything, and this table to say how well the model predicts."
        )


def answer(summary: Summary, split: str) -> Iterator[str]:
    """Yield whether the leader's features add to its covariates, if it has any."""
    leader = summary.leader
    if leader.covariates_alone is None:
        return
    is_best_of_several = len(summary.contenders) > 1 and not summary.selected
    # A hold-out had no say in which variant is best.
    n_tests = len(summary.contenders) if is_best_of_several and split == "cv" else 1
    whose = "the best variant's" if is_best_of_several else "the"
    names = list_in_words(_removed(summary))
    where = " in the hold-out" if split == "test" else ""
    yield f"Do {whose} features add to {names}{where}?"

    for metric in _deciding_metrics(summary):
        alone, with_features, _, _ = cells(leader, split, metric)
        added = leader.added_values[split, metric.name]
        p_value = min(n_tests * added.comparison.p_value, 1)
        verdict = "Yes" if p_value <= SIGNIFICANT else "No gain is shown"
        if metric.name == "pearson_within":
            verdict = f"Within people, {verdict.lower()}"
        if _alone_is_meaningless(leader, split, metric):
            without = "no better than chance from those alone"
            comparison = replace(added.comparison, difference=added.difference_above_chance)
            name = "difference from chance"
        else:
            without = f"{alone} from those alone"
            comparison = added.comparison
            name = "difference"
        like = added.with_features.value
        difference = number_formats.difference_in_sentence(comparison, metric, like)
        p_text = number_formats.p_equals(p_value)
        if n_tests > 1:
            p_text += f", corrected for {n_tests} variants"
        yield (
            f"{verdict}: {number_formats.name_in_sentence(metric)} is {without}, and "
            f"{with_features} with the model's prediction added ({name} {difference}; {p_text})."
        )


def _deciding_metrics(summary: Summary) -> list[Metric]:
    """Return AUC or RMSE, which follow a small gain most closely, and any within people."""
    suited = summary.leader.metrics
    return [METRICS[name] for name in ("auc", "rmse", "pearson_within") if METRICS[name] in suited]


def _removed(summary: Summary) -> list[str]:
    """Return the names of the leader's covariates and removed nuisances."""
    arm = summary.leader.arm or summary.eligible[0].arm  # `selected` chooses among like variants
    assert arm is not None
    return arm.removed
