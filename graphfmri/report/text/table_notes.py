"""The sentences above a run's tables and below them, and the few that the terminal shows."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from graphfmri.errors import counted
from graphfmri.inference.metrics import Metric
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.summary import Summary
from graphfmri.methods.steps.reductions import Weigh
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.report.text import wording
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.learning_curves import describe_curves
from graphfmri.report.text.remarks import merged

_MOST_WEIGHT_NOTES = 3  # a sweep would otherwise have one for each variant


def lead(analysis: Analysis, with_details: bool = True) -> list[str]:
    """Return the sentences above the tables: the study, what is removed, and `selected`."""
    plan = analysis.plan
    summary = analysis.summary
    labels = Labels(plan)
    on_partial_scores = {entry.name: wording.describe_partial(entry) for entry in summary.variants}
    return [
        *wording.describe_study(plan, with_details),
        *merged(on_partial_scores, labels),
        *_describe_selected(analysis, labels),
    ]


def notes(analysis: Analysis, shown: list[Metric]) -> Iterator[str]:
    """Yield the notes below tables that show these metrics, apart from the numbered footnotes."""
    plan = analysis.plan
    summary = analysis.summary
    labels = Labels(plan)
    yield wording.describe_intervals(plan, summary)
    yield from cautions(analysis)
    yield from wording.describe_pooling(summary, shown)
    if _shows_predictive_values(plan, shown):
        yield wording.ON_PREDICTIVE_VALUES
    yield from _describe_permutations(plan, summary)
    if summary.baseline_variant:
        yield (
            f"{_describe_difference(summary, labels)} † marks a score whose Holm p is "
            f"{SIGNIFICANT} or less."
        )
    if _shuffle_counts(summary):
        yield f"'Shuffled graphs' gives the mean and range {_describe_shuffles(summary)}"
    yield from islice(_describe_learnt_weights(summary, labels), _MOST_WEIGHT_NOTES)


def cautions(analysis: Analysis) -> Iterator[str]:
    """Yield the notes that a reader needs whichever table they look at."""
    plan = analysis.plan
    summary = analysis.summary
    if len({tuple(study.subjects) for study in plan.studies}) > 1:
        yield (
            "The variants do not all use the same samples. Each control was scored on the samples "
            "of the first variant that it applies to."
        )
    yield from wording.describe_reach_of_intervals(summary)
    yield from wording.describe_uninformative(summary.controls)
    n_permutations = plan.config.settings.permutations
    if n_permutations:
        design = plan.design
        yield from wording.describe_smallest_p_value(
            design.smallest_p_value, n_permutations, design.n_units, design.unit_name
        )
    yield from describe_curves(analysis)


def legend_of_columns(analysis: Analysis) -> Iterator[str]:
    """Yield what the tests in the terminal's table are."""
    summary = analysis.summary
    n_permutations = analysis.plan.config.settings.permutations
    labels = Labels(analysis.plan)
    permutations = counted(n_permutations, "permutation")
    if n_permutations and len(summary.variants) > 1:
        note = (
            f"FWE p tests a score against chance by {permutations}, with a family-wise correction "
            f"for the {len(summary.variants)} variants."
        )
        if summary.selected:
            name = labels.variant(summary.selected.name)
            note += f" '{name}' needs no correction, since it chose again in each permutation."
        yield note
    elif n_permutations:
        yield f"p tests the score against chance, by {permutations}."
    if summary.baseline_variant:
        yield _describe_difference(summary, labels)
    if _shuffle_counts(summary):
        yield f"'Shuffled' is the mean score {_describe_shuffles(summary)}"


def legend_of_marks(analysis: Analysis) -> Iterator[str]:
    """Yield what the marks in the terminal's pivot table are, which has no room for p-values."""
    summary = analysis.summary
    n_permutations = analysis.plan.config.settings.permutations
    if n_permutations:
        yield (
            f"* marks a score that is better than chance (family-wise p ≤ {SIGNIFICANT}, "
            f"{counted(n_permutations, 'permutation')})."
        )
    if summary.baseline_variant:
        baseline = Labels(analysis.plan).variant(summary.baseline_variant.name)
        yield f"† marks a score that differs from that of '{baseline}' (Holm p ≤ {SIGNIFICANT})."


def _describe_selected(analysis: Analysis, labels: Labels) -> Iterator[str]:
    summary = analysis.summary
    if not summary.selected:
        if analysis.plan.config.settings.selected:
            yield (
                "The variants do not share their folds, so the choice among them could not be "
                "scored. The top rank's cross-validated score is optimistic."
            )
        return
    yield (
        f"Report the row '{labels.variant(summary.selected.name)}', which chooses the best variant "
        "anew within each training set. The top rank's own cross-validated score is optimistic, "
        "since it was picked on the same data that it was scored on."
    )
    n_barred = len(summary.variants) - len(summary.eligible)
    if n_barred:
        reason = "it leaves" if n_barred == 1 else "they leave"
        yield (
            f"{counted(n_barred, 'variant')} could not be chosen or ranked, because {reason} in a "
            "confound that another variant removes."
        )


def _shows_predictive_values(plan: Plan, shown: list[Metric]) -> bool:
    """Return whether PPV or NPV was asked for, or is in the table by class of a diagnosis."""
    if not plan.n_classes:
        return False
    asked_for = any(metric.name in ("ppv", "npv") for metric in shown)
    return asked_for or not plan.design.compares_within_people


def _describe_permutations(plan: Plan, summary: Summary) -> Iterator[str]:
    n_permutations = plan.config.settings.permutations
    if not n_permutations:
        return
    if len(summary.variants) > 1:
        yield (
            "p tests a score against chance, and the family-wise p corrects that for the number "
            f"of variants. * marks a score whose family-wise p is {SIGNIFICANT} or less."
        )
    else:
        yield f"p tests a score against chance. * marks a score whose p is {SIGNIFICANT} or less."
    note = (
        f"The test used {counted(n_permutations, 'permutation')}, with {plan.design.scheme}. "
        "The model was tuned and fitted again for each."
    )
    if any(outcome.repeat > 0 for outcome in summary.variants[0].outcomes):
        note += " Scores are means over the repeats, and p-values test the first repeat."
    yield note


def _describe_difference(summary: Summary, labels: Labels) -> str:
    assert summary.baseline_variant is not None
    text = (
        f"Difference is a score minus that of '{labels.variant(summary.baseline_variant.name)}'. "
        "Holm p is its paired test"
    )
    n_comparisons = len(summary.entries) - 1
    if n_comparisons > 1:
        return f"{text}, corrected for {n_comparisons} comparisons; intervals are not corrected."
    return f"{text}."


def _shuffle_counts(summary: Summary) -> list[int]:
    """Return the different numbers of shuffled graphs that variants have, if any has them."""
    key = ("cv", summary.headline.name)
    return sorted({len(entry.shuffled[key]) for entry in summary.variants if entry.shuffled})


def _describe_shuffles(summary: Summary) -> str:
    """Return the end of a sentence that names the column of shuffled graphs, and one more."""
    counts = " or ".join(map(str, _shuffle_counts(summary)))
    return (
        f"on {counts} copies of the graph with its regions shuffled. Graph p tests whether the "
        "real graph does better, and is not corrected for the number of variants."
    )


def _describe_learnt_weights(summary: Summary, labels: Labels) -> Iterator[str]:
    """Yield, best first, the mean weight of each layer for the variants that tune such weights."""
    for entry in summary.ranked:
        if entry.arm is None or len(entry.arm.candidates) == 1:
            continue
        steps = entry.arm.plain_candidates[0]
        weighing = next((step for step in steps if isinstance(step, Weigh)), None)
        if weighing is None:
            continue
        mean_weights = {
            band: np.mean([outcome.choice[parameter] for outcome in entry.on("cv")])
            for band, parameter in zip(weighing.bands, weighing.choice(), strict=True)
        }
        listed = "; ".join(f"{band}: {weight:.2f}" for band, weight in mean_weights.items())
        yield (
            f"Mean weights learnt by '{labels.variant(entry.name)}', where equal weights would all "
            f"be 1. {listed[0].upper()}{listed[1:]}."
        )
