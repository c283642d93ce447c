"""What the terminal shows of a run: the finding, one table, and what to know about that table."""

from collections.abc import Iterator
from functools import partial

from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import Metric
from graphfmri.plan.plan import Analysis
from graphfmri.report.tables.score_tables import Column, TableMaker
from graphfmri.report.tables.table_formats import TERMINAL_WIDTH, Table, Tables, text_width
from graphfmri.report.text import added_value_text, table_notes, wording
from graphfmri.report.text.finding import answers

_MOST_VARIANTS = 15
_BEST_FEW = 10  # of more than `_MOST_VARIANTS`
_WIDEST_WITH_ALL_INTERVALS = TERMINAL_WIDTH + 10
"""In a wider table, the differences from the baseline variant lose their intervals."""


def make_brief(analysis: Analysis) -> Tables:
    """Return the short form of `make_tables`. Its table is of the hold-out, if there is one."""
    maker = TableMaker(analysis)
    summary = analysis.summary
    split = summary.reported_split
    if maker.variant_columns.pivot_keys:
        entries = summary.variants
        table = maker.pivot_table(split, summary.headline)
        notes = [
            maker.controls_as_note(split, [summary.headline]),
            *table_notes.legend_of_marks(analysis),
        ]
    else:
        entries = _entries_to_show(maker)
        table = _score_table(maker, entries)
        notes = []
    notes += table_notes.lead(analysis, with_details=False)
    notes += added_value_text.note_on_the_answer(summary)
    notes += table_notes.cautions(analysis)
    if not maker.variant_columns.pivot_keys:
        notes += table_notes.legend_of_columns(analysis)
    notes += maker.cells.numbered_footnotes(shown=[*entries, *summary.controls])
    return Tables(
        title=wording.title(analysis.plan),
        finding=answers(analysis),
        lead=[],
        tables=[table],
        notes=notes,
    )


def _entries_to_show(maker: TableMaker) -> list[Entry]:
    """Return all entries in the tables' order; or of many, the best few and the baseline."""
    summary = maker.summary
    if len(summary.variants) <= _MOST_VARIANTS:
        return maker.entries_in_order()
    best = [summary.selected, *summary.contenders[:_BEST_FEW], summary.baseline_variant]
    return [entry for entry in dict.fromkeys(best) if entry]


def _score_table(maker: TableMaker, entries: list[Entry]) -> Table:
    """Return the headline with its tests, and then as many other metrics as the width allows."""
    summary = maker.summary
    split = summary.reported_split
    caption = f"{wording.SPLIT_NAMES[split]} scores with 95% intervals"
    n_shown = sum(entry in summary.variants for entry in entries)
    if n_shown < len(summary.variants):
        caption += f", for {n_shown} of the {len(summary.variants)} variants"
    if n_shown < len(summary.variants) or (maker.is_ranked and split == "test"):
        caption += f", ranked by cross-validated {summary.headline.in_sentence}"
    rows = [*entries, *summary.controls]

    headline = _score_column(maker, summary.headline)
    columns = [headline, *_test_columns(maker, with_intervals=True)]
    table = maker.table(caption, columns, rows)
    if text_width(table) > _WIDEST_WITH_ALL_INTERVALS:
        return maker.table(caption, [headline, *_test_columns(maker, with_intervals=False)], rows)
    for metric in summary.metrics[1:]:
        wider = maker.table(caption, [*columns, _score_column(maker, metric)], rows)
        if text_width(wider) <= TERMINAL_WIDTH:
            columns.append(_score_column(maker, metric))
            table = wider
    return table


def _score_column(maker: TableMaker, metric: Metric) -> Column:
    split = maker.summary.reported_split
    return metric.label, partial(maker.cells.footnoted_score, metric=metric, split=split)


def _test_columns(maker: TableMaker, with_intervals: bool) -> Iterator[Column]:
    """Yield the columns of each test of the headline that ran, with short headings."""
    summary = maker.summary
    cells = maker.cells
    metric = summary.headline
    split = summary.reported_split
    if maker.settings.permutations:
        heading = "FWE p" if len(summary.variants) > 1 else "p"
        yield heading, partial(cells.p_value, metric=metric, split=split, familywise=True)
    if summary.baseline_variant:
        yield (
            "Difference",
            partial(cells.difference, metric=metric, split=split, with_interval=with_intervals),
        )
        yield "Holm p", partial(cells.holm_p_value, metric=metric, split=split)
    if any(entry.shuffled for entry in summary.variants):
        yield "Shuffled", partial(cells.shuffled_mean, metric=metric, split=split)
        yield "Graph p", partial(cells.graph_p_value, metric=metric, split=split)
