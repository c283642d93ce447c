"""Connectome-based predictive modelling, for all permutations in one matrix product.

A fit on the sums of two sets of features is a linear model, in which all features of a set have the
same weight. Few features pass the threshold, so the weights are kept as a sparse matrix.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
import scipy
from pydantic import Field

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import list_in_words
from graphfmri.methods.models.linear import LeastSquaresModel
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.numerics.projection import Projection
from graphfmri.options import Citation, Cite, Options, Phrase, phrase

PValue = Annotated[float, Field(gt=0, le=1)]

_AUTO_THRESHOLDS = (0.001, 0.01, 0.05)
_CORRELATIONS_IN_A_CHUNK = 500_000  # 4 MB
_FEWEST_TARGETS_IN_A_CHUNK = 16  # each chunk is a pass over all features
_SMALLEST_T = 1e-12  # a threshold of 1 has a critical value of 0, which is divided by
_SHEN = Citation(
    short="Shen et al. 2017",
    full="Shen X et al. (2017). Using connectome-based predictive modeling to predict "
    "individual behavior from brain connectivity. Nature Protocols 12, 506-518.",
)


class TunePValue(Options):
    """P-values to choose from on inner folds."""

    tune: list[PValue] = Field(min_length=1, max_length=100)


class Cpm(LeastSquaresModel):
    """Connectome-based predictive modelling, a linear fit to the sums of the features that
    correlate positively and negatively with the target. Of several classes, each has its own."""

    hyperparameter = "threshold"
    targets_per_task = 1024
    auto_values = len(_AUTO_THRESHOLDS)
    scaled_by_default = False
    when_constant = "no feature passed the threshold"
    method: Literal["cpm"] = "cpm"
    threshold: PValue | Literal["auto"] | TunePValue = 0.01
    """Keep the features whose correlation has a two-sided p below this. `auto` tries 0.001, 0.01
    and 0.05. With covariates it is a partial correlation."""

    @property
    def solves_targets_together(self) -> bool:
        return True

    def in_words(self, cite: Cite) -> Phrase:
        return phrase(
            "connectome-based predictive modelling",
            f"a connectome-based predictive model {cite(_SHEN)}, fitted to the sums of the "
            "features that correlated positively and negatively with the target, with",
            self.hyperparameter_in_words("the threshold p", list_in_words(_AUTO_THRESHOLDS)),
        )

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        return np.array(_AUTO_THRESHOLDS)

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterator[Array]:
        train, test = view.features
        coded = self.coded(targets)
        intercepts = self.intercepts(coded.mean(axis=0), unequal)
        for thresholds in np.repeat(grid, self.n_outputs, axis=1):
            weights = _weights(train, coded, thresholds, view.training_regressors)
            yield self._with_axis_of_outputs((weights @ test.T).T + intercepts)

    def fit_states(
        self, X: Array, y: Array, value: float, unequal: bool, regressors: Array | None
    ) -> list[Arrays]:
        # This takes the place of `fit`, which is not given the regressors that the p-values need.
        coded = self.coded(y[:, None])
        weights = _weights(X, coded, np.full(self.n_outputs, value), regressors)
        state = {
            "coefficients": weights.toarray().T,
            "intercepts": self.intercepts(coded.mean(axis=0), np.array([unequal])),
            "classes": np.arange(self.n_classes),
        }
        return [state]


def _weights(
    X: Array, coded: Array, thresholds: Array, regressors: Array | None
) -> "scipy.sparse.csr_array":
    """Return (n_coded, n_features) the weights for each `coded` target, with its p in `thresholds`.

    X is (n_train, n_features). It is centred, and any `regressors` have been regressed out of it.
    """
    n_train, n_coded = coded.shape
    deviations = coded - coded.mean(axis=0)
    degrees_of_freedom = n_train - 2
    if regressors is not None:  # the correlations are then partial ones
        projection = Projection.fit(regressors)
        deviations = projection.residuals(deviations)
        degrees_of_freedom = n_train - projection.rank - 1

    # Features get a length of 1, and targets one of 1 / the critical r. A product of the two is
    # then r over the critical r, and no p-value has to be computed.
    features = np.ascontiguousarray(X.T)
    norms = np.linalg.norm(features, axis=1)
    unit_features = features / np.where(norms > 0, norms, np.inf)[:, None]
    critical = _critical_correlations(thresholds, max(degrees_of_freedom, 1))
    divisors = critical * np.linalg.norm(deviations, axis=0)
    scaled_targets = deviations / np.where(divisors > 0, divisors, np.inf)

    # PCA leaves no features at all where an inner fold's training rows do not vary.
    chunk_size = max(_CORRELATIONS_IN_A_CHUNK // max(len(features), 1), _FEWEST_TARGETS_IN_A_CHUNK)
    weights = []
    for start in range(0, n_coded, chunk_size):
        chunk = slice(start, start + chunk_size)
        ratios = scaled_targets[:, chunk].T @ unit_features.T
        weights.append(_fit_to_sums(features, ratios, deviations[:, chunk]))
    return scipy.sparse.vstack(weights, format="csr")


def _critical_correlations(thresholds: Array, degrees_of_freedom: int) -> Array:
    """Return the correlations that have these two-sided p-values: r = t / √(t² + df)."""
    t = scipy.special.stdtrit(degrees_of_freedom, 1 - thresholds / 2).clip(_SMALLEST_T)
    return t / np.sqrt(t**2 + degrees_of_freedom)


def _fit_to_sums(features: Array, ratios: Array, deviations: Array) -> "scipy.sparse.csr_array":
    """Return (n_coded, n_features) each target's slopes on its two sums, as the features' weights.

    `features` is (n_features, n_train), and the targets' `deviations` (n_train, n_coded). `ratios`,
    (n_coded, n_features), are the correlations over their critical value.
    """
    n_coded, n_features = ratios.shape
    passing = np.flatnonzero(np.abs(ratios) > 1)
    target, feature = np.divmod(passing, n_features)
    # Target k's positive set has the number 2 k, and its negative set 2 k + 1.
    feature_set = 2 * target + np.where(ratios.ravel()[passing] < 0, 1, 0)
    is_in_set = scipy.sparse.csr_array(
        (np.ones(len(passing)), (feature_set, feature)), shape=(2 * n_coded, n_features)
    )
    sums = (is_in_set @ features).reshape(n_coded, 2, -1)

    # The normal equations of each target. The pseudo-inverse gives an empty set a slope of 0.
    inverses = np.linalg.pinv(sums @ sums.swapaxes(1, 2), hermitian=True)
    slopes = inverses @ (sums @ deviations.T[..., None])
    return scipy.sparse.csr_array(
        (slopes.ravel()[feature_set], (target, feature)), shape=ratios.shape
    )
