"""One Gram matrix of all rows, from which every fold takes its own.

A fold's Gram matrix costs n²p, which with wide features is most of its work. Where the fold only
centres the features, its matrix follows from that of all rows in n²: with G = X Xᵀ and the weights
w that average the training rows, it is (I − 1 wᵀ) G (I − w 1ᵀ). No test row changes another's
entries. Scaling and covariates differ from fold to fold, so with those nothing is shared.

The folds know nothing of this. Their step of centring is exchanged for one that brings the matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from graphfmri.arrays import Array
from graphfmri.methods.models.model import Model
from graphfmri.methods.steps.centring import CentreWithinPeople
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.methods.steps.reductions import Weigh
from graphfmri.methods.steps.space import Space, features_in_a_chunk
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.methods.steps.step import ROW, Step, Steps, before_reductions
from graphfmri.numerics.offsets import typical_row
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import Computations, StoredRows, store_missing

_FEWEST_FOLDS = 3  # with fewer, the matrix of all rows costs more than the folds' own
_FEWEST_PRODUCTS = 1.125e10  # n²p; a smaller matrix takes under a quarter of a second


def count_shared_grams(
    steps: Steps, model: Model, n_rows: int, n_features: int, n_folds: int
) -> int:
    """Return how many Gram matrices are worth sharing: none, one, or one for each weighted band.

    Ridge on the 19,900 unscaled edges of 1,000 scans shares one. With 500 scans it shares none.
    """
    if isinstance(steps[0], CentreWithinPeople):  # which is done ahead of the folds
        steps = steps[1:]
    first_step, *later_steps = before_reductions(steps)
    if later_steps or not _only_centres(first_step):
        return 0
    if n_folds < _FEWEST_FOLDS or n_features <= n_rows:
        return 0
    if n_rows**2 * n_features <= _FEWEST_PRODUCTS:
        return 0
    for step in steps:
        if isinstance(step, Weigh):
            return len(step.bands)
    return 1 if model.ignores_rotations else 0


@dataclass(frozen=True, eq=False)
class SharedGrams:
    """In the cache, an (n_rows, n_rows) matrix for each of `n_bands` equal runs of features."""

    rows: StoredRows
    n_rows: int
    available: Array
    """(n_available,) the indices of the rows outside the hold-out."""
    n_bands: int

    @cached_property
    def stored(self) -> StoredRows:
        """Where the cache holds the matrices, with each band's as one chunk."""
        identity = key_of("gram", self.rows.keys, self.available, self.n_bands)
        keys = tuple(key_of(identity, band) for band in range(self.n_bands))
        return StoredRows(self.rows.cache, keys, self.n_rows)

    def compute(self, band: int) -> Array:
        """Return (n_rows, n_rows) one band's matrix, in which a missing value gives NaN."""
        width = self.rows.n_features // self.n_bands
        start = band * width

        def read(chunk: slice) -> Array:
            features = slice(start + chunk.start, start + chunk.stop)
            values = self.rows.take(np.arange(self.n_rows), features)
            # Centring removes any offset again, but a large one would have cost digits.
            return values - typical_row(values, self.available)

        return Space(read, self.n_rows, width).grams(1)[0]

    def used_in(self, candidates: list[Steps]) -> list[Steps]:
        """Return the candidates with steps that bring these matrices, which must be stored."""
        # A missing value makes a whole column NaN, so the first row tells.
        first_rows = (self.stored.chunk(band)[0] for band in range(self.n_bands))
        if any(np.isnan(row).any() for row in first_rows):
            return candidates  # each fold fills the missing values in its own way
        centre = _CentreSharedGrams(scale=False, grams=self.stored)
        return [(centre, *steps[1:]) if _only_centres(steps[0]) else steps for steps in candidates]


def store_grams(wanted: Sequence[SharedGrams], executor: Executor) -> None:
    """Compute and store those of the matrices that the cache lacks."""
    computations: Computations = {
        key: partial(grams.compute, band)
        for grams in wanted
        for band, key in enumerate(grams.stored.keys)
    }
    n_rows = max((grams.n_rows for grams in wanted), default=1)
    # The matrix and a chunk of features, each with two temporary copies.
    task_bytes = 8 * n_rows * 3 * (n_rows + features_in_a_chunk(n_rows))
    store_missing(computations, executor, "Gram matrices", task_bytes)


@dataclass(frozen=True, eq=False)
class _CentreSharedGrams(Standardise):
    """Centres the features, and tells the fold their Gram matrices."""

    grams: StoredRows

    @cached_property
    def key(self) -> str:
        return key_of(self.grams.keys)

    def in_fold(self, view: FoldView) -> FoldView:
        rows = view.table[ROW]  # the fold's rows, as indices of the study's
        weights = np.zeros(len(rows))
        weights[view.train] = 1 / len(view.train)
        grams = np.empty((len(self.grams.keys), len(rows), len(rows)))
        for band, gram in enumerate(grams):
            # Only with a `mode` does NumPy write to `out` without a copy in between.
            self.grams.chunk(band).take(rows, axis=0).take(rows, axis=1, out=gram, mode="clip")
            gram -= weights @ gram  # (I − 1 wᵀ) G
            gram -= (gram @ weights)[:, None]  # and that times (I − w 1ᵀ)
        centred = super().in_fold(view)
        centred.space.plain.remember_grams(grams)
        return centred


def _only_centres(step: Step) -> bool:
    return isinstance(step, Standardise) and not step.scale
