"""Lays the scores out as tables fit for a paper."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from graphfmri.config.variants import SIZE, as_text
from graphfmri.errors import counted
from graphfmri.inference.chance import SIGNIFICANT
from graphfmri.inference.metrics import Metric
from graphfmri.inference.summary import Entry
from graphfmri.methods.steps.reductions import Weigh
from graphfmri.plan.plan import Analysis
from graphfmri.report.tables.part_tables import class_table, site_table
from graphfmri.report.tables.table_formats import Table, Tables
from graphfmri.report.text import wording
from graphfmri.report.text.corrections import for_variants
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.learning_curves import describe_curves

_OWN_COLUMNS = ("graph.subband", "features.kernel", SIZE)
_SPLITS = {"cv": "Cross-validated", "test": "Hold-out"}
_PIVOT_SPLITS = {"cv": "", "test": ", hold-out"}
_ABSENT = "–"
_MOST_WEIGHT_NOTES = 3
_FEWEST_ROWS_TO_SCORE_A_FOLD = 3

Column = tuple[str, Callable[[Entry], str]]


def make_tables(analysis: Analysis) -> Tables:
    layout = Layout(analysis)
    plan, summary = analysis.plan, analysis.summary
    lead = wording.describe_study(plan)
    on_partial = {e.name: list(wording.describe_partial(e, "cv")) for e in summary.variants}
    lead += for_variants(on_partial, layout.labels)
    if summary.selected:
        score = summary.selected.scores["cv", summary.headline.name]
        lead.append(
            f"Selected: {summary.headline.label} {wording.with_interval(score)}. This is the score "
            "of choosing the variant inside each fold, and the one to report; the top rank's own "
            "score is optimistic."
        )
        if n_barred := len(summary.variants) - len(summary.eligible):
            lead.append(
                f"{counted(n_barred, 'variant')} could not be chosen, for leaving in a confound "
                "that another removes."
            )
    tables = [*(layout.pivots() if layout.pivot_keys else layout.lists()), *layout.tests()]
    tables += layout.parts()
    return Tables(wording.title(plan), lead, tables, list(layout.notes()))


@dataclass
class Layout:
    analysis: Analysis

    def __post_init__(self) -> None:
        self.plan, self.summary = self.analysis.plan, self.analysis.summary
        self.settings, self.headline = self.plan.config.settings, self.summary.headline
        self.labels = Labels(self.plan)
        self.ranked = self.settings.selected
        self.pivot_keys = [] if self.ranked else self.settings.table.columns
        self.splits = self.summary.variants[0].splits

    @cached_property
    def metrics(self) -> list[Metric]:
        one_only = self.pivot_keys and not self.settings.table.metrics
        return self.summary.tested if one_only else self.summary.metrics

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
        own = variant.axes.get(key) or (_ABSENT if value is None else as_text(value))
        given = self.labels.value(key, own)
        if key == "graph.subband" and not given and (band := self.plan.subband(entry.arm)):
            return f"{value} ({band})"
        details = [
            self.labels.value(axis, text)
            or (option.replace("_", " ") if text == "true" else f"{option} {text}")
            for axis, text in variant.telling_axes.items()
            if axis not in self.keys
            for stage, _, option in [axis.partition(".")]
            if stage == key and option
        ]
        return ", ".join([given or own, *details])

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
                yield Table(
                    caption, [*map(self.labels.heading, row_keys), *columns], rows, len(row_keys)
                )

    def parts(self) -> Iterator[Table]:
        """The leading variant by class, where classes are diagnoses or many; and by site."""
        entry, classes, design = self.summary.leader, self.labels.classes, self.plan.design
        name = self.labels.variant(entry.name)
        for split in self.splits:
            kind = _SPLITS[split]
            if len(classes) > 2 or (classes and not design.compares_within_people):
                yield class_table(entry, split, classes, f"{kind} scores by class: {name}")
            if table := site_table(
                entry, split, classes, self.metrics, f"{kind} scores by site: {name}"
            ):
                yield table

    def tests(self) -> Iterator[Table]:
        for metric in self.metrics if self.settings.table.metrics else self.summary.tested:
            yield from self._tests(metric)

    def _tests(self, metric: Metric) -> Iterator[Table]:
        key, chooses = ("cv", metric.name), self.summary.selected and metric is self.headline
        columns: list[Column] = []
        if self.summary.selected and chooses:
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
                f"Choices and tests by cross-validated {metric.in_sentence}"
                if chooses
                else f"Tests of cross-validated {metric.in_sentence}",
                columns,
                self._ordered(),
            )

    def notes(self) -> Iterator[str]:
        summary, design = self.summary, self.plan.design
        if self.pivot_keys:
            for control in summary.controls:
                cells = (f"{m.in_sentence} {self._cell('cv', m, control)}" for m in self.metrics)
                yield f"Same folds, {self.labels.variant(control.name)}: {', '.join(cells)}"
        if len({variant.dataset.model_dump_json() for variant in self.plan.config.variants}) > 1:
            yield "Counts and controls are those of the first variant that has them."
        unit = "draw" if self.plan.config.draws > 1 else design.unit_name
        yield wording.describe_intervals(summary.variants[0], unit)
        yield from wording.describe_uninformative(summary.controls)
        yield from describe_curves(self.analysis)
        yield from wording.describe_pooling(summary, self.metrics)
        if self.plan.n_classes and (
            {"ppv", "npv"} & {m.name for m in self.metrics} or not design.compares_within_people
        ):
            yield "PPV and NPV hold only where the classes are as common as in this study."
        if count := self.settings.permutations:
            repeated = any(outcome.repeat for outcome in summary.variants[0].outcomes)
            yield (
                f"* Family-wise p ≤ {SIGNIFICANT} for that metric. {count} permutations, each "
                f"tuned again: {design.scheme}.{' They test the first repeat.' * repeated}"
            )
            yield from wording.describe_smallest_p_value(
                design.smallest_p_value, design.n_units, design.unit_name
            )
        if summary.baseline:
            yield (
                f"Baseline: {self.labels.variant(summary.baseline.name)}. † marks a score that "
                f"differs from it: paired test, Holm's p ≤ {SIGNIFICANT} for that metric."
            )
        if counts := {len(e.shuffled[self.headline.name]) for e in summary.variants if e.shuffled}:
            yield (
                f"Shuffled graphs: the mean and range over {' or '.join(map(str, sorted(counts)))} "
                "node orders. Graph p is the real graph's rank among them, not corrected for the "
                "number of variants."
            )
        weights = (_learnt_weights(e, self.labels.variant(e.name)) for e in summary.ranked)
        yield from islice(filter(None, weights), _MOST_WEIGHT_NOTES)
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
        reason = entry.arm.model.when_constant if entry.arm else ""
        pooled = entry.pooled["cv"][0]
        if reason and not all(pooled.scores[rows, 0].any() for rows in pooled.fold_rows):
            texts.append(f"In some folds {reason}, so that all predictions were the same.")
        if not all(outcome.converged for outcome in entry.outcomes):
            texts.append("Some fits, perhaps only in tuning, did not converge.")
        return texts

    def _ordered(self) -> list[Entry]:
        if not self.ranked:
            return self.summary.variants
        summary = self.summary
        barred = [entry for entry in summary.ranked if entry not in summary.eligible]
        return [*filter(None, [summary.selected]), *summary.contenders, *barred]

    def _table(self, caption: str, columns: list[Column], entries: list[Entry]) -> Table:
        rows = []
        for entry in entries:
            labels, rank = [self.labels.variant(entry.name), *[""] * (len(self.keys) - 1)], ""
            if entry in self.summary.variants:
                contenders = self.summary.contenders
                rank = str(contenders.index(entry) + 1) if entry in contenders else _ABSENT
                if not self.labels.given(entry.name):
                    labels = [self.label(entry, key) for key in self.keys]
            labels = [rank, *labels] if self.ranked else labels
            rows.append(labels + [cell(entry) for _, cell in columns])
        header = [
            self.labels.heading(key) for key in (["rank", *self.keys] if self.ranked else self.keys)
        ]
        return Table(caption, header + [name for name, _ in columns], rows, len(header))

    def _cell(self, split: str, metric: Metric, entry: Entry) -> str:
        text = wording.score_of(entry, split, metric)
        if entry.is_uninformative:
            return text
        # Permutations keep the ties that a control scores by, so its p-value would mislead.
        p_value = entry.p_values.get((split, metric.name), (1, 1))[1]
        if p_value <= SIGNIFICANT and entry not in self.summary.controls:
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
        return wording.difference(found, metric, like)


def _learnt_weights(entry: Entry, label: str) -> str | None:
    if entry.arm is None or len(entry.arm.candidates) == 1:
        return None
    step = next((step for step in entry.arm.candidates[0] if isinstance(step, Weigh)), None)
    if step is None:
        return None
    means = {
        layer: np.mean([fold.choice[name] for fold in entry.on("cv")])
        for layer, name in zip(step.layers, step.choice(), strict=True)
    }
    listed = "; ".join(f"{name}: {mean:.2f}" for name, mean in means.items())
    return f"Mean weights learnt by {label} (1 is even). {listed}."


def _fold_mean(metric: Metric, entry: Entry) -> str:
    if entry.is_uninformative:
        return wording.NO_INFORMATION
    mean, error = entry.fold_mean_and_error(("cv", metric.name))
    spread = f" ± {wording.number(error, metric, mean)}" if np.isfinite(error) else ""
    return wording.figure(mean, metric) + spread


def _plain(metric: Metric, entry: Entry) -> str:
    if entry.is_uninformative:
        return wording.NO_INFORMATION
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
