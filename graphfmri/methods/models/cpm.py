"""Connectome-based predictive modelling, for all permutations in one matrix product."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.special import stdtrit

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.linear import OnSigns
from graphfmri.methods.steps.space import FoldView
from graphfmri.numerics.projection import Projection
from graphfmri.options import Options

PValue = Annotated[float, Field(gt=0, le=1)]
_VALUES_AT_ONCE = 500_000


class TunePValue(Options):
    """P-values to choose from on inner folds."""

    tune: list[PValue] = Field(min_length=1, max_length=100)


class Cpm(OnSigns):
    """Connectome-based predictive modelling, a linear fit to the sums of the features that
    correlate positively and negatively with the target. Of several classes, each has its own."""

    citations = (
        "Shen X et al. (2017). Using connectome-based predictive modeling to predict individual "
        "behavior from brain connectivity. Nature Protocols 12, 506-518.",
    )
    hyperparameter = "threshold"
    targets_per_task = 1024
    auto_values = 3
    scaled_by_default = False
    when_constant = "no feature passed the threshold"
    method: Literal["cpm"] = "cpm"
    threshold: PValue | Literal["auto"] | TunePValue = 0.01
    """Keep the features whose correlation has a two-sided p below this. `auto` tries 0.001, 0.01
    and 0.05. With covariates it is a partial correlation."""

    @property
    def solves_targets_together(self) -> bool:
        return True

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return np.array([0.001, 0.01, 0.05])

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterator[Array]:
        (train, test), coded = view.features, self.code(targets)
        intercepts = self.intercepts(coded.mean(axis=0), unequal)
        for thresholds in np.repeat(grid, self.n_outputs, axis=1):
            weights = _weights(train, coded, thresholds, view.training_regressors)
            yield self._by_output((weights @ test.T).T + intercepts)

    def fit_members(
        self, X: Array, y: Array, value: float, unequal: bool, regressors: Array | None
    ) -> list[Arrays]:
        coded = self.code(y[:, None])
        weights = _weights(X, coded, np.full(self.n_outputs, value), regressors)
        intercepts = self.intercepts(coded.mean(axis=0), np.array([unequal]))
        state = {"coefficients": weights.toarray().T, "intercepts": intercepts}
        return [state | {"classes": np.arange(self.n_classes)}]


def _weights(X: Array, Y: Array, thresholds: Array, regressors: Array | None) -> sparse.csr_array:
    """(n_coded, n_features): one weight on all of a target's positive set, and one on its
    negative set. X is centred, and free of any regressors."""
    Y, freedom = Y - Y.mean(axis=0), len(Y) - 2
    if regressors is not None:
        projection = Projection.fit(regressors)
        Y = projection.residuals(Y)
        freedom = len(Y) - projection.rank - 1
    t = stdtrit(max(freedom, 1), 1 - thresholds / 2).clip(1e-12)
    limits = t / np.sqrt(t**2 + max(freedom, 1)) * np.linalg.norm(Y, axis=0)
    features = np.ascontiguousarray(X.T)
    norms = np.linalg.norm(features, axis=1)
    unit = features / np.where(norms > 0, norms, np.inf)[:, None]
    scaled = Y / np.where(limits > 0, limits, np.inf)
    # PCA leaves no features at all where an inner fold's training rows do not vary.
    step = max(_VALUES_AT_ONCE // max(len(unit), 1), 16)
    chunks = (slice(start, start + step) for start in range(0, Y.shape[1], step))
    return sparse.vstack([_fit(features, scaled[:, b].T @ unit.T, Y[:, b]) for b in chunks], "csr")


def _fit(features: Array, ratios: Array, Y: Array) -> sparse.csr_array:
    """`ratios` are the correlations over their limit. An empty set gets no weight."""
    passing = np.flatnonzero(np.abs(ratios) > 1)
    target, feature = np.divmod(passing, len(features))
    sets = 2 * target + (ratios.ravel()[passing] < 0)
    members = sparse.csr_array(
        (np.ones(len(sets)), (sets, feature)), (2 * len(ratios), len(features))
    )
    sums = (members @ features).reshape(len(ratios), 2, -1)
    slopes = np.linalg.pinv(sums @ sums.swapaxes(1, 2), hermitian=True) @ (sums @ Y.T[..., None])
    return sparse.csr_array((slopes.ravel()[sets], (target, feature)), ratios.shape)
