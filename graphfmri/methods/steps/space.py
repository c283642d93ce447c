"""A fold's features, as a plan that is carried out only when a model asks for numbers.

A study may have 1,000 rows of 500,000 features. Most models need only the rows' inner products,
the Gram matrix X Xᵀ, which is 500 times smaller than X. So a step does not hand the next one a
matrix. It hands on a `FoldView`, which notes what is to be done, in three layers:

- `Space` reads some features of all the fold's rows, through the steps so far. It keeps the whole
  matrix and the Gram matrices, once either has been asked for.
- `Weighted` is a space with a weight for each band of features. Candidates that differ only in
  their weights share one space, and so one pass over the features.
- `FoldView` says which rows train and which are tested, and what is left to do with the training
  rows. An outer fold and its inner folds are different views, usually of the same space.

Whatever the model asks for, a view does the same things in the same order:

1. Read the space, with its weights.
2. Keep the `selected` features.
3. Centre on the training rows.
4. If `regress_again`, regress the `regressors` out.
5. Keep `pca` principal components.

Where there are more features than training rows, 3 to 5 are done on the Gram matrix.

One fold
--------
Take ridge with `covariates: [age]` and `pca: 10`, on 6,216 edges of 80 training and 20 test rows.
`FoldData.outer`, in `validation/exact/fold.py`, starts from a space that reads the stored rows,
and calls each step's `in_fold`. None of these calls reads a feature:

- `RemoveCovariates` returns a view of a new space, whose `read` reads the old one, fits the slopes
  on age, and returns the residuals. It notes the ages as the view's `regressors`.
- `Standardise` wraps that space in a further one, in the same way.
- `Pca` sets `pca` to 10.

Then ridge asks for `components`. That reads the edges through both steps in two chunks, (100, 4096)
and (100, 2120), and adds up their Gram matrices to one of (100, 100), which the space keeps. The
view cuts out the training rows' (80, 80) and the test rows' (20, 80), and centres both. The leading
eigenvectors of the first give the scores, (80, 10) and (20, 10).

Covariates in an inner fold
---------------------------
`FoldData.inner` copies the outer view as it was before `Pca`, with 64 of the 80 rows as `train`,
the other 16 as `test`, and `regress_again` set. The space is the same, so the inner fold reads no
feature. But that space holds residuals of a regression that saw the 16 held-out rows.

Here is why that matters, with one feature, and three training rows from each of two sites:

>>> from dataclasses import replace
>>> from graphfmri.methods.steps.covariates import RemoveCovariates
>>> feature = np.array([[1.0], [2], [6], [10], [14], [9]])
>>> table = {"site": np.array(["a", "a", "a", "b", "b", "b"])}
>>> stored = FoldView(Weighted(Space.of(feature)), table, train=np.arange(6), test=np.arange(0))
>>> outer = RemoveCovariates(("site",)).in_fold(stored)
>>> outer.features[0].ravel().round(6).tolist()
[-2.0, -1.0, 3.0, -1.0, 3.0, -2.0]

Hold out each site's last row. Residuals sum to 0 within a site, so the rows that are left mirror
it: those of a average −1.5 against its 3, and those of b average 1 against its −2. A model would
learn the site from them, and get it backwards in the held-out rows. So the view regresses again:

>>> inner = replace(outer, train=np.array([0, 1, 3, 4]), test=np.array([2, 5]), regress_again=True)
>>> [rows.ravel().round(6).tolist() for rows in inner.features]
[[-0.5, 0.5, -2.0, 2.0], [4.5, -3.0]]

That is what the stored feature gives with the inner training rows' site means, 6 − 1.5 and 9 − 12:
the first regression took off a combination of the regressors, which the second absorbs. What stays
as the outer fold fitted it is the coding of the regressors, the mean of a site that is held out
whole, and the other steps, such as scaling.

Two cases go another way. After a step with `refit_in_inner_folds`, such as ComBat, the inner fold
fits `RemoveCovariates` itself, which turns `regress_again` off. And ridge without `select` or `pca`
often gets the same result from the outer view alone, in `Ridge.solve_inner_folds`.

Changing this
-------------
- Never change a view: copy it with `dataclasses.replace`. The copy shares the space and what that
  has computed, but none of the view's own cached results.
- Never write to an array that a space or a view returns. Other models are given the same one.
- A new step needs nothing here, since `Step.in_fold` wraps its `fit` and `transform`. But that
  reads the plain space, and sees nothing that is only noted, so reductions must come last.
- Whatever is done to the features in `before_pca` must also be done to the Gram matrix in
  `_gram_before_pca`. `tests/methods/test_shortcuts.py` checks both against scikit-learn.
  `only_centres` must be false after it, since the SVM otherwise takes the space's Gram matrix.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.numerics.projection import Projection
from graphfmri.numerics.solvers.principal_components import (
    leading_eigenpairs,
    score_signs,
)

SampleTable = Arrays
"""Columns by name, each (n_rows,): numbers with NaN where missing, or labels with an empty text."""

_VALUES_IN_A_CHUNK = 8_000_000  # 64 MB, of which each step makes a few copies
_FEWEST_FEATURES_IN_A_CHUNK = 256  # products of thinner matrices are slow
_MOST_FEATURES_IN_A_CHUNK = 4096
_MOSTLY_FILLED = 0.8  # of a row's values; leaving out fewer saves less than the copy takes


def features_in_a_chunk(n_rows: int) -> int:
    """Return how many features of `n_rows` rows are read at a time."""
    fitting = _VALUES_IN_A_CHUNK // n_rows
    return int(np.clip(fitting, _FEWEST_FEATURES_IN_A_CHUNK, _MOST_FEATURES_IN_A_CHUNK))


@dataclass(eq=False)
class Space:
    """A fold's rows, read a few features at a time so that they need not fit in memory.

    The features may lie in bands: consecutive groups of equal size, such as the edges of each
    frequency band. `n_bands` is the number of bands, which is 1 where there are none.
    """

    read: Callable[[slice], Array]
    """Returns (n_rows, n_read) some features of all rows. Each call may fit steps anew."""
    n_rows: int
    n_features: int
    _grams: dict[int, Array] = field(default_factory=dict)
    """The results of `grams`, by `n_bands`."""
    _subsets: dict[bytes, "Space"] = field(default_factory=dict)
    """The results of `subset`, by their features."""
    _grams_of_parts: dict[tuple[bytes, int], Array] = field(default_factory=dict)
    """What its subsets make their `grams` from, by the features' marks and `n_bands`."""

    @staticmethod
    def of(matrix: Array) -> "Space":
        """Return the space of a `matrix` in memory, (n_rows, n_features)."""
        n_rows, n_features = matrix.shape
        space = Space(lambda features: matrix[:, features], n_rows, n_features)
        space.matrix = np.ascontiguousarray(matrix, dtype=float)  # seldom a copy
        return space

    def subset(self, features: Array, parts: Array | None = None) -> "Space":
        """Return the space of some `features`: sorted indices, equally many from each band.

        `parts`, (n_parts, n_features), marks further subsets of which each, or the rest beside it,
        will be asked for its Gram matrices too. All are then made in one pass over the features.
        """
        key = features.tobytes()
        if key not in self._subsets:
            self._subsets[key] = _Subset(self, features, parts)
        return self._subsets[key]

    @cached_property
    def matrix(self) -> Array:
        """(n_rows, n_features) all features, in memory."""
        matrix = np.empty((self.n_rows, self.n_features))
        for features in self._chunks(0, self.n_features):
            matrix[:, features] = self.read(features)
        return matrix

    def grams(self, n_bands: int) -> Array:
        """Return (n_bands, n_rows, n_rows) the Gram matrix of each band."""
        if n_bands not in self._grams:
            self.remember_grams(self._grams_in_one_pass(n_bands, parts=[])[0])
        return self._grams[n_bands]

    @property
    def known_grams(self) -> list[Array]:
        """The results of `grams` so far."""
        return list(self._grams.values())

    def remember_grams(self, grams: Array) -> None:
        """Keep `grams`, (n_bands, n_rows, n_rows), as the result of the method of that name."""
        self._grams[len(grams)] = grams

    def sums_of_squares(self, n_bands: int, rows: Array) -> Array:
        """Return (n_bands,) each band's sum of squares over some `rows`."""
        if self.n_features <= len(rows):  # then nothing else needs a Gram matrix
            by_feature = np.einsum("ij,ij->j", self.matrix[rows], self.matrix[rows])
            return by_feature.reshape(n_bands, -1).sum(axis=1)
        diagonals = np.einsum("bii->bi", self.grams(n_bands))
        return diagonals[:, rows].sum(axis=1)

    def transposed_product(self, rows: Array, values: Array) -> Array:
        """Return (n_features, k) the product X[rows]ᵀ values, for `values` of (len(rows), k)."""
        chunks = self._chunks(0, self.n_features)
        # An outer fold's training rows come first, and a slice of them spares a copy.
        taken = slice(len(rows)) if np.array_equal(rows, np.arange(len(rows))) else rows
        product = np.empty((self.n_features, values.shape[1]))
        for features in chunks:
            # While the last chunk is held, the system does not take back the memory for the next.
            chunk = self.read(features)
            product[features] = chunk[taken].T @ values
        return product

    def _grams_in_one_pass(self, n_bands: int, parts: list[Array]) -> Array:
        """Return (1 + n_parts, n_bands, n_rows, n_rows) the `grams` of all features and of `parts`.

        Each part, (n_features,), marks some features.
        """
        grams = np.zeros((1 + len(parts), n_bands, self.n_rows, self.n_rows))
        band_size = self.n_features // n_bands
        for band in range(n_bands):
            for features in self._chunks(band * band_size, (band + 1) * band_size):
                chunk = self.read(features)
                filled = _without_empty_features(chunk)
                if features.start == band * band_size:  # in place, as it is often the only chunk
                    of_chunk = np.matmul(filled, filled.T, out=grams[0, band])
                else:
                    of_chunk = filled @ filled.T
                    grams[0, band] += of_chunk
                for gram, is_in_part in zip(grams[1:, band], parts, strict=True):
                    is_in_piece = is_in_part[features]
                    if is_in_piece.all():  # as where a chunk's edges all start in one network
                        gram += of_chunk
                    elif is_in_piece.any():
                        piece = chunk.compress(is_in_piece, axis=1)
                        gram += piece @ piece.T
        return grams

    def _chunks(self, start: int, stop: int) -> list[slice]:
        """Return the slices in which the features from `start` to `stop` are read."""
        size = features_in_a_chunk(self.n_rows)
        return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def _without_empty_features(chunk: Array) -> Array:
    """Return the chunk without its features that are all 0, if it seems to have many.

    They add nothing to a Gram matrix, and most voxels of an image lie outside the brain.
    """
    if np.count_nonzero(chunk[0]) > _MOSTLY_FILLED * chunk.shape[1]:
        return chunk
    return chunk.compress(chunk.any(axis=0), axis=1)


class _Subset(Space):
    """Some features of a whole space, as a lesion keeps them.

    Gram matrices add up over features. The one without a network is therefore the whole less that
    network's, and a fold needs both of those anyway.
    """

    def __init__(self, whole: Space, features: Array, parts: Array | None) -> None:
        super().__init__(
            read=lambda chunk: whole.matrix.take(features[chunk], axis=1),
            n_rows=whole.n_rows,
            n_features=len(features),
        )
        self._whole = whole
        self._features = features
        self._parts = [] if parts is None else list(parts)

    def grams(self, n_bands: int) -> Array:
        if n_bands not in self._grams:
            is_kept = np.zeros(self._whole.n_features, bool)
            is_kept[self._features] = True
            smaller_side = _smaller_side(is_kept)
            grams = self._grams_of_part(smaller_side, n_bands)
            if smaller_side is not is_kept:
                grams = self._whole.grams(n_bands) - grams
            self.remember_grams(grams)
        return self._grams[n_bands]

    def _grams_of_part(self, is_in_part: Array, n_bands: int) -> Array:
        """Return the `grams` of some of the whole's features, which the whole then keeps."""
        whole = self._whole
        key = (is_in_part.tobytes(), n_bands)
        if key not in whole._grams_of_parts:
            sides = [is_in_part, *map(_smaller_side, self._parts)]
            parts = {(side.tobytes(), n_bands): side for side in sides}
            of_all, *of_parts = whole._grams_in_one_pass(n_bands, list(parts.values()))
            whole._grams.setdefault(n_bands, of_all)
            whole._grams_of_parts.update(zip(parts, of_parts, strict=True))
        return whole._grams_of_parts[key]


def _smaller_side(is_marked: Array) -> Array:
    """Return the marks or their opposite, whichever marks fewer; in a tie, the first feature."""
    n_marked = np.count_nonzero(is_marked)
    n_others = len(is_marked) - n_marked
    is_smaller = is_marked[0] if n_marked == n_others else n_marked < n_others
    return is_marked if is_smaller else ~is_marked


@dataclass(eq=False)
class Weighted:
    """A space with a weight on the Gram matrix of each band.

    Multiplying band b by √w_b gives the Gram matrix Σ w_b G_b. So further weights cost only a sum
    of the matrices G_b, which the plain space keeps.
    """

    plain: Space
    weights: Array | None = None
    """(n_bands,), or None to leave the features as they are."""

    @property
    def factors(self) -> Array:
        """(n_features,) what each plain feature is multiplied by."""
        weights = np.ones(1) if self.weights is None else self.weights
        band_size = self.plain.n_features // len(weights)
        return np.repeat(np.sqrt(weights), band_size)

    @cached_property
    def matrix(self) -> Array:
        """(n_rows, n_features) the weighted features."""
        if self.weights is None:
            return self.plain.matrix
        return self.plain.matrix * self.factors

    @cached_property
    def gram(self) -> Array:
        """(n_rows, n_rows) the Gram matrix of the weighted features."""
        if self.weights is None:
            return self.plain.grams(1)[0]
        return np.tensordot(self.weights, self.plain.grams(len(self.weights)), axes=1)


@dataclass(eq=False)
class FoldView:
    """A fold's rows after some steps, as training and test rows, centred on the former.

    A model asks for them in one of three forms: `features`, `kernel` or `components`. Each is a
    pair of arrays, for the training rows and the test rows, and is computed when first asked for.
    """

    space: Weighted
    table: SampleTable
    """Its columns have a value for each of the space's n_rows rows."""
    train: Array
    """(n_train,) positions among the space's rows, in ascending order."""
    test: Array
    """(n_test,) positions too. An inner fold leaves the outer test rows out of both."""
    selected: Array | None = None
    """(n_selected,) the features that `Select` keeps, or None for all."""
    pca: int | None = None
    """How many components `Pca` keeps at most."""
    regressors: Array | None = None
    """(n_rows, n_regressors) what `RemoveCovariates` regressed out of the space."""
    regress_again: bool = False
    """Whether that step was fitted on more rows than `train`, as it was for an inner fold."""
    target: Array | None = None
    """(n_train,) only for a step with `uses_target`."""
    state: Callable[[], Arrays] = dict
    """Returns what the last step learnt. After a `featurewise` step or PCA, that is costly."""
    stands_for: Weighted | None = None
    """The features that a map shows, if `space` has others with the same inner products."""

    # The forms that models ask for.

    @cached_property
    def features(self) -> tuple[Array, Array]:
        """(n_train, n_features) and (n_test, n_features): the rows after all steps."""
        return self.components if self.pca else self.before_pca

    @cached_property
    def kernel(self) -> tuple[Array, Array]:
        """(n_train, n_train) and (n_test, n_train): inner products with the training `features`."""
        if self.pca or self.is_narrow:
            train, test = self.features
            return train @ train.T, test @ train.T
        return self._gram_before_pca

    @cached_property
    def components(self) -> tuple[Array, Array]:
        """(n_train, n_components) and (n_test, n_components): scores on the principal axes.

        Without `pca` all axes with any variance are kept, which only rotates the training rows.
        The training scores of different components are orthogonal.
        """
        if self.is_narrow:
            train, test = self.before_pca
            _, axes = leading_eigenpairs(self.scatter, self.pca)
            train_scores = train @ axes
            signs = score_signs(train_scores)
            train_scores *= signs
            return train_scores, test @ (axes * signs)
        # With X Xᵀ = U Λ Uᵀ, the axes are V = Xᵀ U / √Λ. So the training scores X V are U √Λ,
        # and those of test rows T are (T Xᵀ) U / √Λ.
        train_gram, test_gram = self._gram_before_pca
        eigenvalues, vectors = leading_eigenpairs(train_gram, self.pca)
        vectors = vectors * score_signs(vectors)
        return vectors * np.sqrt(eigenvalues), test_gram @ (vectors / np.sqrt(eigenvalues))

    @property
    def has_components(self) -> bool:
        """Whether `components` have been computed, and so cost nothing more."""
        return "components" in vars(self)

    @cached_property
    def scatter(self) -> Array:
        """(n_selected, n_selected) XᵀX of the training rows `before_pca`, for a narrow view."""
        train = self.before_pca[0]
        return train.T @ train

    @cached_property
    def eigenvalues(self) -> Array:
        """(n_components,) each component's sum of squares in the training rows, largest first."""
        train_scores = self.components[0]
        return np.einsum("ij,ij->j", train_scores, train_scores)

    @cached_property
    def sum_of_squares(self) -> float:
        """The sum of squares of all training `features`."""
        if self.pca or self.is_narrow:
            train = self.features[0]
            return float(np.vdot(train, train))
        return float(np.trace(self._gram_before_pca[0]))

    @property
    def total_variance(self) -> float:
        """The training features' summed variance, which scales `auto` penalties; 1 if it is 0."""
        return self.sum_of_squares / len(self.train) or 1.0

    # The covariates.

    @property
    def training_regressors(self) -> Array | None:
        """(n_train, n_regressors), or None if nothing was regressed out."""
        return None if self.regressors is None else self.regressors[self.train]

    @cached_property
    def projection(self) -> Projection | None:
        """The regression on the `regressors`, fitted on this view's training rows."""
        return None if self.regressors is None else Projection.fit(self.regressors, self.train)

    @property
    def removed_basis(self) -> Array:
        """(n_train, rank) orthonormal vectors that span the mean and the `regressors`."""
        if self.projection is None:
            return np.full((len(self.train), 1), len(self.train) ** -0.5)
        return self.projection.basis

    # From a fitted model back to the features.

    def sum_of_training_rows(self, duals: Array) -> Array:
        """Return (n_selected, k) sums of an outer fold's training rows, as they are `before_pca`.

        `duals` are the rows' weights in each sum, (n_train, k).
        """
        if self.selected is not None:
            return self.before_pca[0].T @ duals
        return self.space.plain.transposed_product(self.train, duals) * self.space.factors[:, None]

    def on_plain_features(self, weights: Array) -> Array:
        """Return (n_plain_features, k) weights that undo the selection and the bands' weights.

        They give the same scores on the plain space as `weights`, (n_selected, k), `before_pca`.
        """
        all_weights = np.zeros((self.space.plain.n_features, weights.shape[1]))
        kept = slice(None) if self.selected is None else self.selected
        all_weights[kept] = weights
        return all_weights * self.space.factors[:, None]

    # Selecting, centring and regressing again: once on features, and once on a Gram matrix.

    @property
    def is_narrow(self) -> bool:
        """Whether the training rows' features are no larger than their Gram matrix."""
        return self.n_selected <= len(self.train)

    @property
    def n_selected(self) -> int:
        """The number of features `before_pca`."""
        return self.space.plain.n_features if self.selected is None else len(self.selected)

    @property
    def only_centres(self) -> bool:
        """Whether its `features` are the space's, less the training rows' mean."""
        regresses = self.regress_again and self.regressors is not None
        return self.selected is None and not self.pca and not regresses

    @cached_property
    def before_pca(self) -> tuple[Array, Array]:
        """(n_train, n_selected) and (n_test, n_selected): the rows after all steps but PCA."""
        matrix = self.space.matrix
        if self.selected is not None:
            matrix = matrix[:, self.selected]
        train = matrix[self.train]  # a copy
        means = train.mean(axis=0)
        train -= means
        test = matrix[self.test] - means
        if self.projection is None or not self.regress_again:
            return train, test
        return self._residualised(self.projection, train, test)

    @cached_property
    def _gram_before_pca(self) -> tuple[Array, Array]:
        """(n_train, n_train) and (n_test, n_train): X Xᵀ and T Xᵀ, where X, T = `before_pca`."""
        if self.selected is not None:  # the space's Gram matrix sums over all features
            train, test = self.before_pca
            return train @ train.T, test @ train.T
        train = self.space.gram[self.train].take(self.train, axis=1)
        test = self.space.gram[self.test].take(self.train, axis=1)
        # Centring and regressing are linear in the rows: if they turn X into A X, they turn X Xᵀ
        # into A (X Xᵀ) Aᵀ. So each is done down the Gram matrix, as to features, and then across.
        means = train.mean(axis=0)
        for gram in (train, test):
            gram -= means
            gram -= gram.mean(axis=1, keepdims=True)
        if self.projection is None or not self.regress_again:
            return train, test
        train, test = self._residualised(self.projection, train, test)
        return self.projection.residuals(train.T).T, self.projection.residuals(test.T).T

    def _residualised(
        self, projection: Projection, train: Array, test: Array
    ) -> tuple[Array, Array]:
        """Return both sets of rows less what the regressors predict, as fitted on the first."""
        return projection.residuals(train), test - projection.fitted(train, self.test)
