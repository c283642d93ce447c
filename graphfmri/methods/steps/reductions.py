"""Lesions, weights on bands of features, selection and principal components.

A list of steps has them last, and in that order. None transforms the rows in a fold: its `in_fold`
notes in the view what is to be done, and the view does it when a model asks, on a Gram matrix if it
can (see `fold_view.py`). `transform` does the same plainly, for a saved model.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.steps.fold_view import FoldView, SampleTable
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import Weighted
from graphfmri.methods.steps.step import Reduction
from graphfmri.numerics.groups import one_hot

_PROFILE_WIDTHS = (2, 1)  # the SDs of the broad and the narrow Gaussians, in bands


@dataclass(frozen=True, eq=False)
class Keep(Reduction):
    """Keep features that were chosen beforehand, such as those of a network.

    Only lesions use it. They are never saved, so it has no `name` and no `transform`.
    """

    works_on_moments = True
    features: Array
    """(n_kept,) sorted indices, equally many from each band."""
    parts: Array | None = None
    """(n_parts, n_features) marks of what the fold's other lesions keep or drop, if the model needs
    only Gram matrices. They change no result, but spare holding the features."""
    n_bands: int = 1
    """How many Gram matrices each lesion has, for `memory`."""

    def in_fold(self, view: FoldView) -> FoldView:
        return replace(view, space=Weighted(view.space.plain.subset(self.features, self.parts)))

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        # The iterative route cannot drop a feature, so the others are multiplied by 0.
        is_kept = np.isin(np.arange(len(moments.means)), self.features)
        return {}, moments.centred_and_scaled(is_kept)

    def width(self, n_rows: int, n_features: int) -> int:
        return len(self.features)

    def memory(self, n_rows: int, n_features: int) -> int:
        if self.parts is None or len(self.features) <= n_rows:
            return 8 * n_rows * 2 * n_features  # the whole matrix, and a copy of the part
        # The fold keeps both sides of every part: their Gram matrices, and their indices twice.
        return 8 * 2 * len(self.parts) * (self.n_bands * n_rows**2 + n_features)


@dataclass(frozen=True, eq=False)
class Weigh(Reduction):
    """Multiply each band's Gram matrix by a weight, and so its features by the weight's root.

    The bands are consecutive groups of features, of equal size. Its state is `factors`,
    (n_features,).
    """

    name = "weigh"
    works_on_moments = True
    bands: list[str]
    """The bands' names."""
    profile: Array
    """(n_bands,) their weights."""
    equalize: bool
    """Whether every band is first given the same variance in the training rows."""

    def in_fold(self, view: FoldView) -> FoldView:
        plain = view.space.plain
        weights = self.profile
        if self.equalize:
            weights = self._equalised(plain.sums_of_squares(len(self.bands), view.train))
        weighted = Weighted(plain, weights)
        return replace(view, space=weighted, state=lambda: {"factors": weighted.factors})

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        variances_by_band = moments.variances.reshape(len(self.bands), -1)
        weights = self.profile
        if self.equalize:
            weights = self._equalised(variances_by_band.sum(axis=1))
        factors = np.repeat(np.sqrt(weights), variances_by_band.shape[1])
        return {"factors": factors}, moments.centred_and_scaled(factors)

    def _equalised(self, variances: Array) -> Array:
        """Return (n_bands,) the profile over each band's relative variance, or 0 if it has none."""
        return self.profile * (variances.mean() / np.where(variances > 0, variances, np.inf))

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows * state["factors"]

    def memory(self, n_rows: int, n_features: int) -> int:
        return 8 * len(self.bands) * n_rows**2  # a Gram matrix for each band

    def choice(self) -> dict[str, float]:
        weights = zip(self.bands, self.profile.tolist(), strict=True)
        return {f"weight {band}": weight for band, weight in weights}


def smooth_profiles(n_bands: int) -> Array:
    """Return (1 + 2 n_bands, n_bands) candidates for `Weigh.profile`, each with a mean of 1.

    Equal weights come first, so they win ties. Then come a broad and a narrow Gaussian centred on
    each band. A small fixed family keeps tuning stable, and lets permutations share its kernels.
    """
    bands = np.arange(n_bands)
    distances = bands - bands[:, None]
    gaussians = [np.exp(-0.5 * (distances / width) ** 2) for width in _PROFILE_WIDTHS]
    profiles = np.vstack([np.ones(n_bands), *gaussians])
    return profiles / profiles.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Select(Reduction):
    """Keep the `count` features that `SelectKBest` would, with `f_classif` or `f_regression`.

    Its state is `columns`, (count,): their indices, in ascending order.
    """

    name = "select"
    refit_in_inner_folds = True
    uses_target = True
    count: int
    classes: bool
    """Whether the target is a class, and not a quantity."""

    def in_fold(self, view: FoldView) -> FoldView:
        # F = R² / (1 − R²) times a constant, so R² ranks the features alike.
        r_squared = self._r_squared(view.before_pca[0], np.asarray(view.target))
        best = np.argsort(r_squared, kind="stable")[-self.count :]
        selected = np.sort(best)
        return replace(view, selected=selected, state=lambda: {"columns": selected})

    def _r_squared(self, deviations: Array, y: Array) -> Array:
        """Return (n_features,) the share of each centred feature's variance that `y` explains.

        A constant feature gets −1, so that it comes last.
        """
        basis = one_hot(y) if self.classes else (y - y.mean())[:, None]
        basis /= np.maximum(np.linalg.norm(basis, axis=0), np.finfo(float).tiny)  # orthonormal
        total = np.einsum("ij,ij->j", deviations, deviations)
        explained = ((basis.T @ deviations) ** 2).sum(axis=0)
        return np.divide(explained, total, out=np.full(len(total), -1.0), where=total > 0)

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows[:, state["columns"]]

    def width(self, n_rows: int, n_features: int) -> int:
        return min(self.count, n_features)


@dataclass(frozen=True, eq=False)
class Pca(Reduction):
    """Keep the scores on the training rows' first `count` principal axes.

    Its state is `axes`, (n_features, n_components).
    """

    name = "pca"
    refit_in_inner_folds = True
    count: int

    def in_fold(self, view: FoldView) -> FoldView:
        """Return the view with the count noted in it. `FoldView.components` does the PCA."""

        def state() -> Arrays:
            # The scores are S = X V, and XᵀX V = V Λ, so the axes are V = Xᵀ S / Λ.
            reduced = replace(view, pca=self.count)
            train_scores = reduced.components[0]
            return {"axes": reduced.sum_of_training_rows(train_scores / reduced.eigenvalues)}

        return replace(view, pca=self.count, state=state)

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows @ state["axes"]

    def width(self, n_rows: int, n_features: int) -> int:
        return min(self.count, n_rows - 1, n_features)  # centring takes one dimension away

    def memory(self, n_rows: int, n_features: int) -> int:
        # The smaller of the Gram and covariance matrices, its eigenvectors, and room to work.
        return 8 * 5 * n_rows * min(n_rows, n_features)
