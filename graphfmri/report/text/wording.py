"""The data and the design, in the words that the commands' tables share."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from graphfmri.errors import counted, list_in_words, plural
from graphfmri.inference.chance import baseline_error
from graphfmri.inference.entry import Entry
from graphfmri.inference.estimates import FEWEST_SITES
from graphfmri.inference.metrics import METRICS, Metric
from graphfmri.inference.p_values import SIGNIFICANT
from graphfmri.inference.summary import Summary
from graphfmri.plan.plan import Plan
from graphfmri.report.text import pooling
from graphfmri.report.text.corrections import describe_corrections
from graphfmri.report.text.display_names import Labels, class_name
from graphfmri.report.text.number_formats import NO_INFORMATION, number_with_unit
from graphfmri.report.text.remarks import Remark

SPLIT_NAMES = {"cv": "Cross-validated", "test": "Hold-out"}
FEWEST_DRAWS = round(1 / SIGNIFICANT) - 1
"""The permutations or shuffles that a test needs, since no p-value is below 1 / (1 + draws)."""
ON_PREDICTIVE_VALUES = (
    "PPV and NPV depend on how common the classes are, and would differ in another population."
)
_MOST_NAMED_CLASSES = 8
_FAR_WORSE = 1.5
"""An RMSE over the target's SD. Predicting the mean gives 1."""


def title(plan: Plan) -> str:
    """Return the config's name, with a warning if any of its data are simulated."""
    name = plan.config.settings.name
    if any(study.simulated for study in [*plan.studies, *plan.graph_studies]):
        return f"{name} (SIMULATED DATA)"
    return name


def describe_study(plan: Plan, with_details: bool = True) -> list[str]:
    """Return what every table opens with: the data, exclusions, folds and corrections."""
    exclusions = dict.fromkeys(text for study in plan.studies for text in study.exclusions)
    return [
        describe_data(plan),
        *exclusions,
        describe_validation(plan),
        *describe_corrections(plan, with_details),
    ]


def describe_data(plan: Plan) -> str:
    """Return the sentences `Data: ...` and `Target: ...`, with a range where studies differ."""
    study = plan.studies[0]
    labels = Labels(plan)
    noun = study.domain.noun
    samples = _count_or_range([len(other.samples) for other in plan.studies], "sample")
    subjects = _count_or_range([len(set(other.subjects)) for other in plan.studies], "subject")
    node_counts = sorted({len(other.domain) for other in plan.studies if other.domain.noun == noun})
    text = (
        f"Data: {study.description}; {samples} from {subjects}, "
        f"{' or '.join(map(str, node_counts))} {plural(noun)}. "
        f"Target: {labels.target}"
    )
    if not study.classes:
        return f"{text}."
    counts = [Counter(np.asarray(other.target, int).tolist()) for other in plan.studies]
    common_counts = counts[0] if all(each == counts[0] for each in counts) else None
    return f"{text} ({_describe_classes(study.classes, labels, common_counts)})."


def _count_or_range(counts: list[int], noun: str) -> str:
    """Return words such as `20 samples`, or `20 to 40 samples`."""
    highest = counted(max(counts), noun)
    return highest if min(counts) == max(counts) else f"{min(counts)} to {highest}"


def _describe_classes(classes: list[str], labels: Labels, counts: Counter[int] | None) -> str:
    """Return words such as `10 'rest', 10 'task'; the positive class is 'task'`."""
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
        text += f"; the positive class is {names[1]}"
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
        text += f", apart from a hold-out of {counted(len(held_out), 'sample')} from {units}"
    if cv.within_subject:
        text += (
            f". The same people are in training and test, so the scores speak of new {cv.group}s, "
            "not of new people"
        )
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
    metrics_were = f"{list_in_words(affected)} {'were' if len(affected) > 1 else 'was'}"
    if shows_auc and entry.n_classes > 2:
        yield "AUC is the mean over the classes, each against the others."
    if pooling.is_hold_out_scored_by_site(entry):
        yield f"Hold-out {metrics_were} computed within its sites."
    over_folds = pooling.over_folds(entry, shows_auc)
    if over_folds:
        yield f"Cross-validated {metrics_were} computed {_in_words(over_folds, entry)}."


def _in_words(over_folds: pooling.OverFolds, entry: Entry) -> str:
    if over_folds == "in_each_fold":
        needed = pooling.classes_that_a_fold_needs(entry)
        return f"in each fold that has {needed}, and then averaged"
    if over_folds == "within_groups":
        return "within the held-out groups"
    is_partial = entry.pooled["cv"][0].is_partial
    centre = "what the confounds predict" if is_partial else "its training set's mean"
    return (
        f"over all folds together. To make the folds comparable, {centre} was first subtracted "
        "from each prediction, and a tuned model's predictions were divided by their SD in the "
        "inner folds"
    )


def describe_intervals(plan: Plan, summary: Summary) -> str:
    """Return what the intervals take as independent: units, draws or sites."""
    unit = "draw" if plan.config.draws > 1 else plan.design.unit_name
    if n_sites_left_out(summary) >= FEWEST_SITES:
        return (
            f"Intervals are approximate. They were computed across {plural(unit)} and across "
            "sites, and the wider one is shown."
        )
    return describe_unit_of_intervals(unit)


def describe_unit_of_intervals(unit: str) -> str:
    """Return the sentence on intervals that take only this unit as independent."""
    return f"Intervals are approximate, and count each {unit} as one independent observation."


def describe_reach_of_intervals(summary: Summary) -> Iterator[str]:
    """Yield a warning if sites were left out in turn, but too few to speak of sites in general."""
    n_sites = n_sites_left_out(summary)
    if 0 < n_sites < FEWEST_SITES:
        yield (
            f"The intervals hold for these {n_sites} sites, which are too few to say how the model "
            "would do at others."
        )


def n_sites_left_out(summary: Summary) -> int:
    entry = summary.variants[0]
    return len(entry.pooled["cv"][0].fold_rows) if entry.sampling == "sites" else 0


def describe_uninformative(controls: list[Entry]) -> Iterator[str]:
    """Yield what `no information` means, if a control's cells say so."""
    if any(control.is_uninformative for control in controls):
        yield (
            f"'{NO_INFORMATION.capitalize()}' means that those variables alone predict the target "
            "no better than chance."
        )


def describe_partial(entry: Entry) -> Iterator[Remark]:
    """Yield what the scores of a quantity mean, if something was removed."""
    if not entry.pooled[entry.splits[0]][0].is_partial:
        return
    rmse = METRICS["rmse"]
    errors = {split: baseline_error(entry, rmse, split) for split in entry.splits}
    alone = number_with_unit(errors[entry.splits[0]], rmse)
    if len(errors) > 1:
        alone += (
            f" in cross-validation, and {number_with_unit(errors['test'], rmse)} in the hold-out"
        )
    yield Remark(
        "RMSE is that of the confounds and the scans together",
        f"A least-squares fit of the confounds alone gives an RMSE of {alone}. Wherever they are "
        "shown, the model's R² and correlations are partial. They say what the scans predict "
        "beyond the confounds, so the rows without scans have none.",
    )
    split = entry.splits[0]
    pooled = entry.pooled[split][0]
    if errors[split] > _FAR_WORSE * pooled.targets[:, 0].std() and not pooled.by_site:
        yield Remark(
            "The confounds predict far worse than the target's mean does",
            "They were fitted to too few subjects, or to unlike ones, and these scores mostly show "
            "that error.",
        )


def describe_smallest_p_value(
    smallest: float, n_permutations: int, n_units: int, unit_name: str
) -> Iterator[str]:
    """Yield a warning if even a perfect result would be barely significant or not at all."""
    if smallest <= SIGNIFICANT / 2:
        return
    outcome = f", so no result can reach {SIGNIFICANT}" if smallest > SIGNIFICANT else ""
    limit = f"no p-value can be below {smallest:.2g}{outcome}"
    if np.isclose(smallest, 1 / (1 + n_permutations)):
        yield f"With {counted(n_permutations, 'permutation')}, {limit}. Use 1000 for a paper."
    else:
        yield (
            f"With {counted(n_units, unit_name)}, some permutations repeat the true labels, and "
            f"{limit}."
        )
