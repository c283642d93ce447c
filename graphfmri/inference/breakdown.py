"""A variant's scores for each class, and for each site."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.table.columns import natural_key
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import METRICS_OF_A_CLASS
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.inference.scores import Score


@dataclass(frozen=True, eq=False)
class Part:
    """The results of one class, or of one site."""

    name: str
    counts: dict[str, int]
    """Numbers of rows and units in the first repeat, by their columns' names: `n_samples`, ..."""
    scores: dict[str, Score]
    """By the metric's name."""
    class_sizes: dict[str, int] = field(default_factory=dict)
    """A site's number of samples of each class in the first repeat, by the class's name."""


def by_class(entry: Entry, split: str, classes: list[str]) -> Iterator[Part]:
    """Yield the counts and scores of each class against all the others."""
    repeats = [pooled.truth_only() for pooled in entry.pooled[split]]
    crossed = len(entry.on(split)) > 1
    for code, name in enumerate(classes):
        one_against_rest = [pooled.of_class(code) for pooled in repeats]
        first = one_against_rest[0]
        in_class = first.targets[:, 0] == 1
        predicted = first.predictions[:, 0] == 1
        counts = _counts(first.units[in_class])
        counts["n_predicted"] = int(predicted.sum())
        counts["n_correct"] = int((in_class & predicted).sum())
        scores = {
            metric.name: entry.score(metric, one_against_rest, crossed)
            for metric in METRICS_OF_A_CLASS
        }
        yield Part(name, counts, scores)


def by_site(entry: Entry, split: str, classes: list[str] | None) -> Iterator[Part]:
    """Yield the counts and scores of each site, whose rows are pooled over the folds."""
    repeats = entry.pooled[split]
    sites = {site for pooled in repeats for site in pooled.sites.tolist() if site != ""}
    for site in sorted(sites, key=natural_key):
        at_site = [pooled.take(pooled.sites == site) for pooled in repeats if site in pooled.sites]
        # A site that is left out whole, and once, is decided by a single model.
        crossed = len(at_site) > 1 or len(at_site[0].fold_rows) > 1
        at_site = [_as_one_fold(pooled) for pooled in at_site]
        first = at_site[0]
        class_sizes = {
            name: int((first.targets == code).sum()) for code, name in enumerate(classes or ())
        }
        scores = {metric.name: entry.score(metric, at_site, crossed) for metric in entry.metrics}
        yield Part(site, _counts(first.units), scores, class_sizes)


def _as_one_fold(pooled: Pooled) -> Pooled:
    """Return the same rows without their folds, so that AUC ranks them all together."""
    return replace(pooled, folds=np.zeros_like(pooled.folds), by_site=False)


def _counts(units: Array) -> dict[str, int]:
    """Return the numbers of samples and of units, given the unit of each sample."""
    return {"n_samples": len(units), "n_units": len(np.unique(units))}
