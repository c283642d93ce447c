"""Tables of one variant's scores for each class, and for each site."""

from collections.abc import Iterable

from graphfmri.inference.breakdown import Part, by_class, by_site
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import METRICS_OF_A_CLASS, Metric
from graphfmri.report.tables.table_formats import Table
from graphfmri.report.text.number_formats import with_interval


def class_table(entry: Entry, split: str, classes: list[str], caption: str) -> Table:
    """Return a row for each class against the others, or of two classes the positive one's."""
    parts = list(by_class(entry, split, classes))
    metrics = METRICS_OF_A_CLASS
    if len(classes) == 2:
        parts = parts[1:]  # the other row would only mirror it
        metrics = [metric for metric in metrics if metric.name != "auc"]  # it is the overall AUC
    header = ["Class", "Samples", *(metric.label for metric in metrics)]
    rows = [_row(part, [part.counts["n_samples"]], metrics) for part in parts]
    return Table(caption, header, rows, n_labels=1)


def site_table(
    entry: Entry, split: str, classes: list[str], metrics: list[Metric], caption: str
) -> Table | None:
    """Return a row for each site, or None with fewer than two. Two classes are counted apart."""
    sites = list(by_site(entry, split, classes))
    if len(classes) == 2:
        count_headings = classes
        rows = [_row(site, site.class_sizes.values(), metrics) for site in sites]
    else:
        count_headings = ["Samples"]
        rows = [_row(site, [site.counts["n_samples"]], metrics) for site in sites]
    if len(rows) < 2:
        return None
    header = ["Site", *count_headings, *(metric.label for metric in metrics)]
    return Table(caption, header, rows, n_labels=1)


def _row(part: Part, counts: Iterable[int], metrics: list[Metric]) -> list[str]:
    scores = [with_interval(part.scores[metric.name]) for metric in metrics]
    return [part.name, *map(str, counts), *scores]
