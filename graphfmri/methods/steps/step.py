"""What learns from several samples, and so is fitted on a fold's training rows alone.

A step holds its options. `fit` returns what it learnt as named arrays, and `transform` needs
nothing else, so that a saved model is a list of step names with their arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, takewhile
from typing import ClassVar, NamedTuple

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import FoldView, SampleTable, Space, Weighted
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.rows import StoredRows

STEP_TYPES: dict[str, type["Step"]] = {}
ROW, TARGET = "(row)", "(target)"
"""Two more columns that a step sees: each sample's number, and the target if it asks for it."""

Steps = tuple["Step", ...]
Rows = slice | Array


class Shortcut(NamedTuple):
    """The part of a first step that no fold can change, to be done once for all of them."""

    chunk: Callable[[int], Array] | None
    """Each chunk of new stored rows, or None if they stay as they are."""
    remainder: Steps = ()


@dataclass(frozen=True, eq=False)
class Step:
    name: ClassVar[str]
    """Saved models know it by this, and its state by the names of its arrays."""
    refit_in_inner_folds: ClassVar[bool] = False
    """True where it treats its own training rows unlike new ones. Later steps are refitted too.
    Covariates need no such flag: they leave their `regressors` in the view, to regress again."""
    uses_target: ClassVar[bool] = False
    featurewise: ClassVar[bool] = False
    """Whether it treats each feature on its own, so that a few can be read at a time."""
    works_on_moments: ClassVar[bool] = False
    """Whether it has `in_moments`, without which no study can take the iterative route."""
    holds_rows: ClassVar[bool] = False
    """Whether its state has the training rows in it, or gives them away."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            STEP_TYPES[cls.name] = cls

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        return {}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        raise NotImplementedError

    def width(self, n_rows: int, n_features: int) -> int:
        """How many features it gives."""
        return n_features

    def memory(self, n_rows: int, n_features: int) -> int:
        """The bytes that it adds to a fold's peak."""
        width = self.width(n_rows, n_features)
        return 0 if self.featurewise else 8 * n_rows * (4 * n_features + 2 * width)

    def choice(self) -> dict[str, float]:
        """What sets it apart from its alternatives, for `folds.csv`."""
        return {}

    def ahead_of_folds(self, rows: StoredRows) -> Shortcut | None:
        return None

    def stored_features(self, n_rows: int, n_features: int) -> int:
        """How many that leaves in the cache."""
        return 0

    @cached_property
    def key(self) -> str:
        return key_of(self)

    def fit_transform(
        self, rows: Array, table: SampleTable, train: Rows, target: Array | None
    ) -> tuple[Arrays, Array]:
        """The state from the training rows, and all rows transformed."""
        own = {name: column[train] for name, column in table.items()}
        state = self.fit(rows[train], own if target is None else own | {TARGET: target})
        return state, self.transform(state, rows, table)

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        """Its state, and the fold after it, from each feature's moments alone."""
        raise NotImplementedError

    def in_fold(self, view: FoldView) -> FoldView:
        """The fold after this step."""
        space, n_train = view.space.plain, len(view.train)
        train = slice(n_train) if view.train[-1] == n_train - 1 else view.train  # spares a copy

        def fitted(features: slice = slice(None)) -> tuple[Arrays, Array]:
            return self.fit_transform(space.read(features), view.table, train, view.target)

        if self.featurewise:
            lazy = Space(lambda features: fitted(features)[1], space.n_rows, space.n_features)
            return replace(view, space=Weighted(lazy), state=lambda: fitted()[0])
        state, rows = fitted()
        return replace(view, space=Weighted(Space.of(rows)), state=lambda: state)


class FixedStep(Step):
    """It learns nothing from the rows, so it can be applied before any fold."""

    def ahead_of_folds(self, rows: StoredRows) -> Shortcut | None:
        return Shortcut(partial(self._chunk, rows))

    def stored_features(self, n_rows: int, n_features: int) -> int:
        return self.width(n_rows, n_features)

    def _chunk(self, rows: StoredRows, index: int) -> Array:
        return self.fit_transform(rows.chunk(index), {}, slice(None), None)[1]


class Reduction(Step):
    """A linear map of centred features, which comes last. It is fitted by its own `in_fold`."""


def before_reductions(steps: Steps) -> Steps:
    return tuple(takewhile(lambda step: not isinstance(step, Reduction), steps))


def widths(steps: Steps, n_rows: int, n_features: int) -> list[int]:
    """The number of features before each step, and after the last."""
    return list(
        accumulate(steps, lambda width, step: step.width(n_rows, width), initial=n_features)
    )
