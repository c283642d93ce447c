"""Decides which tables a run gets, and lays out their rows and columns."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import Metric
from graphfmri.plan.plan import Analysis
from graphfmri.report.tables.part_tables import class_table, site_table
from graphfmri.report.tables.score_cells import ScoreCells
from graphfmri.report.tables.table_formats import Table, Tables
from graphfmri.report.tables.variant_columns import ABSENT, VariantColumns, names_in_files
from graphfmri.report.text import added_value_text, table_notes, wording
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.finding import answers

_FEWEST_ROWS_TO_SCORE_A_FOLD = 3  # the correlation of two rows is always ±1

Column = tuple[str, Callable[[Entry], str]]
"""A heading, and the function that gives an entry's cell under it."""


def make_tables(analysis: Analysis) -> Tables:
    """Return all of `table.md`: the finding, the tables, and the sentences around them."""
    maker = TableMaker(analysis)
    summary = analysis.summary
    notes: list[str] = []
    if maker.variant_columns.pivot_keys:
        tables = [maker.pivot_table(*each) for each in product(maker.splits, maker.metrics)]
        notes += [maker.controls_as_note(split, maker.metrics) for split in maker.splits]
    else:
        tables = [*maker.score_tables(), *maker.fold_mean_tables()]
    tables += maker.test_tables()
    tables += maker.added_value_tables()
    tables += maker.class_and_site_tables()

    notes += added_value_text.notes(summary)
    notes += table_notes.notes(analysis, maker.metrics)
    notes += maker.cells.numbered_footnotes(shown=[*summary.entries, *summary.controls])
    return Tables(
        title=wording.title(analysis.plan),
        finding=answers(analysis),
        lead=table_notes.lead(analysis),
        tables=tables,
        notes=notes,
        appendix=[names_in_files(maker.labels)],
    )


class TableMaker:
    """One method for each sort of table. Each yields as many as apply, which may be none."""

    def __init__(self, analysis: Analysis) -> None:
        self.plan = analysis.plan
        self.summary = analysis.summary
        self.settings = self.plan.config.settings
        self.labels = Labels(self.plan)
        self.variant_columns = VariantColumns(self.labels)
        self.is_ranked = self.settings.selected
        self.splits = self.summary.variants[0].splits[::-1]  # a hold-out is what gets reported
        # Each metric takes a whole pivot table, so few are shown unless the config lists them.
        if self.variant_columns.pivot_keys and not self.settings.table.metrics:
            self.metrics = self.summary.tested_metrics
        else:
            self.metrics = self.summary.metrics
        self.cells = ScoreCells(self.plan, self.summary, self.metrics)

    def score_tables(self) -> Iterator[Table]:
        """Yield for each split a row for each variant and control, and a column for each metric."""
        entries = [*self.entries_in_order(), *self.summary.controls]
        for split in self.splits:
            columns: list[Column] = [
                (metric.label, partial(self.cells.marked_score, metric=metric, split=split))
                for metric in self.metrics
            ]
            caption = f"{wording.SPLIT_NAMES[split]} scores with 95% intervals"
            yield self.table(caption, columns, entries)

    def fold_mean_tables(self) -> Iterator[Table]:
        """Yield the mean over the folds' own scores, for a quantity whose folds can be scored."""
        fold_sizes = [len(outcome.samples) for outcome in self.summary.variants[0].on("cv")]
        if self.plan.n_classes or np.median(fold_sizes) < _FEWEST_ROWS_TO_SCORE_A_FOLD:
            return
        columns: list[Column] = [
            (f"CV {metric.label}", partial(self.cells.fold_mean, metric=metric))
            for metric in self.metrics
        ]
        if "test" in self.splits:
            columns += [
                (f"Hold-out {metric.label}", partial(self.cells.holdout_score, metric=metric))
                for metric in self.metrics
            ]
        averaged = "draws" if self.plan.config.draws > 1 else "folds"
        caption = f"Mean ± standard error over {averaged}, each scored on its own"
        if averaged == "folds":
            caption += " (only for comparison with papers that report this)"
        yield self.table(caption, columns, [*self.entries_in_order(), *self.summary.controls])

    def pivot_table(self, split: str, metric: Metric) -> Table:
        """Return the scores of one split and metric, with `table.columns` across the top."""
        pivot_keys = self.variant_columns.pivot_keys
        row_keys = [key for key in self.variant_columns.keys if key not in pivot_keys]
        grid: dict[tuple[str, ...], dict[str, Entry]] = {}  # by row labels, then by heading
        for entry in self.summary.variants:
            row_labels, heading = self.variant_columns.place_in_pivot(entry.name)
            grid.setdefault(row_labels, {})[heading] = entry
        headings = list(dict.fromkeys(heading for row in grid.values() for heading in row))
        header = [*(self.labels.heading(key) for key in row_keys), *headings]

        rows = []
        for row_labels in _grouped(list(grid)):
            scores = {
                heading: self.cells.marked_score(entry, metric, split)
                for heading, entry in grid[row_labels].items()
            }
            rows.append([*row_labels, *(scores.get(name, ABSENT) for name in headings)])
        caption = f"{wording.SPLIT_NAMES[split]} {metric.in_sentence} with 95% intervals"
        return Table(caption, header, rows, n_labels=len(row_keys))

    def controls_as_note(self, split: str, metrics: list[Metric]) -> str:
        """Return a sentence with the controls' scores, for a pivot table has no rows for them."""
        described = []
        for control in self.summary.controls:
            scores = [
                f"{metric.in_sentence} {self.cells.marked_score(control, metric, split)}"
                for metric in metrics
            ]
            described.append(f"{self.labels.variant(control.name)} ({', '.join(scores)})")
        where = "the hold-out" if split == "test" else "the same folds"
        return f"Scores without the scans, on {where}: {'; '.join(described)}."

    def test_tables(self) -> Iterator[Table]:
        """Yield the p-values of each split and metric, and the choices of `selected`."""
        for split, metric in product(self.splits, self.metrics):
            columns = self._test_columns(metric, split)
            if self.summary.selected and metric is self.summary.headline and split == "cv":
                columns.insert(0, ("Chosen", self.cells.times_chosen))
                caption = f"Choices and tests by cross-validated {metric.in_sentence}"
            else:
                caption = f"Tests of {wording.SPLIT_NAMES[split].lower()} {metric.in_sentence}"
            if columns:
                yield self.table(caption, columns, self.entries_in_order())

    def _test_columns(self, metric: Metric, split: str) -> list[Column]:
        """Return the columns of each test that ran."""
        cells = self.cells
        columns: list[Column] = []
        p_value = partial(cells.p_value, metric=metric, split=split)
        if self.settings.permutations:
            columns.append(("p", partial(p_value, familywise=False)))
        if self.settings.permutations and len(self.summary.variants) > 1:
            columns.append(("Family-wise p", partial(p_value, familywise=True)))
        if self.summary.baseline_variant:
            columns += [
                ("Difference", partial(cells.difference, metric=metric, split=split)),
                ("Holm p", partial(cells.holm_p_value, metric=metric, split=split)),
            ]
        if any(entry.shuffled for entry in self.summary.variants):
            columns += [
                ("Shuffled graphs", partial(cells.shuffled_scores, metric=metric, split=split)),
                ("Graph p", partial(cells.graph_p_value, metric=metric, split=split)),
            ]
        return columns

    def added_value_tables(self) -> Iterator[Table]:
        """Yield for each split a row for each metric of each variant that has covariates."""
        entries = [entry for entry in self.entries_in_order() if entry.covariates_alone]
        if not entries:
            return
        labels = [*self.variant_columns.headings, "Metric"]
        for split in self.splits:
            rows = []
            for entry, metric in product(entries, self.metrics):
                figures = added_value_text.cells(entry, split, metric)
                rows.append([*self.variant_columns.cells(entry.name), metric.label, *figures])
            caption = (
                f"{wording.SPLIT_NAMES[split]} added value of the features, with 95% intervals"
            )
            yield Table(caption, [*labels, *added_value_text.HEADINGS], rows, n_labels=len(labels))

    def class_and_site_tables(self) -> Iterator[Table]:
        """Yield the leader's scores by class, where classes are diagnoses or many; and by site."""
        leader = self.summary.leader
        name = self.labels.variant(leader.name)
        classes = self.labels.classes
        are_diagnoses = bool(classes) and not self.plan.design.compares_within_people
        for split in self.splits:
            split_name = wording.SPLIT_NAMES[split]
            if len(classes) > 2 or are_diagnoses:
                yield class_table(leader, split, classes, f"{split_name} scores by class: {name}")
            caption = f"{split_name} scores by site: {name}"
            by_site = site_table(leader, split, classes, self.metrics, caption)
            if by_site:
                yield by_site

    def entries_in_order(self) -> list[Entry]:
        """Return the config's order; or if ranked, `selected`, the contenders, then the rest."""
        summary = self.summary
        if not self.is_ranked:
            return summary.variants
        selected = [summary.selected] if summary.selected else []
        barred = [entry for entry in summary.ranked if entry not in summary.eligible]
        return [*selected, *summary.contenders, *barred]

    def table(self, caption: str, columns: list[Column], entries: list[Entry]) -> Table:
        """Return a row for each entry: its rank if ranked, what it is, and then the columns."""
        labels = self.variant_columns.headings
        if self.is_ranked:
            labels = ["Rank", *labels]
        header = [*labels, *(heading for heading, _ in columns)]
        rows = []
        for entry in entries:
            rank = [self._rank(entry)] if self.is_ranked else []
            figures = [cell_of(entry) for _, cell_of in columns]
            rows.append([*rank, *self.variant_columns.cells(entry.name), *figures])
        return Table(caption, header, rows, n_labels=len(labels))

    def _rank(self, entry: Entry) -> str:
        if entry not in self.summary.variants:
            return ""
        contenders = self.summary.contenders
        return str(contenders.index(entry) + 1) if entry in contenders else ABSENT


def _grouped(rows: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Return the rows sorted column by column, with labels in the order of their first appearance.

    So (b, 1), (a, 1), (b, 2) become (b, 1), (b, 2), (a, 1).
    """
    columns = list(zip(*rows, strict=True))

    def first_appearances(row: tuple[str, ...]) -> list[int]:
        return [column.index(label) for column, label in zip(columns, row, strict=True)]

    return sorted(rows, key=first_appearances)
