"""Graph wavelet coefficients in as many features as there are regions.

Twelve filters turn 369 regions into 4,428 coefficients, which still span only 369 dimensions. Ridge
sees nothing of its features but the rows' inner products, and neither do the SVM, logistic
regression, least squares or PCA. For those, `condensed` rewrites the steps so that they give 369
features with the very inner products of the coefficients:

    plain:      wavelets, covariates, z-score, lesion, weights,    PCA
    condensed:  covariates, centre, `Spectra`, `Condense`,         PCA

The transform is linear in each row, so centring and regressing out covariates give the same before
it as after. All that is left multiplies each coefficient by a factor: 1 / SD, 0 if a lesion drops
it, and the root of its scale's weight. With the spectra S and those factors D, the plain features
are S W D. `Condense` gives S A instead, where A Aᵀ = W D² Wᵀ.

The two differ in one case. A region that is constant in the training rows, or that the covariates
explain fully there, is set to 0 in the test rows too, as it is with `regions`. The plain steps let
its test values into the coefficients.

Models, inner folds and saved models see ordinary steps and features, and know nothing of this. Only
the maps need the coefficients, and find them in the view's `stands_for`.
`tests/methods/test_condensing.py` checks the two lists of steps against each other.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.steps.centring import CentreWithinPeople
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.methods.steps.fold_view import FoldView, SampleTable
from graphfmri.methods.steps.reductions import Keep, Pca, Weigh
from graphfmri.methods.steps.space import Space, Weighted
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.methods.steps.step import Reduction, Step, Steps
from graphfmri.numerics.graphs.condensed_wavelets import coefficient_scales, condensing_axes
from graphfmri.numerics.graphs.wavelets import coefficients_of_spectra

WAVELETS = "graph_wavelets"
"""The `name` of the step that makes the coefficients."""

# Z-scoring takes products of N x N matrices. With fewer training rows than this for each of the N
# regions, the coefficients' own Gram matrix is about as quick, or quicker.
_FEWEST_ROWS_PER_REGION = 1.2


def condensed(steps: Steps, n_train: int, n_regions: int) -> Steps:
    """Return steps whose rows have the same inner products as those of `steps`, in fewer features.

    The steps come back as they are if they make no wavelet coefficients, if one of them needs the
    coefficients themselves, as ComBat and `select` do, or if they are quicker that way.
    """
    names = [getattr(step, "name", None) for step in steps]
    if WAVELETS not in names:
        return steps
    position = names.index(WAVELETS)
    corrections = []
    pca = []
    condense = Condense()
    for step in steps[position + 1 :]:
        if isinstance(step, CentreWithinPeople | RemoveCovariates):
            corrections.append(step)
        elif isinstance(step, Standardise):
            condense = replace(condense, scale=step.scale)
        elif isinstance(step, Keep):
            condense = replace(condense, kept=step.features)
        elif isinstance(step, Weigh) and not step.equalize:
            condense = replace(condense, profile=step.profile)
        elif isinstance(step, Pca):
            pca.append(step)
        else:
            return steps
    if condense.scale and n_train < _FEWEST_ROWS_PER_REGION * n_regions:
        return steps
    on_regions = (*steps[:position], *corrections, Standardise(scale=False))
    return (*on_regions, Spectra(wavelets=steps[position]), condense, *pca)


@dataclass(frozen=True, eq=False)
class Spectra(Step):
    """Rotate activity onto the graph's modes, which is the first half of the wavelet transform.

    Its state is that of the `wavelets`: the `eigenvectors`, (n_regions, n_regions), and the
    `responses`, (n_filters, n_regions).
    """

    name = "graph_spectra"
    wavelets: Step

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        return self.wavelets.fit(rows, table)

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows @ state["eigenvectors"]

    def memory(self, n_rows: int, n_features: int) -> int:
        # Its input and output, and the Laplacian with what `eigh` needs to decompose it.
        return 8 * n_features * (2 * n_rows + 6 * n_features)


@dataclass(frozen=True, eq=False)
class Condense(Reduction):
    """Turn centred spectra into features with the inner products of their wavelet coefficients.

    It follows `Spectra`. Its state is `axes`, (n_regions, n_axes), with about n_regions axes.
    """

    name = "condense"
    scale: bool = False
    """Whether the coefficients are z-scored."""
    kept: Array | None = None
    """(n_kept,) the coefficients that a lesion keeps, or None for all."""
    profile: Array | None = None
    """(n_filters,) the scales' weights, as `Weigh` has them, or None for equal ones."""

    def in_fold(self, view: FoldView) -> FoldView:
        # Modes with equal eigenvalues can be chosen in many ways. These are the spectra's own.
        bank = view.state()
        vectors = bank["eigenvectors"]
        responses = bank["responses"]
        spectra = view.space.matrix

        factors = np.ones(responses.shape)
        is_faint = np.zeros(responses.shape, bool)
        if self.scale:
            factors, is_faint = coefficient_scales(spectra[view.train], vectors, responses)
        if self.kept is not None:
            is_kept = np.isin(np.arange(factors.size), self.kept).reshape(factors.shape)
            factors = factors * is_kept
            is_faint = is_faint & is_kept
        coefficients = Weighted(_Coefficients(spectra, bank, factors.ravel()), self.profile)

        if self.scale or self.kept is not None:
            weighted_factors = factors * coefficients.factors.reshape(factors.shape)
            axes = condensing_axes(vectors, responses, weighted_factors, is_faint)
            rows = spectra @ axes
        else:
            # A scale's coefficients all have one factor, so W D² Wᵀ is diagonal: Σ weight · g².
            weights = np.ones(len(responses)) if self.profile is None else self.profile
            gains = np.sqrt(weights @ responses**2)
            axes = np.diag(gains)
            rows = spectra * gains
        return replace(
            view,
            space=Weighted(Space.of(rows)),
            stands_for=coefficients,
            state=lambda: {"axes": axes},
        )

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows @ state["axes"]

    def memory(self, n_rows: int, n_features: int) -> int:
        # The training rows and the result, and a few matrices of N x N.
        return 8 * n_features * (2 * n_rows + 6 * n_features)


class _Coefficients(Space):
    """The wavelet coefficients of `spectra`, times their `factors`, (n_filters · n_regions,)."""

    def __init__(self, spectra: Array, bank: Arrays, factors: Array) -> None:
        super().__init__(
            read=lambda features: self._of(spectra)[:, features],
            n_rows=len(spectra),
            n_features=len(factors),
        )
        self._spectra = spectra
        self._bank = bank
        self._factors = factors

    def transposed_product(self, rows: Array, values: Array) -> Array:
        # Sums of the rows' coefficients are the coefficients of the same sums of their spectra.
        return self._of(values.T @ self._spectra[rows]).T

    def _of(self, spectra: Array) -> Array:
        vectors = self._bank["eigenvectors"]
        return coefficients_of_spectra(spectra, vectors, self._bank["responses"]) * self._factors
