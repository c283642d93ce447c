"""The data and the design, in the words that tables, figures and the methods paragraph share."""

from collections import Counter
from collections.abc import Iterator

from graphfmri.errors import counted, plural
from graphfmri.inference.chance import SIGNIFICANT, baseline_error
from graphfmri.inference.estimates import FEWEST_SITES
from graphfmri.inference.metrics import METRICS, Metric, auc_sets
from graphfmri.inference.summary import Entry, Summary
from graphfmri.plan.plan import Plan
from graphfmri.report.text.corrections import describe_corrections
from graphfmri.report.text.display_names import Labels, class_name
from graphfmri.report.text.number_formats import NO_INFORMATION, number_with_unit

SPLIT_NAMES = {"cv": "Cross-validated", "test": "Hold-out"}
_MOST_NAMED_CLASSES = 8
_FAR_WORSE = 1.5
"""An RMSE over the target's SD. Predicting the mean gives 1."""


def title(plan: Plan) -> str:
    """Return the config's name, with a warning if any of its data are simulated."""
    name = plan.config.settings.name
    if any(study.simulated for study in [*plan.studies, *plan.graph_studies]):
        return f"{name} (SIMULATED DATA)"
    return name


def describe_study(plan: Plan) -> list[str]:
    """Return what every table opens with: the data, exclusions, folds and corrections."""
    exclusions = dict.fromkeys(text for study in plan.studies for text in study.exclusions)
    return [
        describe_data(plan),
        *exclusions,
        describe_validation(plan),
        *describe_corrections(plan),
    ]


def describe_data(plan: Plan) -> str:
    """Return the sentences `Data: ...` and `Target: ...`, with a range where studies differ."""
    study = plan.studies[0]
    labels = Labels(plan)
    noun = study.domain.noun
    sample_counts = sorted({len(other.samples) for other in plan.studies})
    node_counts = sorted({len(other.domain) for other in plan.studies if other.domain.noun == noun})
    sizes_differ = len(sample_counts) > 1
    n_samples = f"{sample_counts[0]} to {sample_counts[-1]}" if sizes_differ else sample_counts[0]
    text = (
        f"Data: {study.description}; {n_samples} samples from "
        f"{counted(len(set(study.subjects)), 'subject')}, "
        f"{' or '.join(map(str, node_counts))} {plural(noun)}. "
        f"Target: {labels.target}"
    )
    if study.classes and study.target is not None:
        counts = None if sizes_differ else Counter(study.target.astype(int).tolist())
        text += f" ({_describe_classes(study.classes, labels, counts)})"
    return text + "."


def _describe_classes(classes: list[str], labels: Labels, counts: Counter[int] | None) -> str:
    """Return words such as `10 'rest', 10 'task'; scores are positive for 'task'`."""
    if len(classes) > _MOST_NAMED_CLASSES:
        return f"{len(classes)} classes"
    # The target has just been named, so the class 1 need not be called `group 1`.
    names = [
        f"'{name}'" if label == class_name(name, labels.target) else f"'{label}'"
        for name, label in zip(classes, labels.classes, strict=True)
    ]
    if counts is None:
        text = ", ".join(names)
    else:
        text = ", ".join(f"{counts[code]} {name}" for code, name in enumerate(names))
    if len(names) == 2:
        text += f"; scores are positive for {names[1]}"
    return text


def describe_validation(plan: Plan) -> str:
    """Return the folds in words, with their repeats, draws and hold-out."""
    cv = plan.config.cv
    design = plan.design
    folds = [fold for fold in design.folds if fold.split == "cv" and fold.repeat == 0]
    text = cv.describe(len(folds), len(folds[0].test), design.unit_name)
    if cv.n_repeats > 1:
        text += f", repeated {cv.n_repeats} times"
    if plan.config.draws > 1:
        text += f", on each of {plan.config.draws} independent draws"
    held_out = design.final.test
    if len(held_out):
        units = counted(len(set(design.units[held_out])), design.unit_name)
        text += f"; a hold-out of {counted(len(held_out), 'sample')} from {units}"
    if cv.within_subject:
        text += f". Within-subject analysis: it speaks of new {cv.group}s, not of new people"
    return text + "."


def describe_pooling(summary: Summary, shown: list[Metric]) -> Iterator[str]:
    """Yield how AUC and correlations were taken, as they are not those of the raw predictions."""
    entry = summary.variants[0]
    shows_auc = METRICS["auc"] in shown
    affected = [
        metric.label for metric in shown if metric.scale == "correlation" or metric.name == "auc"
    ]
    if not affected:
        return
    metrics_are = f"{' and '.join(affected)} {'are' if len(affected) > 1 else 'is'}"
    if shows_auc and entry.n_classes > 2:
        yield "AUC is the mean over the classes, each against the others."
    holds_out_sites = "test" in entry.splits and entry.holds_out_sites
    if holds_out_sites and len(entry.pooled["test"][0].fold_rows) > 1:
        yield f"Hold-out {metrics_are} taken within its sites."
    if len(entry.pooled["cv"][0].fold_rows) > 1:
        yield f"Cross-validated {metrics_are} {_how_folds_are_combined(entry, shows_auc)}."


def _how_folds_are_combined(entry: Entry, shows_auc: bool) -> str:
    pooled = entry.pooled["cv"][0]
    if shows_auc:
        first_set = auc_sets(pooled.of_class(1))[0]
        ranks_all_rows_together = first_set.all()
        if not ranks_all_rows_together:
            needed = "both classes" if entry.n_classes == 2 else "the class and another"
            return f"the mean over the folds that have {needed}"
    elif pooled.by_site:
        return "taken within the held-out groups"
    centre = "what is removed" if pooled.is_partial else "its fold's training mean"
    return (
        f"pooled after subtracting from each prediction {centre}, and dividing those of a tuned "
        "model by their SD on the inner folds"
    )


def describe_intervals(plan: Plan, summary: Summary) -> str:
    """Return what the intervals take as independent: units, draws or sites."""
    entry = summary.variants[0]
    unit = "draw" if plan.config.draws > 1 else plan.design.unit_name
    n_sites = len(entry.pooled["cv"][0].fold_rows) if entry.sampling == "sites" else 0
    if n_sites >= FEWEST_SITES:
        return f"Intervals are approximate: the wider of those over {plural(unit)} and over sites."
    scope = f" They speak of these {n_sites} sites, and not of others." if n_sites else ""
    return f"Intervals are approximate, with the {unit} as the unit.{scope}"


def describe_uninformative(controls: list[Entry]) -> Iterator[str]:
    """Yield what `no information` means, if a control's cells say so."""
    if any(control.is_uninformative for control in controls):
        yield (
            f"'{NO_INFORMATION.capitalize()}' marks a control that predicts the target no better "
            "than chance, as when the groups are matched in it."
        )


def describe_partial(entry: Entry, split: str) -> Iterator[str]:
    """Yield what the scores of a quantity mean, if something was removed."""
    pooled = entry.pooled[split][0]
    if not pooled.is_partial:
        return
    baseline_rmse = baseline_error(entry, METRICS["rmse"], split)
    yield (
        f"Predictions include what is removed, which alone gives an RMSE of "
        f"{number_with_unit(baseline_rmse, METRICS['rmse'])}. R² and correlations are "
        "partial: they are of the part of the target that it leaves."
    )
    if baseline_rmse > _FAR_WORSE * pooled.targets[:, 0].std() and not pooled.by_site:
        yield (
            "What is removed predicts far worse than the target's mean does, so it is fitted to "
            "too few subjects, or to unlike ones. These scores mostly show its errors."
        )


def describe_smallest_p_value(smallest: float, n_units: int, unit_name: str) -> Iterator[str]:
    """Yield a warning if even a perfect result would be barely significant or not at all."""
    if smallest > SIGNIFICANT / 2:
        outcome = f", so no result can reach {SIGNIFICANT}" if smallest > SIGNIFICANT else ""
        yield (
            f"With {counted(n_units, unit_name)}, these permutations are too few, or too alike, "
            f"for any p-value below {smallest:.2g}{outcome}."
        )
