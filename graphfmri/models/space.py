"""One fold's features in the forms that models can share: a matrix, its Gram matrix, its PCA."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array
from graphfmri.linalg import leading_eigenpairs, principal_axes, score_signs
from graphfmri.models.adjustment import adjust

COLUMNS_AT_ONCE = 4096


@dataclass(eq=False)
class AdjustedFeatures:
    """Features of the training rows and then the test rows, adjusted by the training rows.

    Gram matrices are summed a few columns at a time, so that features need not fit in memory.
    """

    read: Callable[[slice], Array]
    n_features: int
    n_train: int
    design: Array
    """Centred covariates, (n_rows, n_covariates)."""
    scale: bool
    n_groups: int = 1

    @cached_property
    def matrix(self) -> Array:
        matrix = np.empty((len(self.design), self.n_features))
        for columns in _runs(0, self.n_features):
            matrix[:, columns] = self._columns(columns)
        return matrix

    @cached_property
    def grams(self) -> Array:
        """One for each group of columns, (n_groups, n_rows, n_rows)."""
        grams = np.zeros((self.n_groups, len(self.design), len(self.design)))
        width = self.n_features // self.n_groups
        for group, gram in enumerate(grams):
            for columns in _runs(group * width, (group + 1) * width):
                block = self._columns(columns)
                gram += block @ block.T
        return grams

    def project(self, values: Array) -> Array:
        """The training rows' Xᵀ values, (n_features, k), for `values` of shape (n_train, k)."""
        runs = _runs(0, self.n_features)
        return np.vstack([self._columns(columns)[: self.n_train].T @ values for columns in runs])

    def equalizing_weights(self) -> Array:
        energies = np.einsum("gii->g", self.grams[:, : self.n_train, : self.n_train])
        return energies.mean() / np.where(energies > 0, energies, np.inf)

    def _columns(self, columns: slice) -> Array:
        return adjust(self.read(columns), self.design, self.n_train, self.scale)[0]


def _runs(start: int, stop: int) -> list[slice]:
    return [slice(i, min(i + COLUMNS_AT_ONCE, stop)) for i in range(start, stop, COLUMNS_AT_ONCE)]


@dataclass(eq=False)
class Space:
    """Adjusted features with a weight for each group of columns."""

    adjusted: AdjustedFeatures
    weights: Array | None = None

    @property
    def column_factors(self) -> Array:
        weights = np.ones(1) if self.weights is None else self.weights
        return np.repeat(np.sqrt(weights), self.adjusted.n_features // len(weights))

    @cached_property
    def matrix(self) -> Array:
        matrix = self.adjusted.matrix
        return matrix if self.weights is None else matrix * self.column_factors

    @cached_property
    def gram(self) -> Array:
        grams = self.adjusted.grams
        return grams[0] if self.weights is None else np.tensordot(self.weights, grams, 1)


@dataclass(eq=False)
class Split:
    """A space's rows as training and test rows, centred on the former, after `select` and `pca`.

    Every property is a pair, training first, and is computed when a model first asks for it.
    """

    space: Space
    train: Array
    test: Array
    selected: Array | None = None
    pca: int | None = None

    @cached_property
    def features(self) -> tuple[Array, Array]:
        return self.components if self.pca else self.columns

    @cached_property
    def kernel(self) -> tuple[Array, Array]:
        """Inner products with the training rows."""
        if self.pca or self._is_narrow:
            train, test = self.features
            return train @ train.T, test @ train.T
        return self._gram

    @cached_property
    def components(self) -> tuple[Array, Array]:
        """Scores on the principal axes, all of them without `pca`. In training, orthogonal."""
        if self._is_narrow:
            train, test = self.columns
            axes = principal_axes(train, self.pca)
            return train @ axes, test @ axes
        train, test = self._gram
        eigenvalues, vectors = leading_eigenpairs(train, self.pca)
        vectors = vectors * score_signs(vectors)
        return vectors * np.sqrt(eigenvalues), test @ (vectors / np.sqrt(eigenvalues))

    @cached_property
    def eigenvalues(self) -> Array:
        return np.einsum("ij,ij->j", self.components[0], self.components[0])

    @cached_property
    def total_variance(self) -> float:
        """The scale that penalties are measured against; 1 if nothing varies."""
        if self.pca or self._is_narrow:
            total = np.vdot(self.features[0], self.features[0])
        else:
            total = np.trace(self._gram[0])
        return float(total / len(self.train)) or 1.0

    @cached_property
    def columns(self) -> tuple[Array, Array]:
        """The selected features, before any PCA."""
        matrix = self.space.matrix if self.selected is None else self.space.matrix[:, self.selected]
        train = matrix[self.train]
        mean = train.mean(axis=0)
        train -= mean
        return train, matrix[self.test] - mean

    @property
    def _is_narrow(self) -> bool:
        width = self.space.adjusted.n_features if self.selected is None else len(self.selected)
        return width <= len(self.train)

    @cached_property
    def _gram(self) -> tuple[Array, Array]:
        if self.selected is not None:
            train, test = self.columns
            return train @ train.T, test @ train.T
        train = self.space.gram[self.train][:, self.train]
        test = self.space.gram[self.test][:, self.train]
        means = train.mean(axis=0)
        for block in (train, test):
            block -= means
            block -= block.mean(axis=1, keepdims=True)
        return train, test


def best_by_f_test(train: Array, y: Array, count: int, classes: bool) -> Array:
    """The columns that `SelectKBest` keeps with `f_classif` or `f_regression`.

    F rises with the share of a column's variance that the target explains, so that is ranked.
    """
    deviations = train - train.mean(axis=0)
    basis = (y[:, None] == np.unique(y)).astype(float) if classes else (y - y.mean())[:, None]
    basis /= np.maximum(np.linalg.norm(basis, axis=0), np.finfo(float).tiny)
    total = np.einsum("ij,ij->j", deviations, deviations)
    explained = ((basis.T @ deviations) ** 2).sum(axis=0)
    shares = np.divide(explained, total, out=np.full(len(total), -1.0), where=total > 0)
    return np.sort(np.argsort(shares, kind="stable")[-count:])
