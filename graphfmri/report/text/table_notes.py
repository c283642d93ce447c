"""The sentences above a run's tables, and the notes below them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from graphfmri.errors import counted
from graphfmri.inference.chance import SIGNIFICANT
from graphfmri.inference.metrics import Metric
from graphfmri.inference.summary import Summary
from graphfmri.methods.steps.reductions import Weigh
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.report.text import number_formats, wording
from graphfmri.report.text.corrections import for_variants
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.learning_curves import describe_curves

_MOST_WEIGHT_NOTES = 3  # a sweep would otherwise have one for each variant


def lead(analysis: Analysis) -> list[str]:
    """Return the sentences above the tables: the study, what is removed, and `selected`."""
    plan = analysis.plan
    summary = analysis.summary
    on_partial_scores = {
        entry.name: list(wording.describe_partial(entry, "cv")) for entry in summary.variants
    }
    return [
        *wording.describe_study(plan),
        *for_variants(on_partial_scores, Labels(plan)),
        *_describe_selected(summary),
    ]


def notes(analysis: Analysis, shown: list[Metric]) -> Iterator[str]:
    """Yield the notes below tables that show these metrics, apart from the numbered footnotes."""
    plan = analysis.plan
    summary = analysis.summary
    labels = Labels(plan)
    datasets = {variant.dataset.model_dump_json() for variant in plan.config.variants}
    if len(datasets) > 1:
        yield "Counts and controls are those of the first variant that has them."
    yield wording.describe_intervals(plan, summary)
    yield from wording.describe_uninformative(summary.controls)
    yield from describe_curves(analysis)
    yield from wording.describe_pooling(summary, shown)
    if _shows_predictive_values(plan, shown):
        yield "PPV and NPV hold only where the classes are as common as in this study."
    yield from _describe_permutations(plan, summary)
    if summary.baseline_variant:
        yield (
            f"Baseline: {labels.variant(summary.baseline_variant.name)}. † marks a score that "
            f"differs from it: paired test, Holm's p ≤ {SIGNIFICANT} for that metric."
        )
    yield from _describe_shuffles(summary)
    yield from islice(_describe_learnt_weights(summary, labels), _MOST_WEIGHT_NOTES)
    if plan.config.settings.selected and not summary.selected:
        yield "The variants do not share their folds, so there is no selected estimate."


def _describe_selected(summary: Summary) -> Iterator[str]:
    if not summary.selected:
        return
    score = summary.selected.scores["cv", summary.headline.name]
    yield (
        f"Selected: {summary.headline.label} {number_formats.with_interval(score)}. This is the "
        "score of choosing the variant inside each fold, and the one to report; the top rank's own "
        "score is optimistic."
    )
    n_barred = len(summary.variants) - len(summary.eligible)
    if n_barred:
        yield (
            f"{counted(n_barred, 'variant')} could not be chosen, for leaving in a confound "
            "that another removes."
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
    design = plan.design
    note = (
        f"* Family-wise p ≤ {SIGNIFICANT} for that metric. {n_permutations} permutations, each "
        f"tuned again: {design.scheme}."
    )
    if any(outcome.repeat > 0 for outcome in summary.variants[0].outcomes):
        note += " They test the first repeat."
    yield note
    yield from wording.describe_smallest_p_value(
        design.smallest_p_value, design.n_units, design.unit_name
    )


def _describe_shuffles(summary: Summary) -> Iterator[str]:
    metric = summary.headline
    counts = {
        len(entry.shuffled["cv", metric.name]) for entry in summary.variants if entry.shuffled
    }
    if counts:
        yield (
            f"Shuffled graphs: the mean and range over {' or '.join(map(str, sorted(counts)))} "
            "node orders. Graph p is the real graph's rank among them, not corrected for the "
            "number of variants."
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
        yield f"Mean weights learnt by {labels.variant(entry.name)} (1 is even). {listed}."
