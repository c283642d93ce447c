"""The predictions behind the finding: against the truth, and unit by unit."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from graphfmri.arrays import Array
from graphfmri.errors import counted, plural
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import METRICS
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.inference.summary import Summary
from graphfmri.numerics.groups import centred_within, group_codes, group_means
from graphfmri.report.figures.captions import all_repeats, subject_of
from graphfmri.report.figures.drawing import (
    BLUE,
    ORANGE,
    REFERENCE_LINE,
    Exhibit,
    add_legend,
    bin_edges,
    canvas,
    short,
    wrapped,
)
from graphfmri.report.figures.roc_figure import roc_exhibit
from graphfmri.report.figures.score_figures import axis_label, axis_scale
from graphfmri.report.text import number_formats
from graphfmri.report.text.display_names import Labels

_MOST_UNITS_AS_BARS = 36
_MOST_CLASSES_WITH_COUNTS = 4
_MOST_CLASSES_WITH_SHARES = 8
_MOST_NAMED_CLASSES = 30
_LETTERS_ACROSS_THE_MATRIX = 40


def prediction_exhibits(summary: Summary, labels: Labels) -> Iterator[Exhibit]:
    """Yield the figure `predictions`; `roc` for classes; and `subjects` if units repeat."""
    leader = summary.leader
    split = summary.reported_split
    if labels.classes:
        yield _confusion(leader, split, labels)
        roc = roc_exhibit(leader, split, labels)
        if roc:
            yield roc
    else:
        yield _scatter(leader, split, labels)
    units = leader.pooled[split][0].units
    if 1 < len(set(units)) < len(units):
        yield _unit_scores(leader, split, labels)


def _scatter(entry: Entry, split: str, labels: Labels) -> Exhibit:
    """Return the first repeat's predicted against its true values, as Pearson's r compares them."""
    pooled = entry.pooled[split][0].truth_only()
    true = pooled.targets
    predicted = pooled.predictions
    subtracted = []
    r_name = "r"
    caption = f"{subject_of(entry, split, labels)} Each dot is a sample"
    repeats = all_repeats(entry, split)
    caption += f", in the first of the {repeats}." if repeats else "."
    if pooled.is_partial:
        true = true - pooled.baselines
        predicted = predicted - pooled.baselines
        subtracted.append("confounds")
        r_name = "Partial r"
        caption += (
            " The confounds that were regressed out predict part of the target by themselves. "
            "That part is subtracted on both axes, so the dots show only what the features add."
        )
    if pooled.by_site:
        true = centred_within(true, pooled.site_groups)
        predicted = centred_within(predicted, pooled.site_groups)
        subtracted.append("site means")
        r_name += " within sites"
        caption += (
            " Each left-out site's mean is subtracted on both axes, since r is taken within sites. "
            "An error that a whole site shares counts in RMSE, but does not show here."
        )
    r_text = number_formats.number(entry.scores[split, "pearson"].value, METRICS["pearson"])
    caption += _remark_on_r(r_text, true[:, 0], predicted[:, 0], pooled, repeats)

    figure = canvas(3.1)
    axes = figure.subplots()
    axes.scatter(
        true, predicted, s=7, color=BLUE, alpha=0.5, linewidths=0, label=f"{r_name} = {r_text}"
    )
    low, high = bin_edges(np.concatenate([true, predicted]), count=1)
    margin = 0.04 * (high - low)
    limits = (low - margin, high + margin)
    axes.plot(limits, limits, label="Predicted = true", **REFERENCE_LINE)
    quantity = short(labels.target, 40)
    if subtracted:
        quantity += f",\nless {' and '.join(subtracted)}"
    axes.set(xlabel=f"True {quantity}", ylabel=f"Predicted {quantity}")
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    add_legend(figure)
    return Exhibit("predictions", "Predicted against true values", caption, figure)


def _remark_on_r(r_text: str, true: Array, predicted: Array, pooled: Pooled, repeats: str) -> str:
    """Return a space and a sentence if the dots' own correlation is not the reported `r_text`."""
    if r_text == number_formats.UNDEFINED or not (np.ptp(true) and np.ptp(predicted)):
        return ""
    r_of_dots = number_formats.number(np.corrcoef(true, predicted)[0, 1], METRICS["pearson"])
    reasons = []
    if repeats:
        reasons.append(f"is the mean of the {repeats}")
    if len(pooled.fold_rows) > 1:
        reasons.append("corrects for the shifts in level and spread between the folds' models")
    if r_of_dots == r_text or not reasons:
        return ""
    return (
        f" Report r = {r_text}, which {', and '.join(reasons)}. Without that, the dots would give "
        f"r = {r_of_dots}."
    )


def _confusion(entry: Entry, split: str, labels: Labels) -> Exhibit:
    """Return the confusion matrix as shares of each true class, averaged over the repeats."""
    classes = labels.classes
    n_classes = len(classes)
    counts = np.array([_confusion_counts(pooled) for pooled in entry.pooled[split]])
    sizes = counts.sum(axis=2, keepdims=True)  # (n_repeats, n_classes, 1)
    shares = (counts / np.where(sizes > 0, sizes, np.nan)).mean(axis=0)
    # Where repeats test other numbers of a class, a mean count would not match the mean share.
    shows_counts = n_classes <= _MOST_CLASSES_WITH_COUNTS and (sizes == sizes[0]).all()

    figure = canvas(min(1.6 + 0.35 * n_classes, 3.6))
    axes = figure.subplots()
    image = axes.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    figure.colorbar(image, location="top", aspect=35, label="Share of the true class (%)")
    if n_classes <= _MOST_CLASSES_WITH_SHARES:
        _write_in_cells(axes, shares, counts.mean(axis=0) if shows_counts else None)
    if n_classes <= _MOST_NAMED_CLASSES:
        _name_classes(axes, classes, sizes=sizes[0, :, 0])
    axes.set(xlabel="Predicted", ylabel="True")
    axes.spines[:].set_visible(False)

    caption = f"{subject_of(entry, split, labels)} Each row shows how one class was predicted"
    caption += ", with numbers of samples in brackets." if shows_counts else "."
    if n_classes == 2:
        caption += " The diagonal holds specificity, and then sensitivity."
    else:
        caption += " The diagonal holds each class's sensitivity."
    repeats = all_repeats(entry, split)
    if repeats:
        caption += f" The cells are means over the {repeats}."
    return Exhibit("predictions", "Confusion matrix", caption, figure)


def _confusion_counts(pooled: Pooled) -> Array:
    """Return (n_classes, n_classes) the numbers of rows, by true and then by predicted class."""
    counts = np.zeros((pooled.n_classes, pooled.n_classes), dtype=int)
    np.add.at(counts, (pooled.targets[:, 0].astype(int), pooled.predictions[:, 0].astype(int)), 1)
    return counts


def _name_classes(axes: Axes, classes: list[str], sizes: Array) -> None:
    """Name the rows, with their (n_classes,) sizes as the table has them, and the columns."""
    n_classes = len(classes)
    if n_classes <= _MOST_CLASSES_WITH_COUNTS:  # few enough for names of several lines
        rows = [
            f"{wrapped(name, 14)}\n(n = {size})" for name, size in zip(classes, sizes, strict=True)
        ]
        columns = [wrapped(name, _LETTERS_ACROSS_THE_MATRIX // n_classes) for name in classes]
        axes.set_xticks(range(n_classes), columns)
    else:
        columns = [short(name, 20) for name in classes]
        rows = [f"{name} (n = {size})" for name, size in zip(columns, sizes, strict=True)]
        axes.set_xticks(range(n_classes), columns, rotation=90)
    axes.set_yticks(range(n_classes), rows)
    axes.tick_params(length=0, labelsize=np.clip(26 / n_classes, 5, 7))


def _write_in_cells(axes: Axes, shares: Array, counts: Array | None) -> None:
    """Write each share as the table writes a sensitivity, above its count if there are counts."""
    n_classes = len(shares)
    metric = METRICS["sensitivity"]
    size = np.clip(40 / n_classes, 5, 7)  # so that it fits its cell
    for (row, column), share in np.ndenumerate(shares):
        if n_classes > _MOST_CLASSES_WITH_COUNTS:  # there is no room for a % sign
            text = number_formats.number(share, metric)
        else:
            text = number_formats.number_with_unit(share, metric)
        if counts is not None:
            text += f"\n({counts[row, column].round(1):.10g})"
        ink = "white" if share > 0.6 else "black"
        axes.text(column, row, text, ha="center", va="center", color=ink, size=size)


def _unit_scores(entry: Entry, split: str, labels: Labels) -> Exhibit:
    """Return each unit's accuracy or RMSE: as sorted bars, or for many units as a histogram."""
    repeats = entry.pooled[split]
    over_repeats = f", over the {all_repeats(entry, split)}" if len(repeats) > 1 else ""
    if entry.sampling == "draws" and len(repeats) > 1:  # each draw has units of its own
        repeats = repeats[:1]
        over_repeats = ", in the first draw"
    units = group_codes(np.concatenate([pooled.units for pooled in repeats]))
    true = np.concatenate([pooled.targets[:, 0] for pooled in repeats])
    predicted = np.concatenate([pooled.predictions[:, 0] for pooled in repeats])
    if entry.n_classes:
        metric = METRICS["accuracy"]
        scores = axis_scale(metric) * group_means(predicted == true, units)
    else:
        metric = METRICS["rmse"]
        scores = np.sqrt(group_means((predicted - true) ** 2, units))
    overall = entry.scores[split, metric.name].value
    overall_label = f"All samples: {number_formats.number_with_unit(overall, metric)}"
    unit_name = labels.plan.design.unit_name
    unit = short(unit_name, 20)

    figure = canvas(1.9)
    axes = figure.subplots()
    if len(scores) > _MOST_UNITS_AS_BARS:
        axes.hist(
            scores, bin_edges(scores, 20).tolist(), color=BLUE, label=plural(unit).capitalize()
        )
        axes.axvline(axis_scale(metric) * overall, color=ORANGE, label=overall_label)
        axes.set(xlabel=axis_label(metric), ylabel=f"Number of {plural(unit)}")
    else:
        # Without their ids, since the report is passed on.
        axes.bar(range(len(scores)), np.sort(scores), color=BLUE, label=f"One {unit}")
        axes.axhline(axis_scale(metric) * overall, color=ORANGE, label=overall_label)
        axes.set(xlabel=f"Each {unit}, in order", ylabel=axis_label(metric), xticks=[])
        axes.margins(x=0.01)
    add_legend(figure)
    caption = (
        f"{subject_of(entry, split, labels)} The {metric.in_sentence} of each of "
        f"{counted(len(scores), unit_name)}{over_repeats}."
    )
    return Exhibit("subjects", f"Each {unit_name}", caption, figure)
