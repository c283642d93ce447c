"""A variant's scores for each class, and for each site."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.table.columns import natural_key
from graphfmri.inference.metrics import OF_A_CLASS
from graphfmri.inference.pooled_folds import Pooled
from graphfmri.inference.statistics import Score
from graphfmri.inference.summary import Entry


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    counts: dict[str, int]
    """In the first repeat."""
    scores: dict[str, Score]


def by_class(entry: Entry, split: str, classes: list[str]) -> Iterator[Part]:
    """Each against all others."""
    repeats, crossed = [p.take(slice(None)) for p in entry.pooled[split]], len(entry.on(split)) > 1
    for code, name in enumerate(classes):
        own = [pooled.of_class(code) for pooled in repeats]
        rows, predicted = own[0].targets[:, 0] == 1, own[0].predictions[:, 0] == 1
        counts = _counts(own[0], rows) | {"n_predicted": int(predicted.sum())}
        counts["n_correct"] = int((rows & predicted).sum())
        yield Part(name, counts, {m.name: entry.score(m, own, crossed) for m in OF_A_CLASS})


def by_site(entry: Entry, split: str, classes: list[str] | None) -> Iterator[Part]:
    """A site's rows are pooled over the folds."""
    sites = set().union(*(pooled.sites.tolist() for pooled in entry.pooled[split])) - {""}
    for site in sorted(sites, key=natural_key):
        own = [p.take(p.sites == site) for p in entry.pooled[split] if site in p.sites]
        crossed = len(own) > 1 or len(own[0].fold_rows) > 1
        own = [replace(pooled, folds=0 * pooled.folds, by_site=False) for pooled in own]
        counts = _counts(own[0], slice(None))
        counts |= {
            f"n_{name}": int((own[0].targets == n).sum()) for n, name in enumerate(classes or ())
        }
        yield Part(site, counts, {m.name: entry.score(m, own, crossed) for m in entry.metrics})


def _counts(pooled: Pooled, rows: Array | slice) -> dict[str, int]:
    return {"n_samples": len(pooled.units[rows]), "n_units": len(np.unique(pooled.units[rows]))}
