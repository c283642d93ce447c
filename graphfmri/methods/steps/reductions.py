"""Weights on groups of features, selection and principal components."""

from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import FoldView, SampleTable, Weighted
from graphfmri.methods.steps.step import Reduction


@dataclass(frozen=True, eq=False)
class Keep(Reduction):
    """Features that were chosen beforehand, such as those of a network."""

    works_on_moments = True
    features: Array

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        return {}, moments.times(np.isin(np.arange(len(moments.means)), self.features))

    def in_fold(self, view: FoldView) -> FoldView:
        return replace(view, space=Weighted(view.space.plain.subset(self.features)))

    def width(self, n_rows: int, n_features: int) -> int:
        return len(self.features)

    def memory(self, n_rows: int, n_features: int) -> int:
        return 8 * n_rows * 2 * n_features


@dataclass(frozen=True, eq=False)
class Weigh(Reduction):
    """The features lie in equal runs, and a weight multiplies a run's Gram matrix."""

    name = "weigh"
    works_on_moments = True
    layers: list[str]
    profile: Array
    equalize: bool
    """First give every run the same variance in the training rows."""

    def in_fold(self, view: FoldView) -> FoldView:
        plain = view.space.plain
        weights = (
            self._equalised(plain.energies(len(self.layers), view.train))
            if self.equalize
            else self.profile
        )
        space = Weighted(plain, weights)
        return replace(view, space=space, state=lambda: {"factors": space.factors})

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        by_layer = moments.variances.reshape(len(self.layers), -1)
        weights = self._equalised(by_layer.sum(axis=1)) if self.equalize else self.profile
        factors = np.repeat(np.sqrt(weights), by_layer.shape[1])
        return {"factors": factors}, moments.times(factors)

    def _equalised(self, energies: Array) -> Array:
        return self.profile * (energies.mean() / np.where(energies > 0, energies, np.inf))

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows * state["factors"]

    def memory(self, n_rows: int, n_features: int) -> int:
        return 8 * len(self.layers) * n_rows**2

    def choice(self) -> dict[str, float]:
        weights = zip(self.layers, self.profile.tolist(), strict=True)
        return {f"weight {layer}": weight for layer, weight in weights}


def smooth_profiles(n_groups: int) -> Array:
    """Candidate weights (n_candidates, n_groups), each with mean 1.

    Equal weights come first, so they win ties. Then come a broad and a narrow Gaussian centred on
    each group. A small fixed family keeps tuning stable, and lets permutations share its kernels.
    """
    offsets = np.arange(n_groups) - np.arange(n_groups)[:, None]
    bumps = [np.exp(-0.5 * (offsets / width) ** 2) for width in (2, 1)]
    profiles = np.vstack([np.ones(n_groups), *bumps])
    return profiles / profiles.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Select(Reduction):
    """The features that `SelectKBest` keeps with `f_classif` or `f_regression`."""

    name = "select"
    refit_in_inner_folds = True
    uses_target = True
    count: int
    classes: bool

    def in_fold(self, view: FoldView) -> FoldView:
        """F rises with the share of a feature's variance that the target explains: rank that."""
        deviations, y = view.before_pca[0], np.asarray(view.target)
        basis = 1.0 * (y[:, None] == np.unique(y)) if self.classes else (y - y.mean())[:, None]
        basis /= np.maximum(np.linalg.norm(basis, axis=0), np.finfo(float).tiny)
        total = np.einsum("ij,ij->j", deviations, deviations)
        explained = ((basis.T @ deviations) ** 2).sum(axis=0)
        shares = np.divide(explained, total, out=np.full(len(total), -1.0), where=total > 0)
        features = np.sort(np.argsort(shares, kind="stable")[-self.count :])
        return replace(view, selected=features, state=lambda: {"columns": features})

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows[:, state["columns"]]

    def width(self, n_rows: int, n_features: int) -> int:
        return min(self.count, n_features)


@dataclass(frozen=True, eq=False)
class Pca(Reduction):
    name = "pca"
    refit_in_inner_folds = True
    count: int

    def in_fold(self, view: FoldView) -> FoldView:
        def state() -> Arrays:
            fitted = replace(view, pca=self.count)
            return {"axes": fitted.project(fitted.components[0] / fitted.eigenvalues)}

        return replace(view, pca=self.count, state=state)

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return rows @ state["axes"]

    def width(self, n_rows: int, n_features: int) -> int:
        return min(self.count, n_rows - 1, n_features)

    def memory(self, n_rows: int, n_features: int) -> int:
        return 8 * 5 * n_rows * min(n_rows, n_features)
