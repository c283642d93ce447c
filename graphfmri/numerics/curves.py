"""A least-squares fit that follows curves and interactions, and stays sane on unusual rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.projection import Projection

_ROWS_PER_WAVE = 40
"""More rows can show a smaller remainder of a curve, so they need it followed more closely."""
_FEWEST_WAVES = 8
_MOST_WAVES = 50


@dataclass(frozen=True, eq=False)
class CurvedFit:
    """A regression on some regressors and their curves. The training rows come first."""

    straight: Projection
    curved: Projection
    trust: Array
    """(n_rows, 1) how far each row's fit moves from the straight one to the curved one."""

    @classmethod
    def of(cls, straight: Projection, curved: Projection) -> "CurvedFit":
        """Return the fit that falls back on `straight` for rows that are unlike any in training.

        A row's leverage h is the variance of its fitted value, over that of one row's noise. No
        training row has over 1. A scan of unusual length can have 1000, and then gets 1 / h.
        """
        leverages = ((curved.design @ curved.to_basis) ** 2).sum(axis=1, keepdims=True)
        return cls(straight, curved, trust=1 / np.maximum(leverages, 1))

    def residuals(self, values: Array) -> Array:
        """Return all rows' `values`, (n_rows, n_variables), less the fit to the training rows'."""
        training = values[self.curved.train]
        straight = self.straight.fitted(training)
        residuals = values - straight - self.trust * (self.curved.fitted(training) - straight)
        residuals[self.curved.train] = self.curved.residuals(training)  # without rounding errors
        return residuals


def with_curves(regressors: Array, n_train: int, pairs: list[tuple[int, int]], most: int) -> Array:
    """Return (n_rows, n_regressors + up to `most`) the `regressors` and their curves and products.

    `regressors` are (n_rows, n_regressors), with the training rows first. `pairs` are those that
    may interact. The simplest terms come first: squares, the pairs' products, and then the waves
    cos(π u), cos(2 π u), ..., where u runs from 0 to 1 with a value's rank among the training rows.

    Such waves are finest where the rows are densest. Higher powers or cubic splines would be set by
    the few outermost rows, and miss new ones by many SDs. Beyond the training range all is flat.
    """
    training = regressors[:n_train]
    sds = training.std(axis=0)
    clipped = regressors.clip(training.min(axis=0), training.max(axis=0))
    standardised = (clipped - training.mean(axis=0)) / np.where(sds > 0, sds, 1)
    return np.column_stack([standardised, *islice(_terms(standardised, n_train, pairs), most)])


def pairs_between(groups: Array, among: Array) -> list[tuple[int, int]]:
    """Return the pairs of positions in `among`, a mask, whose `groups` differ.

    >>> pairs_between(np.array(["age", "sex", "sex", "site"]), np.array([True, True, True, False]))
    [(0, 1), (0, 2)]
    """
    positions = np.flatnonzero(among).tolist()
    return [(i, j) for i, j in combinations(positions, 2) if groups[i] != groups[j]]


def _terms(standardised: Array, n_train: int, pairs: list[tuple[int, int]]) -> Iterator[Array]:
    """Yield (n_rows,) each term, but none that a regressor has too few values to need."""
    n_values = np.array([len(np.unique(values[:n_train])) for values in standardised.T])
    for values in standardised.T[n_values > 2]:
        yield values**2
    for first, second in pairs:
        yield standardised[:, first] * standardised[:, second]
    ranks = {
        index: _relative_ranks(standardised[:, index], n_train)
        for index in np.flatnonzero(n_values > 3)
    }
    n_waves = np.clip(n_train // _ROWS_PER_WAVE, _FEWEST_WAVES, _MOST_WAVES)
    for n_half_waves in range(1, n_waves + 1):
        for index, of_regressor in ranks.items():
            if n_values[index] > n_half_waves + 2:  # the constant, the line and the square fit 3
                yield np.cos(n_half_waves * np.pi * of_regressor)


def _relative_ranks(values: Array, n_train: int) -> Array:
    """Return (n_rows,) the share of training rows below each value, with equal ones as half."""
    distinct, counts = np.unique(values[:n_train], return_counts=True)
    return np.interp(values, distinct, (np.cumsum(counts) - counts / 2) / n_train)
