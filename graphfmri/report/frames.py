"""The results as data frames, one for each CSV file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.inference.breakdown import Part, by_class, by_site
from graphfmri.inference.summary import Entry
from graphfmri.methods.models.model import predictions_from
from graphfmri.plan.plan import Analysis
from graphfmri.validation.outcomes import FoldOutcome

AxisValues = dict[str, dict[str, str]]
"""For each variant's name, its value on each axis that varies."""

_COMPARISON_COLUMNS = ["variant", "metric", "difference", "ci_low", "ci_high", "p_value", "p_holm"]


def result_frames(analysis: Analysis) -> dict[str, pd.DataFrame]:
    summary, config = analysis.summary, analysis.plan.config
    axes = {variant.name: variant.axes for variant in config.variants}
    axes["selected"] = dict.fromkeys(config.axes, "")
    classes = analysis.plan.classes
    entries = [summary.selected, *summary.ranked] if summary.selected else summary.variants
    frames = {
        "scores": score_frame(entries, axes),
        "controls": score_frame(summary.controls, {}),
        "predictions": pd.concat(
            [_predictions(e, axes, classes) for e in entries], ignore_index=True
        ),
        "folds": _folds(entries, axes),
        "comparisons": _comparisons(entries),
        "quality": _quality(analysis),
    }
    frames |= part_frames(entries, axes, classes)
    if any(entry.shuffled for entry in entries):
        frames["shuffles"] = _shuffles(entries)
    return frames


def part_frames(
    entries: Sequence[Entry], axes: AxisValues, classes: list[str] | None
) -> dict[str, pd.DataFrame]:
    """`classes` and `sites`, where there are any."""
    rows: dict[str, list[dict[str, Any]]] = {"classes": [], "sites": []}
    for entry in entries:
        for split in entry.splits:
            where = {**_identity(entry, axes), "split": split}
            rows["sites"] += [where | _part("site", p) for p in by_site(entry, split, classes)]
            rows["classes"] += [
                where | _part("class", p) for p in by_class(entry, split, classes or [])
            ]
    return {name: pd.DataFrame(own) for name, own in rows.items() if own}


def _part(kind: str, part: Part) -> dict[str, Any]:
    row: dict[str, Any] = {kind: part.name, **part.counts}
    for name, score in part.scores.items():
        row[name], row[f"{name}_low"], row[f"{name}_high"] = score.value, *score.interval
    return row


def labels_of(values: Array, classes: list[str] | None) -> Array:
    return np.array(classes, dtype=object)[values.astype(int)] if classes else values


def decision_columns(outcomes: Sequence[FoldOutcome], classes: list[str] | None) -> dict[str, Any]:
    """`y_pred`; for two classes the `score`, and for more a `score_CLASS` for each."""
    n_classes, decisions = len(classes or ()), np.concatenate([o.decisions[:, 0] for o in outcomes])
    columns = {
        "y_pred": labels_of(predictions_from(decisions, n_classes), classes),
        "score": decisions if n_classes == 2 else np.nan,
    }
    if classes and n_classes > 2:
        scores = np.concatenate(
            [np.asarray(o.class_scores)[:, 0] + np.asarray(o.class_offsets)[0] for o in outcomes]
        )
        columns |= {f"score_{name}": own for name, own in zip(classes, scores.T, strict=True)}
    return columns


def _identity(entry: Entry, axes: AxisValues) -> dict[str, str]:
    return {"variant": entry.name, **axes.get(entry.name, {})}


def score_frame(entries: Sequence[Entry], axes: AxisValues) -> pd.DataFrame:
    rows = []
    for entry in entries:
        for key, score in entry.scores.items():
            figures = (
                score.value,
                *entry.fold_mean_and_error(key),
                *score.interval,
                *entry.p_values.get(key, (np.nan, np.nan)),
            )
            names = "value", "fold_mean", "fold_se", "ci_low", "ci_high", "p_value", "p_familywise"
            row = {"split": key[0], "metric": key[1], **dict(zip(names, figures, strict=True))}
            rows.append({**_identity(entry, axes), **row})
    return pd.DataFrame(rows)


def _predictions(entry: Entry, axes: AxisValues, classes: list[str] | None) -> pd.DataFrame:
    outcomes = entry.outcomes
    sizes = [len(outcome.samples) for outcome in outcomes]
    return pd.DataFrame(
        {
            **_identity(entry, axes),
            "split": np.repeat([o.split for o in outcomes], sizes),
            "repeat": np.repeat([o.repeat for o in outcomes], sizes),
            "fold": np.repeat([o.index for o in outcomes], sizes),
            "sample": np.concatenate([o.samples for o in outcomes]),
            "subject": np.concatenate([o.subjects for o in outcomes]),
            "y_true": labels_of(np.concatenate([o.targets[:, 0] for o in outcomes]), classes),
            **decision_columns(outcomes, classes),
            "training_mean": np.repeat([o.offsets[0] for o in outcomes], sizes)
            if len(classes or ()) <= 2
            else np.nan,
            "baseline": np.concatenate([o.baselines_or_means[:, 0] for o in outcomes])
            if len(classes or ()) <= 2
            else np.nan,
            "inner_sd": np.repeat([o.scales[0] for o in outcomes], sizes),
            **(
                {"site": sites} if (sites := np.concatenate([o.sites for o in outcomes]))[0] else {}
            ),
        }
    )


def _folds(entries: Sequence[Entry], axes: AxisValues) -> pd.DataFrame:
    rows = []
    for entry in entries:
        names = [metric.name for metric in entry.metrics]
        for split in entry.splits:
            for position, outcome in enumerate(entry.on(split)):
                where = {"split": split, "repeat": outcome.repeat, "fold": outcome.index}
                where |= (
                    {"site": outcome.sites[0]}
                    if entry.sampling == "sites" and split == "cv"
                    else {}
                )
                scores = {name: entry.fold_scores[split, name][position] for name in names}
                size = {"n_test": len(outcome.samples)}
                rows.append({**_identity(entry, axes), **where, **size, **scores, **outcome.choice})
    return pd.DataFrame(rows)


def _comparisons(entries: Sequence[Entry]) -> pd.DataFrame:
    rows = [
        {"variant": entry.name, "metric": metric, **vars(comparison), "p_holm": p_holm}
        for entry in entries
        for metric, (comparison, p_holm) in entry.comparisons.items()
    ]
    return pd.DataFrame(rows, columns=_COMPARISON_COLUMNS)


def _shuffles(entries: Sequence[Entry]) -> pd.DataFrame:
    return pd.DataFrame(
        {"variant": entry.name, "shuffle": shuffle, "metric": metric, "value": value}
        for entry in entries
        for metric, values in entry.shuffled.items()
        for shuffle, value in enumerate(values)
    )


def _quality(analysis: Analysis) -> pd.DataFrame:
    """Once for each way of reading the data, with the axes that tell those apart."""
    plan = analysis.plan
    axes = [axis for axis in plan.config.axes if axis.startswith(("dataset", "parcellation"))]
    frames = {}
    for arm in sorted(plan.variants, key=lambda arm: plan.studies.index(arm.study)):
        values = {axis: plan.config.variant(arm.name).axes[axis] for axis in axes}
        if (key := tuple(values.values())) not in frames:
            frames[key] = arm.study.quality.assign(**values)
    return pd.concat(frames.values(), ignore_index=True)
