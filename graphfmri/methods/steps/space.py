"""One fold's features in the forms that models can share: a matrix, its Gram matrix, its PCA."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.numerics.projection import Projection
from graphfmri.numerics.solvers.principal_components import (
    leading_eigenpairs,
    principal_axes,
    score_signs,
)

SampleTable = Arrays
"""Columns of the sample table: numbers with NaN where missing, or labels with an empty text."""


def features_in_a_chunk(n_rows: int) -> int:
    return int(np.clip(8_000_000 // n_rows, 256, 4096))


@dataclass(eq=False)
class Space:
    """A fold's rows, read a few features at a time so that they need not fit in memory."""

    read: Callable[[slice], Array]
    n_rows: int
    n_features: int
    _grams: dict[int, Array] = field(default_factory=dict)
    _subsets: dict[bytes, "Space"] = field(default_factory=dict)

    def chunks(self, start: int, stop: int) -> list[slice]:
        step = features_in_a_chunk(self.n_rows)
        return [slice(i, min(i + step, stop)) for i in range(start, stop, step)]

    def remember(self, grams: Array) -> None:
        """Take these for the result of `grams`, which need then not be computed."""
        self._grams[len(grams)] = grams

    def subset(self, features: Array) -> "Space":
        """Some features, equally many from each of any runs."""
        if (key := features.tobytes()) not in self._subsets:
            self._subsets[key] = _Subset(self, features)
        return self._subsets[key]

    @staticmethod
    def of(matrix: Array) -> "Space":
        return Space(lambda features: matrix[:, features], *matrix.shape)

    @cached_property
    def matrix(self) -> Array:
        matrix = np.empty((self.n_rows, self.n_features))
        for features in self.chunks(0, self.n_features):
            matrix[:, features] = self.read(features)
        return matrix

    def grams(self, n_groups: int) -> Array:
        """One Gram matrix for each equal run of features, (n_groups, n_rows, n_rows)."""
        if n_groups not in self._grams:
            grams, width = (
                np.zeros((n_groups, self.n_rows, self.n_rows)),
                self.n_features // n_groups,
            )
            for group, gram in enumerate(grams):
                for features in self.chunks(group * width, (group + 1) * width):
                    chunk = self.read(features)
                    gram += chunk @ chunk.T
            self._grams[n_groups] = grams
        return self._grams[n_groups]

    def energies(self, n_groups: int, rows: Array) -> Array:
        """The sum of squares of some rows, in each equal run of features."""
        if self.n_features <= len(rows):  # then nothing else needs a Gram matrix
            squares = np.einsum("ij,ij->j", self.matrix[rows], self.matrix[rows])
            return squares.reshape(n_groups, -1).sum(axis=1)
        return np.einsum("gii->gi", self.grams(n_groups))[:, rows].sum(axis=1)

    def project(self, rows: Array, values: Array) -> Array:
        """Xᵀ values over some rows, (n_features, k), for `values` of shape (n_rows, k)."""
        return np.vstack(
            [self.read(chunk)[rows].T @ values for chunk in self.chunks(0, self.n_features)]
        )


class _Subset(Space):
    """Some features of a whole space, as a lesion keeps them.

    Gram matrices add up over features. The one without a network is therefore the whole less that
    network's, and a fold needs both of those anyway.
    """

    def __init__(self, whole: Space, features: Array) -> None:
        super().__init__(
            read=lambda chunk: whole.matrix[:, features[chunk]],
            n_rows=whole.n_rows,
            n_features=len(features),
        )
        self._whole = whole
        self._left_out = np.setdiff1d(np.arange(whole.n_features), features)

    def grams(self, n_groups: int) -> Array:
        if n_groups not in self._grams and 0 < len(self._left_out) < self.n_features:
            of_left_out = self._whole.subset(self._left_out).grams(n_groups)
            self.remember(self._whole.grams(n_groups) - of_left_out)
        return super().grams(n_groups)


@dataclass(eq=False)
class Weighted:
    """A space with a weight on the Gram matrix of each equal run of its features."""

    plain: Space
    weights: Array | None = None

    @property
    def factors(self) -> Array:
        weights = np.ones(1) if self.weights is None else self.weights
        return np.repeat(np.sqrt(weights), self.plain.n_features // len(weights))

    @cached_property
    def matrix(self) -> Array:
        return self.plain.matrix if self.weights is None else self.plain.matrix * self.factors

    @cached_property
    def gram(self) -> Array:
        if self.weights is None:
            return self.plain.grams(1)[0]
        return np.tensordot(self.weights, self.plain.grams(len(self.weights)), 1)


@dataclass(eq=False)
class FoldView:
    """A fold's rows after some steps, as training and test rows, centred on the former.

    Weights, selection and PCA are only noted here, so that they can be done on a Gram matrix. Each
    pair has the training rows first, and is computed when a model first asks for it.
    """

    space: Weighted
    table: SampleTable
    train: Array
    test: Array
    selected: Array | None = None
    pca: int | None = None
    regressors: Array | None = None
    """The covariates that a step removed, (n_rows, n_regressors)."""
    regress_again: bool = False
    """Whether that step saw other training rows than these."""
    target: Array | None = None
    """Of the training rows, and only for steps that ask for it."""
    state: Callable[[], Arrays] = dict
    """What the last step learnt."""

    @property
    def training_regressors(self) -> Array | None:
        return None if self.regressors is None else self.regressors[self.train]

    @cached_property
    def projection(self) -> Projection | None:
        """The regression on the removed covariates, fitted on the training rows."""
        return None if self.regressors is None else Projection.fit(self.regressors, self.train)

    def project(self, duals: Array) -> Array:
        """A sum of training rows, as weights on the features before any PCA."""
        if self.selected is not None:
            return self.before_pca[0].T @ duals
        return self.space.plain.project(self.train, duals) * self.space.factors[:, None]

    def on_plain_features(self, weights: Array) -> Array:
        """Weights on the features before any PCA, as weights on those of the plain space."""
        spread = np.zeros((self.space.plain.n_features, weights.shape[1]))
        spread[slice(None) if self.selected is None else self.selected] = weights
        return spread * self.space.factors[:, None]

    @cached_property
    def features(self) -> tuple[Array, Array]:
        return self.components if self.pca else self.before_pca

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
            train, test = self.before_pca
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
    def sum_of_squares(self) -> float:
        """That of all the training rows' features."""
        if self.pca or self._is_narrow:
            return float(np.vdot(self.features[0], self.features[0]))
        return float(np.trace(self._gram[0]))

    @property
    def total_variance(self) -> float:
        """The scale that penalties are measured against; 1 if nothing varies."""
        return self.sum_of_squares / len(self.train) or 1.0

    @cached_property
    def before_pca(self) -> tuple[Array, Array]:
        """The selected features, before any PCA."""
        matrix = self.space.matrix if self.selected is None else self.space.matrix[:, self.selected]
        train = matrix[self.train]
        mean = train.mean(axis=0)
        train -= mean
        return self._regressed(train, matrix[self.test] - mean)

    def _regressed(self, train: Array, test: Array) -> tuple[Array, Array]:
        """Centred rows, less what the regressors explain of them in training."""
        if self.projection is None or not self.regress_again:
            return train, test
        return self.projection.residuals(train), test - self.projection.fitted(train, self.test)

    @property
    def _is_narrow(self) -> bool:
        width = self.space.plain.n_features if self.selected is None else len(self.selected)
        return width <= len(self.train)

    @cached_property
    def _gram(self) -> tuple[Array, Array]:
        if self.selected is not None:
            train, test = self.before_pca
            return train @ train.T, test @ train.T
        train = self.space.gram[self.train][:, self.train]
        test = self.space.gram[self.test][:, self.train]
        means = train.mean(axis=0)
        for part in (train, test):
            part -= means
            part -= part.mean(axis=1, keepdims=True)
        if self.projection is None or not self.regress_again:
            return train, test
        # A Gram matrix is regressed on both sides, since its columns are training rows too.
        train, test = self._regressed(train, test)
        return self.projection.residuals(train.T).T, self.projection.residuals(test.T).T
