"""What the fold loop asks of a model.

A new model needs only `fit` and `decide`, for one target and one value of its hyperparameter. The
rest is built on those two, and a model overrides whatever it can do faster:

- `fit_states` calls `fit`, on balanced subsets if the class is unequal or tied to covariates.
- `solve` calls that and `decide` for every target and every value. It serves cross-validation.
- `fit_view` gives the states that a saved model keeps. They must give the same scores as `solve`.

These arguments mean the same in every model:

- `targets`, (n_train, n_targets): the truth and its permutations. `y`, (n_train,), is one of them.
  Classes are numbered from 0.
- `grid`, (n_values, n_targets): the hyperparameter's values for each target. `value` is one.
- `unequal`, (n_targets,): the targets whose classes' shares of the rows must not move the decision.

A model returns *scores*: the prediction in regression, or one number that is positive for the
second of two classes. With more there is a last axis of outputs, usually one for each class.
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import list_in_words
from graphfmri.methods.models.balancing import balanced_subsets
from graphfmri.methods.steps.fold_view import FoldView
from graphfmri.methods.steps.reductions import Pca, Select
from graphfmri.methods.steps.step import Step, Steps
from graphfmri.options import (
    Cite,
    Count,
    Method,
    Names,
    Phrase,
    Setting,
    Tune,
)

Hyperparameter = PositiveFloat | Literal["auto"] | Tune

_OUTPUTS_PER_TARGET = 8  # that `targets_per_task` allows for; with more, a task takes fewer


class Output(NamedTuple):
    """What one output of a linear classifier tells apart."""

    positive: str
    """The class that a positive value speaks for."""
    against: str | None
    """The class that a negative value speaks for, or None for all the others."""


class Size(NamedTuple):
    """The sizes of the work in one fold, from which its memory and time are estimated."""

    n_rows: int
    """The training and test rows together."""
    n_train: int
    n_features: int
    """After all steps."""
    n_targets: int
    n_inner: int
    """The number of inner folds."""
    refitted: bool
    """Whether steps are fitted again in the inner folds."""

    @property
    def rank(self) -> int:
        """The most principal components that the training rows can have."""
        return min(self.n_train, self.n_features)

    @property
    def is_narrow(self) -> bool:
        """Whether the training rows' features are no larger than their Gram matrix."""
        return self.n_features <= self.n_train


def predictions_from(decisions: Array, n_classes: int) -> Array:
    """Return the predicted classes or quantities, in the shape of `Model.decisions`' result."""
    return (decisions > 0).astype(float) if n_classes == 2 else decisions


def coded_targets(targets: Array, n_classes: int) -> Array:
    """Return (n_rows, n_targets, n_coded) the `targets` as numbers that least squares can fit.

    A quantity stays as it is, and two classes become −1 and 1; n_coded is then 1. Of more classes,
    each gets a variable that is 1 for its own rows and −1 for the others.
    """
    if n_classes > 2:
        is_class = targets[..., None] == np.arange(n_classes)
        return np.where(is_class, 1.0, -1.0)
    if n_classes:
        return (2 * targets - 1)[..., None]
    return targets[..., None]


def constant_decision(y: Array, n_classes: int) -> float:
    """Return the decision of a model without features, from the training target.

    That is the mean of a quantity, the mean of two classes coded as ±1, or the largest of more.
    """
    if n_classes > 2:
        return float(np.bincount(y.astype(int)).argmax())
    if n_classes:
        return float(2 * y.mean() - 1)
    return float(y.mean())


class Model(Method):
    """Options of every model. They are fitted on training rows only, in this order."""

    problems: ClassVar[tuple[str, ...]] = ("classification", "regression")
    hyperparameter: ClassVar[str | None] = None
    """The name of the option that inner folds may tune."""
    auto_values: ClassVar[int] = 1
    """How many values `auto` tries."""
    targets_per_task: ClassVar[int] = 32
    """Few where each target is a fit of its own, so that permutations spread over the workers."""
    needs: ClassVar[Literal["gram", "rows"]] = "rows"
    """What it reads of a view. A Gram matrix will do if rotating the features changes nothing."""
    works_by_products: ClassVar[bool] = False
    """Whether it can take the iterative route, which only multiplies vectors by the features."""
    is_linear: ClassVar[bool] = False
    """Whether its state has `coefficients`, (n_features, n_outputs), of which maps can be made."""
    scaled_by_default: ClassVar[bool] = True
    when_constant: ClassVar[str] = ""
    """Why a fold's predictions can all be the same, if a reader should be told."""
    smooth_loss_name: ClassVar[str | None] = None
    """What a paper calls its `smooth_loss`, if it has one."""
    holds_rows: ClassVar[bool] = False
    """Whether its state has the training rows in it."""

    harmonize: Literal["combat"] | None = None
    """Give every site the same mean and variance in each feature, without seeing the target."""
    centre: Literal["subject"] | None = None
    """Take each person's mean over their own samples from their features, without labels. It is for
    targets that vary within people, and scores are then relative to the person's other samples."""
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
    _seed: int = 0

    # The problem, and what the plan asks before any fit.

    def for_problem(self, n_classes: int, seed: int = 0) -> Self:
        """Return a copy that is ready to fit `n_classes` classes, or a quantity if that is 0."""
        model = self.model_copy()
        model._n_classes = n_classes
        model._seed = seed
        return model

    @property
    def n_classes(self) -> int:
        """The number of classes in the study, or 0 in regression."""
        return self._n_classes

    @property
    def n_outputs(self) -> int:
        """How many scores it gives a row."""
        return self.n_classes if self.n_classes > 2 else 1

    def outputs(self, classes: list[str]) -> list[Output]:
        """Return the classes that each output of a linear model tells apart."""
        if len(classes) == 2:
            return [Output(classes[1], against=classes[0])]
        return [Output(name, against=None) for name in classes]

    def problem_types(self) -> tuple[str, ...]:
        """Return the problems that it can take: `classification`, `regression` or both."""
        return self.problems

    def in_words(self, cite: Cite) -> Phrase:
        """Return the words that follow "The model was", with every option of its own."""
        return self.plain_phrase(Model)

    def hyperparameter_in_words(self, name: str, auto_grid: str = "") -> Setting:
        """Return words such as `C = 1` or `C tuned among 1 and 10`.

        `auto_grid` names the values that `auto` tries.
        """
        if self._setting == "auto":
            return Setting(f"{name} tuned among {{}}", auto_grid)
        if self.is_tuned:
            values = list_in_words(f"{value:g}" for value in self._listed_values)
            return Setting(f"{name} tuned among {{}}", values)
        return Setting(f"{name} = {{}}", self._listed_values[0])

    def reductions(self) -> Steps:
        """Return the steps for its `select` and `pca`, which end every candidate."""
        steps: list[Step] = []
        if self.select:
            steps.append(Select(self.select, classes=self.n_classes > 0))
        if self.pca:
            steps.append(Pca(self.pca))
        return tuple(steps)

    @property
    def ignores_rotations(self) -> bool:
        """Whether its predictions depend on the features only through the rows' inner products."""
        return (self.needs == "gram" or bool(self.pca)) and not self.select

    @property
    def targets_at_once(self) -> int:
        """How many targets one task of the exact route fits."""
        size_of_a_target = max(self.n_outputs // _OUTPUTS_PER_TARGET, 1)
        return max(self.targets_per_task // size_of_a_target, 1)

    @property
    def solves_targets_together(self) -> bool:
        """Whether `solve` fits all permutations in one matrix product, and not one by one."""
        return False

    def memory(self, size: Size) -> int:
        """Return the bytes that it adds to a fold's peak."""
        # The factors allow for the copies that exist at once.
        if self.needs == "gram":
            n_inputs = 4 * size.n_rows * size.rank + 4 * size.rank**2
        else:
            n_inputs = 4 * size.n_rows * size.n_features
        n_scores = 12 * size.n_rows * size.n_targets * self.n_outputs
        return 8 * (n_inputs + n_scores)

    def operations(self, size: Size) -> float | None:
        """Return the cost of a fold, as the operations that a matrix product does in that time.

        After None, `validation/cost.py` makes a rough guess.
        """
        return None

    # One target and one value.

    def fit(self, X: Array, y: Array, value: float) -> Arrays:
        """Return the state fitted to X, (n_train, n_features). `y` is not constant."""
        raise NotImplementedError

    def decide(self, state: Arrays, X: Array) -> Array:
        """Return the scores of the rows X: (n_rows,), or (n_rows, n_outputs) for over 2 classes."""
        raise NotImplementedError

    def fit_states(
        self, X: Array, y: Array, value: float, unequal: bool, regressors: Array | None
    ) -> list[Arrays]:
        """Return states whose mean score leans neither on the classes' shares nor on covariates.

        `regressors`, (n_train, n_regressors), are what was regressed out of X. A quantity comes
        with them regressed out too, so that one fit will do. Classes get a fit to each of several
        balanced subsets of the rows.
        """
        needs_balancing = self.n_classes > 0 and (unequal or regressors is not None)
        if not needs_balancing:
            return [self.fit(X, y, value)]
        subsets = balanced_subsets(y, regressors, equal=self.priors == "equal", seed=self._seed)
        return [self.fit(X[rows], y[rows], value) for rows in subsets]

    def fit_view(self, view: FoldView, y: Array, value: float, unequal: bool) -> list[Arrays]:
        """Return the states that give `solve`'s scores, fitted to a view's training features."""
        return self.fit_states(view.features[0], y, value, unequal, view.training_regressors)

    def decide_together(self, states: Sequence[Arrays], X: Array) -> Array:
        """Return the mean of several states' scores, in the shape of `decide`'s."""
        return np.mean([self.decide(state, X) for state in states], axis=0)

    # All targets and all values.

    def solve(self, view: FoldView, targets: Array, grid: Array, unequal: Array) -> Iterable[Array]:
        """Give the test rows' scores for each row of the grid. Shortcuts override this.

        Each array is (n_test, n_targets), with a last axis of outputs for over 2 classes.
        """
        train, test = self.inputs(view)
        regressors = view.training_regressors

        def test_scores(y: Array, value: float, is_unequal: bool) -> Array:
            if train.shape[1] == 0 or np.ptp(y) == 0:
                return self._constant_scores(y, is_unequal, n_test=len(test))
            states = self.fit_states(train, y, value, is_unequal, regressors)
            return self.decide_together(states, test)

        for values in grid:
            by_target = [
                test_scores(y, value, is_unequal)
                for y, value, is_unequal in zip(targets.T, values, unequal, strict=True)
            ]
            yield np.stack(by_target, axis=1)

    def solve_inner_folds(
        self, view: FoldView, folds: Sequence[Array], targets: Array, grid: Array, unequal: Array
    ) -> Iterable[Array] | None:
        """Give what `solve` would in each inner fold, from the outer `view` alone, or return None.

        `folds` are each inner fold's held-out rows. Each array is (n_values, n_held_out,
        n_targets), with a last axis of outputs for over 2 classes. After None, the fold loop
        calls `solve` on a view of each inner fold.
        """
        return None

    def inputs(self, view: FoldView) -> tuple[Array, Array]:
        """Return the form of a view's training and test rows that `Model.solve` fits on."""
        return view.features

    def _constant_scores(self, y: Array, unequal: bool, n_test: int) -> Array:
        """Return one target's test scores where there are no features, or `y` is constant."""
        decision = constant_decision(y, self.n_classes)
        if self.n_classes > 2:
            return self._scores_from_outputs(np.ones((n_test, 1)), classes=np.array([decision]))
        if unequal and np.ptp(y) > 0:
            return np.zeros(n_test)  # the larger class has no advantage
        return np.full(n_test, decision)

    # From scores to decisions.

    def decisions(self, scores: Array) -> Array:
        """Return the scores as they are, or for over 2 classes the winner in place of its axis."""
        return scores.argmax(axis=-1) if self.n_classes > 2 else scores

    def class_scores(self, scores: Array) -> Array:
        """Return (..., n_classes) a score for each of over 2 classes, with a mean of 0 in a row."""
        return scores - scores.mean(axis=-1, keepdims=True)

    def midpoints(self) -> Array | None:
        """Return (n_classes, n_outputs) the mix of the classes' mean scores at each boundary.

        Under equal priors the boundary is moved there. None leaves it where it is, which suits a
        model that was fitted to balanced subsets.
        """
        return None

    def _scores_from_outputs(self, outputs: Array, classes: Array) -> Array:
        """Return scores in the shape of `decide`'s, from those of the `classes` that training had.

        `outputs` is (n_rows, len(classes)), or (n_rows, 1) for a quantity or two classes. A class
        that training lacked scores below all others, so that it never wins.
        """
        if self.n_classes <= 2:
            return outputs[:, -1]
        if len(classes) == 2 and outputs.shape[1] == 1:
            outputs = np.hstack([-outputs, outputs])
        below_all = outputs.min(axis=1, keepdims=True) - 1
        scores = np.repeat(below_all, self.n_classes, axis=1)
        scores[:, classes.astype(int)] = outputs
        return scores

    # Tuning.

    def grid(self, view: FoldView, targets: Array) -> Array:
        """Return (n_values, n_targets) the hyperparameter's values to try for each target."""
        if self._setting == "auto":
            values = np.asarray(self.auto_grid(view, targets), dtype=float)
        else:
            values = np.array(self._listed_values, dtype=float)
        return np.broadcast_to(values.reshape(len(values), -1), (len(values), targets.shape[1]))

    def auto_grid(self, view: FoldView, targets: Array) -> Array:
        """Return (auto_values,) or (auto_values, n_targets) values that suit the training rows.

        The strongest penalty comes first, so that it wins a tie.
        """
        raise NotImplementedError

    @property
    def n_values(self) -> int:
        """The number of rows in its `grid`."""
        return self.auto_values if self._setting == "auto" else len(self._listed_values)

    @property
    def is_tuned(self) -> bool:
        """Whether inner folds choose its hyperparameter."""
        return self._setting == "auto" or self.n_values > 1

    def describe(self, value: float) -> dict[str, Any]:
        """Return the options that a `value` from the grid stands for, by name."""
        return {self.hyperparameter: value} if self.hyperparameter else {}

    def smooth_loss(self, decisions: Array, signs: Array) -> Array | None:
        """Return each decision's loss for two classes, whose truth is in `signs` as ±1.

        It is a steadier guide to tuning than counting errors, which is done after None.
        """
        return None

    @property
    def _setting(self) -> Any:
        """The hyperparameter as the config has it: a number, `auto` or a list to `tune` over."""
        return getattr(self, self.hyperparameter) if self.hyperparameter else 0.0

    @property
    def _listed_values(self) -> list[float]:
        """The one or several values in a setting that is not `auto`."""
        return getattr(self._setting, "tune", [self._setting])
