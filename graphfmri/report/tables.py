"""Lays the scores out as tables fit for a paper."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from graphfmri.config.variants import as_text
from graphfmri.inference.metrics import METRICS, Metric, metrics_for
from graphfmri.inference.summary import Entry
from graphfmri.planning.plan import Analysis
from graphfmri.report import wording
from graphfmri.report.formats import Table, Tables
from graphfmri.report.wording import SIGNIFICANT

_OWN_COLUMNS = ("graph.subband", "features.kernel")
_SPLITS = {"cv": "Cross-validated", "test": "Hold-out"}
_PIVOT_SPLITS = {"cv": "", "test": ", hold-out"}
_ABSENT = "–"
_MOST_WEIGHT_NOTES = 3
_FEWEST_ROWS_TO_SCORE_A_FOLD = 3
_MATCHED = (
    "A control falls below chance when the groups are alike in it: whatever small difference the "
    "training rows show, the test rows then show its opposite. Read it as no information."
)

Column = tuple[str, Callable[[Entry], str]]


def make_tables(analysis: Analysis) -> Tables:
    layout = Layout(analysis)
    plan, summary = analysis.plan, analysis.summary
    title = plan.config.settings.name
    if any(study.simulated for study in [*plan.studies, *plan.graph_studies]):
        title += " (SIMULATED DATA)"
    lead = [
        wording.describe_data(plan),
        wording.describe_validation(plan),
        *wording.describe_ties(plan),
    ]
    if summary.selected:
        score = summary.selected.scores["cv", summary.headline.name]
        lead.append(
            f"Selected: {summary.headline.label} {wording.with_interval(score)}. This is the score "
            "of choosing the variant inside each fold, and the one to report; the top rank's own "
            "score is optimistic."
        )
    tables = [*(layout.pivots() if layout.pivot_keys else layout.lists()), *layout.tests()]
    return Tables(title, lead, tables, list(layout.notes()))


@dataclass
class Layout:
    analysis: Analysis

    def __post_init__(self) -> None:
        self.plan, self.summary = self.analysis.plan, self.analysis.summary
        self.settings, self.headline = self.plan.config.settings, self.summary.headline
        self.ranked = self.settings.selected
        self.pivot_keys = [] if self.ranked else self.settings.table.columns
        self.splits = self.summary.variants[0].splits

    @cached_property
    def metrics(self) -> list[Metric]:
        if self.settings.table.metrics:
            return [METRICS[name] for name in self.settings.table.metrics]
        if self.pivot_keys:
            return [self.headline]
        skipped = "balanced_accuracy" if self.headline.name == "accuracy" else "mse"
        others = [m for m in metrics_for(self.plan.n_classes) if m.name != skipped]
        return list(dict.fromkeys([self.headline, *others]))

    @cached_property
    def keys(self) -> list[str]:
        """The keys with a column of their own. Other axes are written into their stage's column."""
        config = self.plan.config
        keys = [*self.settings.table.rows, *self.settings.table.columns]
        if len(config.variants) == 1 or not keys:
            keys += [] if config.axes else ["features", "model"]
        if not self.pivot_keys and any(v.value("features.kernel") for v in config.variants):
            keys += ["features", "graph", "features.kernel"]
        for axis in config.axes:
            own = axis in _OWN_COLUMNS or axis.startswith("dataset.") or axis in keys
            keys.append(axis if own else axis.split(".")[0])
        return list(dict.fromkeys(keys))

    def label(self, entry: Entry, key: str) -> str:
        assert entry.arm is not None
        variant = self.plan.config.variant(entry.name)
        value = variant.value(key)
        if key == "graph.subband" and (band := self.plan.subband(entry.arm)):
            return f"{value} ({band})"
        details = [
            option.replace("_", " ") if text == "true" else f"{option} {text}"
            for axis, text in variant.telling_axes.items()
            if axis not in self.keys
            for stage, _, option in [axis.partition(".")]
            if stage == key and option
        ]
        own = variant.axes.get(key) or (_ABSENT if value is None else as_text(value))
        return ", ".join([own, *details])

    def lists(self) -> Iterator[Table]:
        """One row for each variant."""
        entries = [*self._ordered(), *self.summary.controls]
        for split in self.splits:
            pooled: list[Column] = [(m.label, partial(self._cell, split, m)) for m in self.metrics]
            yield self._table(f"{_SPLITS[split]} scores with 95% intervals", pooled, entries)
        fold_sizes = [len(outcome.samples) for outcome in self.summary.variants[0].on("cv")]
        if not self.plan.n_classes and np.median(fold_sizes) >= _FEWEST_ROWS_TO_SCORE_A_FOLD:
            means: list[Column] = [(f"CV {m.label}", partial(_fold_mean, m)) for m in self.metrics]
            if "test" in self.splits:
                means += [(f"Hold-out {m.label}", partial(_plain, m)) for m in self.metrics]
            over = "draws" if self.plan.config.draws > 1 else "folds"
            yield self._table(
                f"Mean ± standard error over {over}, each scored on its own", means, entries
            )

    def pivots(self) -> Iterator[Table]:
        """One table for each split and metric, with some keys across the top."""
        row_keys = [key for key in self.keys if key not in self.pivot_keys]
        grid: dict[tuple[str, ...], dict[str, Entry]] = {}
        orders: list[dict[str, int]] = [{} for _ in row_keys]
        for entry in self.summary.variants:
            row = tuple(self.label(entry, key) for key in row_keys)
            column = ", ".join(self.label(entry, key) for key in self.pivot_keys)
            grid.setdefault(row, {})[column] = entry
            for order, label in zip(orders, row, strict=True):
                order.setdefault(label, len(order))
        labels = sorted(grid, key=lambda row: [o[x] for o, x in zip(orders, row, strict=True)])
        columns = list(dict.fromkeys(column for cells in grid.values() for column in cells))
        for split in self.splits:
            for metric in self.metrics:
                cell = partial(self._cell, split, metric)
                rows = [
                    [*row, *(cell(grid[row][c]) if c in grid[row] else _ABSENT for c in columns)]
                    for row in labels
                ]
                caption = f"{metric.label} with 95% intervals{_PIVOT_SPLITS[split]}"
                yield Table(caption, [*map(_heading, row_keys), *columns], rows, len(row_keys))

    def tests(self) -> Iterator[Table]:
        metric, key = self.headline, ("cv", self.headline.name)
        columns: list[Column] = []
        if self.summary.selected:
            n_folds, chosen = len(self.summary.selected.on("cv")), self.summary.times_chosen
            columns.append(("Chosen", lambda e: f"{chosen[e.name]}/{n_folds}" if e.arm else ""))
        if self.settings.permutations:
            columns += [
                (name, partial(_p_value, key, i)) for i, name in enumerate(["p", "Family-wise p"])
            ]
        if self.summary.baseline:
            columns.append(("Difference", partial(self._difference, metric)))
            columns.append(("Holm p", partial(_holm, metric)))
        if any(entry.shuffled for entry in self.summary.variants):
            columns.append(("Shuffled graphs", partial(_shuffled, metric)))
            columns.append(("Graph p", partial(_graph_p_value, metric)))
        if columns:
            yield self._table(
                f"Choices and tests by cross-validated {_lowered(metric)}"
                if self.summary.selected
                else f"Tests of cross-validated {_lowered(metric)}",
                columns,
                self._ordered(),
            )

    def notes(self) -> Iterator[str]:
        summary, design = self.summary, self.plan.design
        if self.pivot_keys:
            for control in summary.controls:
                yield f"Same folds, {control.name}: {self._cell('cv', self.metrics[0], control)}"
        if len({variant.dataset.model_dump_json() for variant in self.plan.config.variants}) > 1:
            yield "Counts and controls are those of the first variant that has them."
        unit = "draw" if self.plan.config.draws > 1 else design.unit_name
        yield f"Intervals are approximate, with the {unit} as the unit."
        if definition := wording.describe_pooling(summary, self.metrics):
            yield definition
        if count := self.settings.permutations:
            repeated = any(outcome.repeat for outcome in summary.variants[0].outcomes)
            yield (
                f"* Family-wise p ≤ {SIGNIFICANT}. {count} permutations, each tuned again: "
                f"{design.scheme}.{' They test the first repeat.' if repeated else ''}"
            )
            if design.smallest_p_value > SIGNIFICANT / 2:
                yield (
                    "These permutations are too few, or too alike, for any p-value below "
                    f"{design.smallest_p_value:.2g}."
                )
        if summary.baseline:
            yield (
                f"The baseline is {summary.baseline.name}. † marks a score that differs from it: "
                f"paired test, Holm's p ≤ {SIGNIFICANT} for that metric."
            )
        if counts := {len(e.shuffled[self.headline.name]) for e in summary.variants if e.shuffled}:
            yield (
                f"Shuffled graphs: the mean and range over {' or '.join(map(str, sorted(counts)))} "
                "node orders. Graph p is the real graph's rank among them, not corrected for the "
                "number of variants."
            )
        yield from islice(filter(None, map(_learnt_weights, summary.ranked)), _MOST_WEIGHT_NOTES)
        if self.ranked and not summary.selected:
            yield "The variants do not share their folds, so there is no selected estimate."
        for number, text in enumerate(self.footnotes, 1):
            yield f"({number}) {text}"

    @cached_property
    def footnotes(self) -> list[str]:
        return list(
            dict.fromkeys(
                t
                for e in [*self.summary.entries, *self.summary.controls]
                for t in self._footnotes_of(e)
            )
        )

    def _footnotes_of(self, entry: Entry) -> list[str]:
        is_variant = entry.arm is not None and entry.arm.role == "variant"
        texts = [*self.plan.footnotes(entry.arm)] if entry.arm and is_variant else []
        if not all(outcome.converged for outcome in entry.outcomes):
            texts.append("Some fits, perhaps only in tuning, did not converge.")
        return (
            [*texts, _MATCHED]
            if entry.arm and not is_variant and _is_below_chance(entry)
            else texts
        )

    def _ordered(self) -> list[Entry]:
        if not self.ranked:
            return self.summary.variants
        return [*filter(None, [self.summary.selected]), *self.summary.ranked]

    def _table(self, caption: str, columns: list[Column], entries: list[Entry]) -> Table:
        rows = []
        for entry in entries:
            if entry in self.summary.variants:
                labels = [self.label(entry, key) for key in self.keys]
                rank = str(self.summary.ranked.index(entry) + 1)
            else:
                labels, rank = [entry.name, *[""] * (len(self.keys) - 1)], ""
            labels = [rank, *labels] if self.ranked else labels
            rows.append(labels + [cell(entry) for _, cell in columns])
        header = [_heading(key) for key in (["rank", *self.keys] if self.ranked else self.keys)]
        return Table(caption, header + [name for name, _ in columns], rows, len(header))

    def _cell(self, split: str, metric: Metric, entry: Entry) -> str:
        text = wording.with_interval(entry.scores[split, metric.name])
        if entry.p_values.get((split, metric.name), (1, 1))[1] <= SIGNIFICANT:
            text += " *"
        if split == "cv" and entry.comparisons and entry.comparisons[metric.name][1] <= SIGNIFICANT:
            text += " †"
        if split == "cv" and metric is self.metrics[0]:
            text += "".join(f" ({self.footnotes.index(t) + 1})" for t in self._footnotes_of(entry))
        return text

    def _difference(self, metric: Metric, entry: Entry) -> str:
        if entry is self.summary.baseline:
            return "baseline"
        found, like = entry.comparisons[metric.name][0], entry.scores["cv", metric.name].value
        value, low, high = (
            wording.number(figure, metric, like, signed=True)
            for figure in (found.difference, found.ci_low, found.ci_high)
        )
        return f"{value} [{low}, {high}]"


def _learnt_weights(entry: Entry) -> str | None:
    folds = entry.on("cv")
    names = [name for name in folds[0].choice if name.startswith("weight ")]
    if not (names and entry.arm and len(entry.arm.candidates) > 1):
        return None
    means = {n.removeprefix("weight "): np.mean([o.choice[n] for o in folds]) for n in names}
    listed = "; ".join(f"{name}: {mean:.2f}" for name, mean in means.items())
    return f"Mean weights learnt by {entry.name} (1 is even). {listed}."


def _is_below_chance(entry: Entry) -> bool:
    chance = {"auc": 0.5, "pearson": 0, "balanced_accuracy": 1 / max(entry.n_classes, 1)}
    scores = {name: entry.scores.get(("cv", name)) for name in chance}
    return any(score and score.value < chance[name] - 0.05 for name, score in scores.items())


def _heading(key: str) -> str:
    return key.split(".")[-1].replace("_", " ").capitalize()


def _lowered(metric: Metric) -> str:
    return metric.label.lower() if metric.counts_errors else metric.label


def _fold_mean(metric: Metric, entry: Entry) -> str:
    mean, error = entry.fold_mean_and_error(("cv", metric.name))
    spread = f" ± {wording.number(error, metric, mean)}" if np.isfinite(error) else ""
    return wording.figure(mean, metric) + spread


def _plain(metric: Metric, entry: Entry) -> str:
    return wording.figure(entry.scores["test", metric.name].value, metric)


def _p_value(key: tuple[str, str], index: int, entry: Entry) -> str:
    return wording.p_value(entry.p_values.get(key, (np.nan, np.nan))[index])


def _holm(metric: Metric, entry: Entry) -> str:
    return wording.p_value(entry.comparisons[metric.name][1]) if entry.comparisons else ""


def _shuffled(metric: Metric, entry: Entry) -> str:
    if not entry.shuffled:
        return ""
    values = entry.shuffled[metric.name]
    low, high = (
        wording.number(bound, metric, values.mean()) for bound in (values.min(), values.max())
    )
    return f"{wording.figure(values.mean(), metric)} ({low} to {high})"


def _graph_p_value(metric: Metric, entry: Entry) -> str:
    return wording.p_value(entry.shuffle_p_value(metric)) if entry.shuffled else ""
