"""A fold's features, as a plan that is carried out only when a model asks for numbers.

A study may have 1,000 rows of 500,000 features. Most models need only the rows' inner products,
the Gram matrix X Xᵀ, which is 500 times smaller than X. So a step does not hand the next one a
matrix. It hands on a `FoldView`, which notes what is to be done, in three layers, of
which the first two are in `space.py`:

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
>>> from graphfmri.methods.steps.space import Space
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
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.steps.space import Weighted
from graphfmri.numerics.projection import Projection
from graphfmri.numerics.solvers.principal_components import (
    leading_eigenpairs,
    score_signs,
)

SampleTable = Arrays
"""Columns by name, each (n_rows,): numbers with NaN where missing, or labels with an empty text."""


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
