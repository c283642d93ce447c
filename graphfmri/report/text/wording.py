"""Numbers and designs in the words that tables, figures and the methods paragraph share."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from graphfmri.errors import counted, plural
from graphfmri.inference.chance import SIGNIFICANT
from graphfmri.inference.metrics import METRICS, Metric, auc_sets
from graphfmri.inference.statistics import FEWEST_SITES, Comparison, Score
from graphfmri.inference.summary import Entry, Summary
from graphfmri.plan.plan import Plan
from graphfmri.report.text.corrections import describe_corrections
from graphfmri.report.text.display_names import Labels, class_name

UNDEFINED = "n/a"
NO_INFORMATION = "no information"
_MOST_NAMED_CLASSES = 8
_FAR_WORSE = 1.5


def number(value: float, metric: Metric, like: float | None = None, signed: bool = False) -> str:
    """Errors get four significant digits of `like`; accuracies are in per cent, with no %."""
    if not np.isfinite(value):
        return UNDEFINED
    decimals = 3
    if metric.in_percent:
        value, decimals = 100 * value, 1
    elif metric.scale == "error":
        size = abs(value if like is None else like) or 1
        decimals = max(0, 3 - int(np.floor(np.log10(size))))
        if decimals > 7:
            return f"{value:{'+' if signed else ''}.3e}"
    return f"{round(value, decimals) + 0.0:{'+' if signed else ''}.{decimals}f}"


def figure(value: float, metric: Metric) -> str:
    text = number(value, metric)
    return f"{text}%" if metric.in_percent and np.isfinite(value) else text


def with_interval(score: Score) -> str:
    text, bounds = figure(score.value, score.metric), score.interval
    if not np.isfinite(bounds).all():
        return text
    low, high = (number(bound, score.metric, score.value) for bound in bounds)
    return f"{text} [{low}, {high}]"


def difference(found: Comparison, metric: Metric, like: float) -> str:
    figures = found.difference, found.ci_low, found.ci_high
    value, low, high = (number(figure, metric, like, signed=True) for figure in figures)
    return f"{value} [{low}, {high}]"


def p_value(value: float) -> str:
    if not np.isfinite(value):
        return UNDEFINED
    return "<0.0001" if value < 1e-4 else f"{value:.4f}" if value < 0.01 else f"{value:.3f}"


def describe_data(plan: Plan) -> str:
    study, labels = plan.studies[0], Labels(plan)
    sizes = sorted({len(other.samples) for other in plan.studies})
    n_samples = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
    widths = sorted({len(s.domain) for s in plan.studies if s.domain.noun == study.domain.noun})
    text = (
        f"Data: {study.description}; {n_samples} samples from "
        f"{counted(len(set(study.subjects)), 'subject')}, "
        f"{' or '.join(map(str, widths))} {plural(study.domain.noun)}. "
        f"Target: {labels.target}"
    )
    if study.classes and study.target is not None:
        counts = Counter(study.target.astype(int).tolist())
        names = [
            f"'{name}'" if label == class_name(name, labels.target) else f"'{label}'"
            for name, label in zip(study.classes, labels.classes, strict=True)
        ]
        named = [name if len(sizes) > 1 else f"{counts[n]} {name}" for n, name in enumerate(names)]
        positive = f"; scores are positive for {names[1]}" if len(named) == 2 else ""
        many = len(named) > _MOST_NAMED_CLASSES
        text += f" ({len(named)} classes)" if many else f" ({', '.join(named)}{positive})"
    return text + "."


def describe_study(plan: Plan) -> list[str]:
    """What every table opens with."""
    exclusions = dict.fromkeys(text for study in plan.studies for text in study.exclusions)
    return [
        describe_data(plan),
        *exclusions,
        describe_validation(plan),
        *describe_corrections(plan),
    ]


def title(plan: Plan) -> str:
    simulated = any(study.simulated for study in [*plan.studies, *plan.graph_studies])
    return plan.config.settings.name + " (SIMULATED DATA)" * simulated


def describe_validation(plan: Plan) -> str:
    cv, design = plan.config.cv, plan.design
    folds = [fold for fold in design.folds if fold.split == "cv" and fold.repeat == 0]
    text = cv.describe(len(folds), len(folds[0].test), design.unit_name)
    if cv.n_repeats > 1:
        text += f", repeated {cv.n_repeats} times"
    if plan.config.draws > 1:
        text += f", on each of {plan.config.draws} independent draws"
    if len(held_out := design.final.test):
        units = counted(len(set(design.units[held_out])), design.unit_name)
        text += f"; a hold-out of {counted(len(held_out), 'sample')} from {units}"
    if cv.within_subject:
        text += f". Within-subject analysis: it speaks of new {cv.group}s, not of new people"
    return text + "."


def describe_pooling(summary: Summary, shown: list[Metric]) -> Iterator[str]:
    """AUC and correlations are not those of the raw predictions, which a reader must be told."""
    entry = summary.variants[0]
    pooled, ranks = entry.pooled["cv"][0], METRICS["auc"] in shown
    related = [
        metric.label for metric in shown if metric.scale == "correlation" or metric.name == "auc"
    ]
    subject = f"{' and '.join(related)} {'are' if len(related) > 1 else 'is'}"
    if ranks and entry.n_classes > 2:
        yield "AUC is the mean over the classes, each against the others."
    if (
        related
        and "test" in entry.splits
        and entry.holds_out_sites
        and len(entry.pooled["test"][0].fold_rows) > 1
    ):
        yield f"Hold-out {subject} taken within its sites."
    if not related or len(pooled.fold_rows) == 1:
        return
    centre = "what is removed" if pooled.is_partial else "its fold's training mean"
    how = (
        f"pooled after subtracting from each prediction {centre}, and dividing those of a tuned "
        "model by their SD on the inner folds"
    )
    if ranks and not auc_sets(pooled.of_class(1))[0].all():
        needed = "both classes" if entry.n_classes == 2 else "the class and another"
        how = f"the mean over the folds that have {needed}"
    elif pooled.by_site and not ranks:
        how = "taken within the held-out groups"
    yield f"Cross-validated {subject} {how}."


def describe_intervals(entry: Entry, unit: str) -> str:
    n_sites = len(entry.pooled["cv"][0].fold_rows) if entry.sampling == "sites" else 0
    if n_sites >= FEWEST_SITES:
        return f"Intervals are approximate: the wider of those over {plural(unit)} and over sites."
    scope = f" They speak of these {n_sites} sites, and not of others." if n_sites else ""
    return f"Intervals are approximate, with the {unit} as the unit.{scope}"


def score_of(entry: Entry, split: str, metric: Metric) -> str:
    """A score with its interval, unless it is that of a control which holds no information."""
    return (
        NO_INFORMATION
        if entry.is_uninformative
        else with_interval(entry.scores[split, metric.name])
    )


def describe_uninformative(controls: list[Entry]) -> Iterator[str]:
    if any(control.is_uninformative for control in controls):
        yield (
            f"'{NO_INFORMATION.capitalize()}' marks a control that predicts the target no better "
            "than chance, as when the groups are matched in it."
        )


def describe_partial(entry: Entry, split: str) -> Iterator[str]:
    """What the scores of a quantity mean, if something was removed."""
    pooled = entry.pooled[split][0]
    if not pooled.is_partial:
        return
    alone = entry.scores[split, "rmse"].guess.level
    yield (
        f"Predictions include what is removed, which alone gives an RMSE of "
        f"{figure(alone, METRICS['rmse'])}. R² and correlations are partial: they are of the part "
        "of the target that it leaves."
    )
    if alone > _FAR_WORSE * pooled.targets[:, 0].std() and not pooled.by_site:
        yield (
            "What is removed predicts far worse than the target's mean does, so it is fitted to "
            "too few subjects, or to unlike ones. These scores mostly show its errors."
        )


def describe_smallest_p_value(smallest: float, n_units: int, unit_name: str) -> Iterator[str]:
    """A warning, if even a perfect result would be barely significant or not at all."""
    if smallest > SIGNIFICANT / 2:
        outcome = f", so no result can reach {SIGNIFICANT}" if smallest > SIGNIFICANT else ""
        yield (
            f"With {counted(n_units, unit_name)}, these permutations are too few, or too alike, "
            f"for any p-value below {smallest:.2g}{outcome}."
        )
