"""Numbers and designs in the words that tables, figures and the methods paragraph share."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from graphfmri.errors import counted
from graphfmri.inference.metrics import METRICS, Metric, auc_sets, pool
from graphfmri.inference.statistics import Score
from graphfmri.inference.summary import Summary
from graphfmri.planning.plan import Plan
from graphfmri.study.domain import Domain
from graphfmri.study.nuisance import Nuisance
from graphfmri.validation.arm import Arm

UNDEFINED = "n/a"
SIGNIFICANT = 0.05


def number(value: float, metric: Metric, like: float | None = None, signed: bool = False) -> str:
    """Errors get four significant digits of `like`; accuracies are in per cent, with no %."""
    if not np.isfinite(value):
        return UNDEFINED
    decimals = 3
    if metric.counts_errors:
        value, decimals = 100 * value, 1
    elif metric.scale == "error":
        size = abs(value if like is None else like) or 1
        decimals = max(0, 3 - int(np.floor(np.log10(size))))
        if decimals > 7:
            return f"{value:{'+' if signed else ''}.3e}"
    return f"{round(value, decimals) + 0.0:{'+' if signed else ''}.{decimals}f}"


def figure(value: float, metric: Metric) -> str:
    text = number(value, metric)
    return f"{text}%" if metric.counts_errors and np.isfinite(value) else text


def with_interval(score: Score) -> str:
    text, bounds = figure(score.value, score.metric), score.interval
    if not np.isfinite(bounds).all():
        return text
    low, high = (number(bound, score.metric, score.value) for bound in bounds)
    return f"{text} [{low}, {high}]"


def p_value(value: float) -> str:
    if not np.isfinite(value):
        return UNDEFINED
    return "<0.0001" if value < 1e-4 else f"{value:.4f}" if value < 0.01 else f"{value:.3f}"


def describe_data(plan: Plan) -> str:
    study = plan.studies[0]
    sizes = sorted({len(other.samples) for other in plan.studies})
    n_samples = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
    widths = sorted({len(s.domain) for s in plan.studies if s.domain.noun == study.domain.noun})
    text = (
        f"Data: {study.description}; {n_samples} samples from "
        f"{counted(len(set(study.subjects)), 'subject')}, "
        f"{' or '.join(map(str, widths))} {study.domain.noun}s. "
        f"Target: {study.target_name}"
    )
    if study.classes and study.target is not None:
        counts = Counter(study.target.astype(int).tolist())
        named = [
            f"'{name}'" if len(sizes) > 1 else f"{counts[index]} '{name}'"
            for index, name in enumerate(study.classes)
        ]
        positive = f"; scores are positive for '{study.classes[1]}'" if len(named) == 2 else ""
        text += f" ({', '.join(named)}{positive})"
    return text + "."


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


def describe_pooling(summary: Summary, shown: list[Metric]) -> str | None:
    """AUC and Pearson are not those of the raw predictions, which a reader must be told."""
    entry = summary.variants[0]
    outcomes = [outcome.truth_only() for outcome in entry.on("cv") if outcome.repeat == 0]
    pooled = pool(outcomes, entry.n_classes, entry.sampling == "sites")
    centred = "is pooled after subtracting from each prediction its fold's training mean"
    if len(outcomes) == 1:
        return None
    if METRICS["auc"] in shown:
        by_fold = "is the mean over the folds that have both classes"
        centred += ", and dividing those of a tuned model by their SD on the inner folds"
        return f"Cross-validated AUC {centred if auc_sets(pooled)[0].all() else by_fold}."
    if METRICS["pearson"] in shown:
        by_site = "is taken within the held-out groups"
        return f"Cross-validated Pearson {by_site if pooled.sites else centred}."
    return None


def describe_ties(plan: Plan) -> list[str]:
    """What the site and the acquisition have to do with the target, and what was done about it."""
    said = {arm.name: " ".join(_ties_of(arm)) for arm in plan.variants}
    if len(set(said.values())) == 1:
        return [text for text in set(said.values()) if text]
    names = {text: [name for name in said if said[name] == text] for text in said.values() if text}
    return [
        f"For {'; '.join(own[:3])}{' and more' if own[3:] else ''}: {text}"
        for text, own in names.items()
    ]


def _ties_of(arm: Arm) -> Iterator[str]:
    by_treatment = defaultdict(list)
    for tie in arm.design.ties:
        share = f"explains {tie.share:.0%} of it" if tie.share >= 0.005 else "only given the others"
        by_treatment[_treatment(tie.nuisance, arm.study.domain)].append(
            f"{tie.nuisance.name} ({share})"
        )
    for treatment, names in by_treatment.items():
        yield f"Tied to the target, {treatment}: {', '.join(names)}."
    sites = [nuisance.main for nuisance in arm.design.regressed if nuisance.is_site]
    if any(set(site[f.test]) - set(site[f.train]) for site in sites for f in arm.design.folds):
        yield "Test rows from a site that their training set lacked could not be corrected."


def _treatment(nuisance: Nuisance, domain: Domain) -> str:
    if nuisance.kept_by:
        return f"but NOT removed ({nuisance.kept_by})"
    if blank := [domain.names[region] for region in nuisance.blank_regions]:
        named = ", ".join(blank) if len(blank) <= 5 else f"{len(blank)} of them"
        return f"and removed by leaving the regions that anyone lacks ({named}) out of all samples"
    return "and removed from the features in each fold"
