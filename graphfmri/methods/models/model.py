"""What the fold loop asks of a model.

A model returns *scores*: the prediction in regression, or one number that is positive for the
second of two classes. With more there is a last axis of outputs, usually one for each class.
Targets come as a matrix, (n_train, n_targets), and hyperparameters as a grid, (n_values,
n_targets). `unequal` marks the targets in which the classes' shares of the rows must not count.
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.models.balancing import balanced_subsets
from graphfmri.methods.steps import combat
from graphfmri.methods.steps.reductions import Pca, Select
from graphfmri.methods.steps.space import FoldView
from graphfmri.methods.steps.step import Steps
from graphfmri.options import Count, Method, Names, Tune

Hyperparameter = PositiveFloat | Literal["auto"] | Tune


class Size(NamedTuple):
    """Of the work in one fold."""

    n_rows: int
    n_train: int
    n_features: int
    n_targets: int
    n_inner: int
    refitted: bool
    """Whether steps are fitted again in the inner folds."""

    @property
    def rank(self) -> int:
        return min(self.n_train, self.n_features)

    @property
    def suits_hat_matrix(self) -> bool:
        """Whether ridge's inner folds can follow from the outer fit, and sooner than refitted."""
        return self.n_train / self.n_inner <= self.rank and not self.refitted


def predictions_from(decisions: Array, n_classes: int) -> Array:
    return (decisions > 0).astype(float) if n_classes == 2 else decisions


def coded_targets(targets: Array, n_classes: int) -> Array:
    """(n_rows, n_targets, n_coded) a quantity as it is; two classes, or each of more, as ±1."""
    if n_classes > 2:
        return 2.0 * (targets[..., None] == np.arange(n_classes)) - 1
    return (2 * targets - 1 if n_classes else targets)[..., None]


class Model(Method):
    """Options of every model. They are fitted on training rows only, in this order."""

    problems: ClassVar[tuple[str, ...]] = ("classification", "regression")
    hyperparameter: ClassVar[str | None] = None
    targets_per_task: ClassVar[int] = 32
    """Few where each target is a fit of its own, so that permutations spread over the workers."""
    needs: ClassVar[Literal["gram", "rows"]] = "rows"
    """A Gram matrix will do where rotating the features changes nothing."""
    works_by_products: ClassVar[bool] = False
    """Whether products with the features will do too, which is the route for large studies."""
    auto_values: ClassVar[int] = 1
    """How many values `auto` tries."""
    is_linear: ClassVar[bool] = False
    """Whether its state has `coefficients`, (n_features, n_outputs), of which maps can be made."""
    scaled_by_default: ClassVar[bool] = True
    when_constant: ClassVar[str] = ""
    """Why a fold's predictions can all be the same, if a reader should be told."""
    holds_rows: ClassVar[bool] = False
    """Whether its state has the training rows in it."""

    harmonize: Literal["combat"] | None = None
    """Give every site the same mean and variance in each feature, without seeing the target."""
    covariates: Names = Field(default_factory=list)
    """Columns regressed out of the features."""
    categorical: Names = Field(default_factory=list)
    """Covariates whose numbers are labels. Text always is, as is a column named for a site,
    scanner, centre, cohort or batch."""
    scale: bool | None = None
    """Z-score each feature. True, except for `tangent`, `logarithm`, `multiband` and `cpm`."""
    select: Count | None = None
    """Keep this many features, the best by F-test."""
    pca: Count | None = None
    """Keep this many principal components, computed exactly."""
    priors: Literal["equal", "training"] = "equal"
    """`equal`: a class's share of the training rows does not move the decision. `training` is
    scikit-learn's way."""

    _n_classes: int = 0
    """0 in regression."""
    _seed: int = 0

    def for_problem(self, n_classes: int, seed: int = 0) -> Self:
        model = self.model_copy()
        model._n_classes, model._seed = n_classes, seed
        return model

    @property
    def n_classes(self) -> int:
        return self._n_classes

    @property
    def targets_at_once(self) -> int:
        return max(self.targets_per_task // max(self.n_outputs // 8, 1), 1)

    @property
    def solves_targets_together(self) -> bool:
        """Whether `solve` fits all permutations in one matrix product, and not one by one."""
        return False

    def cites(self) -> tuple[str, ...]:
        return self.citations + combat.CITATIONS if self.harmonize else self.citations

    def solves(self) -> tuple[str, ...]:
        return self.problems

    def reductions(self) -> Steps:
        selection = (Select(self.select, self.n_classes > 0),) if self.select else ()
        return (*selection, Pca(self.pca)) if self.pca else selection

    def memory(self, size: Size) -> int:
        """The bytes that it adds to a fold's peak."""
        n, rank = size.n_rows, size.rank
        features = 4 * n * rank + 4 * rank**2 if self.needs == "gram" else 4 * n * size.n_features
        return 8 * (features + 12 * n * size.n_targets * self.n_outputs)

    def outputs(self, classes: list[str]) -> list[str]:
        """What a positive value speaks for, in each output of a linear model."""
        if len(classes) == 2:
            return [f"{classes[1]} over {classes[0]}"]
        return [f"{name} over the others" for name in classes]

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        """The fitted model as arrays. `y` holds at least two classes."""
        raise NotImplementedError

    def decide(self, state: Arrays, X: Array) -> Array:
        """Scores, (n_rows,) or (n_rows, n_outputs)."""
        raise NotImplementedError

    def fit_members(
        self, X: Array, y: Array, value: float, unequal: bool, regressors: Array | None
    ) -> list[Arrays]:
        """States whose mean score leans neither on the classes' shares nor on the covariates.

        A quantity comes with the covariates already regressed out of it.
        """
        if not self.n_classes or (regressors is None and not unequal):
            return [self.fit(X, y, value)]
        subsets = balanced_subsets(y, regressors, self.priors == "equal", self._seed)
        return [self.fit(X[rows], y[rows], value) for rows in subsets]

    def fit_view(self, view: FoldView, y: Array, value: float, unequal: bool) -> list[Arrays]:
        """The states that give `solve`'s scores, from a view's training rows."""
        return self.fit_members(view.features[0], y, value, unequal, view.training_regressors)

    def decide_together(self, members: Sequence[Arrays], X: Array) -> Array:
        return np.mean([self.decide(state, X) for state in members], axis=0)

    def decisions(self, scores: Array) -> Array:
        """The class index where there are more than two classes, and else the scores."""
        return scores.argmax(axis=-1) if self.n_classes > 2 else scores

    def class_scores(self, scores: Array) -> Array:
        """Of more than two classes: one for each, with a mean of 0 in every row."""
        return scores - scores.mean(axis=-1, keepdims=True)

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def midpoints(self) -> Array | None:
        """(n_classes, n_outputs): each boundary lies at this mix of the classes' mean scores.

        None where the scores need no such correction.
        """
        return None

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        """Scores (n_test, n_targets) for each row of the grid. Shortcuts override this."""
        train, test = self.inputs(view)
        regressors = view.training_regressors

        def scores(y: Array, value: float, unequal: bool) -> Array:
            if train.shape[1] and np.ptp(y) > 0:
                return self.decide_together(
                    self.fit_members(train, y, value, unequal, regressors), test
                )
            constant = constant_decision(y, self.n_classes)
            if self.n_classes > 2:
                return self._by_class(np.ones((len(test), 1)), np.array([constant]))
            return np.full(len(test), 0 if unequal and np.ptp(y) > 0 else constant, float)

        for values in grid:
            yield np.stack(list(map(scores, targets.T, values, unequal)), axis=1)

    def solve_inner_folds(
        self, view: FoldView, folds: Sequence[Array], targets: Array, grid: Array, unequal: Array
    ) -> Iterable[Array] | None:
        """For each set of held-out training rows, what `solve` would give, if there is a way to
        get that from the outer view alone."""
        return None

    def inputs(self, view: FoldView) -> tuple[Array, Array]:
        return view.features

    def grid(self, view: FoldView, targets: Array) -> Array:
        value = self._setting
        values = (
            self.auto_grid(view, targets) if value == "auto" else getattr(value, "tune", [value])
        )
        by_value = np.asarray(values, dtype=float).reshape(len(values), -1)
        return np.broadcast_to(by_value, (len(values), targets.shape[1]))

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        """Values suited to the training rows' scale, the strongest penalty first."""
        raise NotImplementedError

    @property
    def is_tuned(self) -> bool:
        return self._setting == "auto" or self.n_values > 1

    @property
    def n_values(self) -> int:
        """The size of its grid."""
        setting = self._setting
        return self.auto_values if setting == "auto" else len(getattr(setting, "tune", [setting]))

    def describe(self, value: float) -> dict[str, Any]:
        return {self.hyperparameter: value} if self.hyperparameter else {}

    def smooth_loss(self, decisions: Array, signs: Array) -> Array | None:
        """For two classes, a steadier guide to tuning than counting errors, if there is one."""
        return None

    @property
    def _setting(self) -> Any:
        return getattr(self, self.hyperparameter) if self.hyperparameter else 0.0

    def _by_class(self, scores: Array, classes: Array) -> Array:
        """Scores from one for each fitted class, or a single one for two. Others never win."""
        if self.n_classes <= 2:
            return scores[:, -1]
        if len(classes) == 2 and scores.shape[1] == 1:
            scores = np.hstack([-scores, scores])
        every = np.repeat(scores.min(axis=1, keepdims=True) - 1, self.n_classes, axis=1)
        every[:, classes.astype(int)] = scores
        return every


def constant_decision(y: Array, n_classes: int) -> float:
    """The training mean, or the majority class."""
    if n_classes > 2:
        return float(np.bincount(y.astype(int)).argmax())
    return float(2 * y.mean() - 1 if n_classes else y.mean())
