"""ROC curves, averaged over folds and repeats just as AUC is, so that their area is the table's."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from graphfmri.arrays import Array
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import METRICS, auc, auc_sets
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.report.figures.captions import all_repeats, subject_of
from graphfmri.report.figures.drawing import (
    BLUE,
    LIGHT_GREY,
    REFERENCE_LINE,
    Exhibit,
    add_legend,
    canvas,
    colour,
    short,
)
from graphfmri.report.text import number_formats
from graphfmri.report.text.display_names import Labels

_MOST_NAMED_CURVES = 6


class _Curve(NamedTuple):
    """The (n_points,) corners of an ROC curve, from (0, 0) to (1, 1)."""

    false_positive_rates: Array
    sensitivities: Array


def roc_exhibit(entry: Entry, split: str, labels: Labels) -> Exhibit | None:
    """Return the figure `roc`: the positive class's curve, or each class's and their mean.

    There is none if AUC is undefined, as for a hold-out of one class.
    """
    area = entry.scores[split, "auc"].value
    if np.isnan(area):
        return None
    classes = labels.classes
    repeats = [pooled.truth_only() for pooled in entry.pooled[split]]
    codes = [1] if len(classes) == 2 else range(len(classes))
    by_repeat = [_curves_by_class(pooled, codes) for pooled in repeats]
    overall = _mean_curve(_mean_curve(curves.values()) for curves in by_repeat)

    figure = canvas(2.9)
    axes = figure.subplots()
    caption = (
        f"{subject_of(entry, split, labels)} Moving the model's threshold trades specificity for "
        "sensitivity, and AUC is the area under that curve."
    )
    if len(classes) == 2:
        _draw(axes, overall, _with_area(classes[1], area), BLUE)
    else:
        caption += " Each class is set against all the others."
        always_tested = [code for code in codes if all(code in curves for curves in by_repeat)]
        for index, code in enumerate(always_tested):
            curve = _mean_curve(curves[code] for curves in by_repeat)
            if len(always_tested) > _MOST_NAMED_CURVES:
                _draw(axes, curve, "Each class", LIGHT_GREY, width=0.5)
            else:
                areas = [auc(pooled.of_class(code)).values[0] for pooled in repeats]
                label = _with_area(classes[code], float(np.mean(areas)))
                _draw(axes, curve, label, colour(index), width=0.8)
        _draw(axes, overall, _with_area("Mean", area), "black")
    axes.plot([0, 100], [0, 100], label="Guessing", **REFERENCE_LINE)
    axes.set(xlabel="100 − specificity (%)", ylabel="Sensitivity (%)", aspect="equal")
    add_legend(figure)

    averaged = []
    if len(auc_sets(repeats[0].of_class(1))) > 1:
        averaged.append("the left-out sites" if repeats[0].by_site else "the folds")
    if len(repeats) > 1:
        averaged.append(f"the {all_repeats(entry, split)}")
    if averaged:
        caption += f" Curves are averaged over {' and '.join(averaged)}, as AUC is."
    return Exhibit("roc", "ROC curve", caption, figure)


def _with_area(name: str, area: float) -> str:
    return f"{short(name, 30)} (AUC {number_formats.number(area, METRICS['auc'])})"


def _draw(axes: Axes, curve: _Curve, label: str, ink: str, width: float = 1.2) -> None:
    x = 100 * curve.false_positive_rates
    y = 100 * curve.sensitivities
    axes.plot(x, y, color=ink, linewidth=width, label=label)


def _curves_by_class(pooled: Pooled, codes: Iterable[int]) -> dict[int, _Curve]:
    """Return one repeat's curve for each of these classes that it tests: a mean over `auc_sets`."""
    by_class = {}
    for code in codes:
        against_others = pooled.of_class(code)
        is_positive = against_others.targets[:, 0] == 1
        curves = [
            _curve(is_positive[rows], against_others.scores[rows, 0])
            for rows in auc_sets(against_others)
            if is_positive[rows].any() and not is_positive[rows].all()
        ]
        if curves:
            by_class[code] = _mean_curve(curves)
    return by_class


def _curve(is_positive: Array, scores: Array) -> _Curve:
    """Return the curve of (n_rows,) scores. Rows that tie give one slanted line.

    It equals scikit-learn's `roc_curve`, whose checks would take seconds for many classes' folds.
    """
    _, places = np.unique(-scores, return_inverse=True)  # 0 for the highest score
    n_positive = np.append(0, np.bincount(places, is_positive).cumsum())
    n_negative = np.append(0, np.bincount(places, ~is_positive).cumsum())
    return _Curve(n_negative / n_negative[-1], n_positive / n_positive[-1])


def _mean_curve(curves: Iterable[_Curve]) -> _Curve:
    """Return the mean sensitivity at each false positive rate. Its area is the mean of the areas.

    A curve can rise vertically, so each rate gets two points: the foot of that step, and its top.
    """
    curves = list(curves)
    rates = np.unique(np.concatenate([curve.false_positive_rates for curve in curves]))
    # Of several points at one rate, `interp` takes the last. So the mirrored curve gives the first.
    tops = np.mean([np.interp(rates, x, y) for x, y in curves], axis=0)
    feet = np.mean([np.interp(-rates, -x[::-1], y[::-1]) for x, y in curves], axis=0)
    return _Curve(rates.repeat(2), np.column_stack([feet, tops]).ravel())
