"""Tables of one variant's scores for each class, and for each site."""

from graphfmri.inference.breakdown import by_class, by_site
from graphfmri.inference.metrics import OF_A_CLASS, Metric
from graphfmri.inference.summary import Entry
from graphfmri.report.tables.table_formats import Table
from graphfmri.report.text.wording import with_interval


def class_table(entry: Entry, split: str, classes: list[str], caption: str) -> Table:
    """Of two classes, the second row would only mirror the positive one."""
    parts = list(by_class(entry, split, classes))[len(classes) == 2 :]
    metrics = OF_A_CLASS[:-1] if len(classes) == 2 else OF_A_CLASS
    rows = [
        [
            part.name,
            str(part.counts["n_samples"]),
            *(with_interval(part.scores[m.name]) for m in metrics),
        ]
        for part in parts
    ]
    return Table(caption, ["Class", "Samples", *(metric.label for metric in metrics)], rows, 1)


def site_table(
    entry: Entry, split: str, classes: list[str], metrics: list[Metric], caption: str
) -> Table | None:
    counted = [f"n_{name}" for name in classes] if len(classes) == 2 else ["n_samples"]
    rows = [
        [
            part.name,
            *(str(part.counts[n]) for n in counted),
            *(with_interval(part.scores[m.name]) for m in metrics),
        ]
        for part in by_site(entry, split, classes)
    ]
    header = ["Site", *(classes if len(classes) == 2 else ["Samples"]), *(m.label for m in metrics)]
    return Table(caption, header, rows, 1) if len(rows) > 1 else None
