"""The results as data frames, one for each CSV file. The order of their keys is the files'."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.inference.breakdown import Part, by_class, by_site
from graphfmri.inference.entry import Entry
from graphfmri.methods.models.model import predictions_from
from graphfmri.plan.plan import Analysis, Plan
from graphfmri.validation.outcomes import FoldOutcome

AxisValues = dict[str, dict[str, str]]
"""For each variant's name, its value on each axis that varies."""

_COMPARISON_COLUMNS = [
    "variant",
    "split",
    "metric",
    "difference",
    "ci_low",
    "ci_high",
    "p_value",
    "p_holm",
]


def result_frames(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Return the frames of a run, by the stems of their files."""
    summary = analysis.summary
    config = analysis.plan.config
    classes = analysis.plan.classes
    axes = {variant.name: variant.axes for variant in config.variants}
    axes["selected"] = dict.fromkeys(config.axes, "")
    entries = [summary.selected, *summary.ranked] if summary.selected else summary.variants
    predictions = [_prediction_frame(entry, axes, classes) for entry in entries]
    frames = {
        "scores": score_frame(entries, axes),
        "controls": score_frame(summary.controls, axes={}),
        "predictions": pd.concat(predictions, ignore_index=True),
        "folds": _fold_frame(entries, axes),
        "comparisons": _comparison_frame(entries),
        "quality": _quality_frame(analysis.plan),
    }
    frames |= part_frames(entries, axes, classes)
    if any(entry.shuffled for entry in entries):
        frames["shuffles"] = _shuffle_frame(entries)
    if any(entry.covariates_alone for entry in entries):
        frames["added_value"] = _added_value_frame(entries, axes)
    return frames


def _variant_columns(entry: Entry, axes: AxisValues) -> dict[str, str]:
    """Return the cells that most files start with: the name, and the value on each axis."""
    return {"variant": entry.name, **axes.get(entry.name, {})}


def score_frame(entries: Sequence[Entry], axes: AxisValues) -> pd.DataFrame:
    """Return `scores.csv` or `controls.csv`: a row for each entry, split and metric."""
    rows = []
    for entry in entries:
        for (split, metric), score in entry.scores.items():
            fold_mean, fold_se = entry.fold_mean_and_error((split, metric))
            ci_low, ci_high = score.interval
            p_value, p_familywise = entry.p_values.get((split, metric), (np.nan, np.nan))
            rows.append(
                {
                    **_variant_columns(entry, axes),
                    "split": split,
                    "metric": metric,
                    "value": score.value,
                    "fold_mean": fold_mean,
                    "fold_se": fold_se,
                    "ci_low": ci_low,
                    "ci_high": ci_high,
                    "p_value": p_value,
                    "p_familywise": p_familywise,
                }
            )
    return pd.DataFrame(rows)


def part_frames(
    entries: Sequence[Entry], axes: AxisValues, classes: list[str] | None
) -> dict[str, pd.DataFrame]:
    """Return the frames `classes` and `sites`, each only if the study has any."""
    class_rows = []
    site_rows = []
    for entry in entries:
        for split in entry.splits:
            leading = {**_variant_columns(entry, axes), "split": split}
            for part in by_site(entry, split, classes):
                site_rows.append({**leading, "site": part.name, **_part_columns(part)})
            for part in by_class(entry, split, classes or []):
                class_rows.append({**leading, "class": part.name, **_part_columns(part)})
    rows_by_file = {"classes": class_rows, "sites": site_rows}
    return {name: pd.DataFrame(rows) for name, rows in rows_by_file.items() if rows}


def _part_columns(part: Part) -> dict[str, float]:
    """Return a class's or a site's counts, and each of its scores with its interval."""
    columns: dict[str, float] = dict(part.counts)
    # A class named `samples` or `units` must not take the column of the site's total.
    clashes = any(f"n_{name}" in part.counts for name in part.class_sizes)
    prefix = "n_class_" if clashes else "n_"
    columns |= {prefix + name: size for name, size in part.class_sizes.items()}
    for metric, score in part.scores.items():
        low, high = score.interval
        columns[metric] = score.value
        columns[f"{metric}_low"] = low
        columns[f"{metric}_high"] = high
    return columns


def _prediction_frame(entry: Entry, axes: AxisValues, classes: list[str] | None) -> pd.DataFrame:
    """Return an entry's part of `predictions.csv`: a row for each test row of each fold."""
    folds = entry.outcomes
    n_test_rows = [len(fold.samples) for fold in folds]
    true_targets = np.concatenate([fold.targets[:, 0] for fold in folds])
    columns: dict[str, Any] = {
        **_variant_columns(entry, axes),
        "split": np.repeat([fold.split for fold in folds], n_test_rows),
        "repeat": np.repeat([fold.repeat for fold in folds], n_test_rows),
        "fold": np.repeat([fold.index for fold in folds], n_test_rows),
        "sample": np.concatenate([fold.samples for fold in folds]),
        "subject": np.concatenate([fold.subjects for fold in folds]),
        "y_true": _decoded(true_targets, classes),
        **decision_columns(folds, classes),
    }
    if classes and len(classes) > 2:  # a decision is then a class's code, which has no mean
        columns["training_mean"] = np.nan
        columns["baseline"] = np.nan
    else:
        columns["training_mean"] = np.repeat([fold.offsets[0] for fold in folds], n_test_rows)
        columns["baseline"] = np.concatenate([fold.baselines_or_means[:, 0] for fold in folds])
    columns["inner_sd"] = np.repeat([fold.scales[0] for fold in folds], n_test_rows)
    sites = np.concatenate([fold.sites for fold in folds])
    if sites[0]:
        columns["site"] = sites
    return pd.DataFrame(columns)


def decision_columns(outcomes: Sequence[FoldOutcome], classes: list[str] | None) -> dict[str, Any]:
    """Return `y_pred`; for two classes the `score`, and for more a `score_CLASS` for each.

    Each is (n_test_rows,) over all the outcomes. A `score` that does not apply is one NaN.
    """
    n_classes = len(classes or ())
    decisions = np.concatenate([outcome.decisions[:, 0] for outcome in outcomes])
    columns = {
        "y_pred": _decoded(predictions_from(decisions, n_classes), classes),
        "score": decisions if n_classes == 2 else np.nan,
    }
    if classes and n_classes > 2:
        class_scores = np.concatenate([_class_scores(outcome) for outcome in outcomes])
        for name, scores in zip(classes, class_scores.T, strict=True):
            columns[f"score_{name}"] = scores
    return columns


def _class_scores(outcome: FoldOutcome) -> Array:
    """Return (n_test, n_classes) the scores for the true target, with their offsets added back."""
    return np.asarray(outcome.class_scores)[:, 0] + np.asarray(outcome.class_offsets)[0]


def _decoded(targets: Array, classes: list[str] | None) -> Array:
    """Return the names of the classes with these codes. A quantity stays as it is."""
    if not classes:
        return targets
    return np.array(classes, dtype=object)[targets.astype(int)]


def _fold_frame(entries: Sequence[Entry], axes: AxisValues) -> pd.DataFrame:
    """Return `folds.csv`: each fold's own scores, and what its inner folds chose."""
    rows = []
    for entry in entries:
        for split in entry.splits:
            for position, outcome in enumerate(entry.on(split)):
                row: dict[str, Any] = {
                    **_variant_columns(entry, axes),
                    "split": split,
                    "repeat": outcome.repeat,
                    "fold": outcome.index,
                }
                if entry.sampling == "sites" and split == "cv":
                    row["site"] = outcome.sites[0]
                row["n_test"] = len(outcome.samples)
                for metric in entry.metrics:
                    row[metric.name] = entry.fold_scores[split, metric.name][position]
                rows.append(row | outcome.choice)
    return pd.DataFrame(rows)


def _comparison_frame(entries: Sequence[Entry]) -> pd.DataFrame:
    """Return `comparisons.csv`. With no baseline variant, it has only its header."""
    rows = [
        {
            "variant": entry.name,
            "split": split,
            "metric": metric,
            **vars(comparison),
            "p_holm": p_holm,
        }
        for entry in entries
        for (split, metric), (comparison, p_holm) in entry.comparisons.items()
    ]
    return pd.DataFrame(rows, columns=_COMPARISON_COLUMNS)


def _added_value_frame(entries: Sequence[Entry], axes: AxisValues) -> pd.DataFrame:
    """Return `added_value.csv`: a row for each entry with covariates, split and metric."""
    return pd.DataFrame(
        {
            **_variant_columns(entry, axes),
            "split": split,
            "metric": metric,
            "covariates_alone": added.covariates_alone.value,
            "with_features": added.with_features.value,
            **vars(added.comparison),
        }
        for entry in entries
        for (split, metric), added in entry.added_values.items()
    )


def _shuffle_frame(entries: Sequence[Entry]) -> pd.DataFrame:
    """Return `shuffles.csv`: the score on each shuffled graph."""
    return pd.DataFrame(
        {
            "variant": entry.name,
            "split": split,
            "shuffle": shuffle,
            "metric": metric,
            "value": value,
        }
        for entry in entries
        for (split, metric), values in entry.shuffled.items()
        for shuffle, value in enumerate(values)
    )


def _quality_frame(plan: Plan) -> pd.DataFrame:
    """Return `quality.csv`: the samples once for each way of reading them, with its axes."""
    axes = [axis for axis in plan.config.axes if axis.startswith(("dataset", "parcellation"))]
    frames = {}
    for arm in sorted(plan.variants, key=lambda arm: plan.studies.index(arm.study)):
        variant = plan.config.variant(arm.name)
        axis_values = {axis: variant.axes[axis] for axis in axes}
        reading = tuple(axis_values.values())
        if reading not in frames:
            frames[reading] = arm.study.quality.assign(**axis_values)
    return pd.concat(frames.values(), ignore_index=True)
