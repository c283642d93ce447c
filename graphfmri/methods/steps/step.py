"""What learns from several samples, and so is fitted on a fold's training rows alone.

A step holds its options. `fit` returns its state, which is what it learnt as named arrays, and
`transform` needs nothing else. So a saved model is a list of step names with their states.

A new step needs only a `name`, `fit` and `transform`. They are reached in three ways:

- The exact route calls `in_fold`, which wraps both in a lazy view. `fold_view.py` explains views.
- The iterative route calls `in_moments` in their place, which only some steps have.
- `predict` calls `transform` with a saved state.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import ClassVar, NamedTuple

from graphfmri.arrays import Array, Arrays
from graphfmri.methods.steps.fold_view import FoldView, SampleTable
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import Space, Weighted
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.rows import StoredRows

STEP_TYPES: dict[str, type["Step"]] = {}
"""Every step's class by its `name`, for reading saved models. Defining the class adds it."""

ROW = "(row)"
"""A column that the exact route adds to the table: each row's position in the study."""
TARGET = "(target)"
"""A column that `fit` finds in its table if the step `uses_target`."""

Steps = tuple["Step", ...]
Rows = slice | Array
"""Some of a matrix's rows, as an index."""


class WorkAheadOfFolds(NamedTuple):
    """The part of a first step that no fold can change, to be done once for all of them."""

    chunk: Callable[[int], Array] | None
    """Returns the new stored rows of the chunk with that index. None if they stay as they are."""
    remainder: Steps = ()
    """What each fold still has to do in the step's place."""


@dataclass(frozen=True, eq=False)
class Step:
    """One transformation of the features. Its fields are its options, and make up its `key`."""

    name: ClassVar[str]
    """Saved models know it by this, and its state by the names of its arrays."""
    refit_in_inner_folds: ClassVar[bool] = False
    """Whether inner folds fit it again, and all later steps. Otherwise they keep the outer fit.

    A step needs this if it treats its own training rows unlike new ones. `RemoveCovariates` does
    so too, but leaves its `regressors` in the view, which regresses again at less cost.
    """
    uses_target: ClassVar[bool] = False
    """Whether it sees the training rows' target, and so is fitted anew for each permutation."""
    featurewise: ClassVar[bool] = False
    """Whether it turns each feature into one new feature, whatever the others are.

    It is then fitted on one chunk of features at a time, each time that the chunk is read.
    """
    works_on_moments: ClassVar[bool] = False
    """Whether it has `in_moments`, without which no study can take the iterative route."""
    holds_rows: ClassVar[bool] = False
    """Whether its state has the training rows in it, or gives them away."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):  # an inherited name still belongs to the parent
            STEP_TYPES[cls.name] = cls

    def fit(self, rows: Array, table: SampleTable) -> Arrays:
        """Return the state learnt from the training `rows`, (n_train, n_features), and their table.

        The rows may be shared with other steps, so do not write to them.
        """
        return {}

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        """Return (n_rows, width) the new features of any `rows`, (n_rows, n_features).

        It is static because a saved model has the step's state, but not its options.
        """
        raise NotImplementedError

    def width(self, n_rows: int, n_features: int) -> int:
        """Return how many features it makes of `n_features`."""
        return n_features

    def memory(self, n_rows: int, n_features: int) -> int:
        """Return the bytes that it adds to a fold's peak."""
        if self.featurewise:
            return 0  # it sees only a chunk, which the fold's own estimate counts
        # This allows for four copies of its input and two of its output.
        return 8 * n_rows * (4 * n_features + 2 * self.width(n_rows, n_features))

    def choice(self) -> dict[str, float]:
        """Return the options that set it apart from other candidates' steps, for `folds.csv`."""
        return {}

    def ahead_of_folds(self, rows: StoredRows) -> WorkAheadOfFolds | None:
        """Return the part of its work that can be done once on the stored `rows`, if any."""
        return None

    def stored_features(self, n_rows: int, n_features: int) -> int:
        """Return how many features of each row `ahead_of_folds` adds to the cache."""
        return 0

    @cached_property
    def key(self) -> str:
        """A hash of its class and options. Steps with the same key share their results."""
        return key_of(self)

    def fit_transform(
        self, rows: Array, table: SampleTable, train: Rows, target: Array | None
    ) -> tuple[Arrays, Array]:
        """Return the state learnt from the `train` rows, and (n_rows, width) all rows transformed.

        `target` is that of the training rows, (n_train,), if the step `uses_target`.
        """
        training_table = rows_of_table(table, train)
        if target is not None:
            training_table[TARGET] = target
        state = self.fit(rows[train], training_table)
        return state, self.transform(state, rows, table)

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        """Return the state that `fit` would, and the features' moments after this step."""
        raise NotImplementedError

    def in_fold(self, view: FoldView) -> FoldView:
        """Return the view after this step. A `featurewise` step is not fitted until it is read."""
        space = view.space.plain
        n_train = len(view.train)
        # An outer fold's training rows come first, and a slice of them spares a copy.
        train = slice(n_train) if view.train[-1] == n_train - 1 else view.train

        def fit_and_transform(features: slice) -> tuple[Arrays, Array]:
            return self.fit_transform(space.read(features), view.table, train, view.target)

        if not self.featurewise:
            state, rows = fit_and_transform(slice(None))
            return replace(view, space=Weighted(Space.of(rows)), state=lambda: state)

        def read(features: slice) -> Array:
            return fit_and_transform(features)[1]

        def state_of_all_features() -> Arrays:
            return fit_and_transform(slice(None))[0]

        transformed = Space(read, space.n_rows, space.n_features)
        return replace(view, space=Weighted(transformed), state=state_of_all_features)


class FixedStep(Step):
    """A step that learns nothing from the rows, and so can be applied before any fold."""

    def ahead_of_folds(self, rows: StoredRows) -> WorkAheadOfFolds | None:
        return WorkAheadOfFolds(chunk=partial(self._transformed_chunk, rows))

    def stored_features(self, n_rows: int, n_features: int) -> int:
        return self.width(n_rows, n_features)

    def _transformed_chunk(self, rows: StoredRows, index: int) -> Array:
        return self.fit_transform(rows.chunk(index), table={}, train=slice(None), target=None)[1]


class Reduction(Step):
    """A linear map of centred features, which comes after all other steps.

    It has no `fit`. Its `in_fold` notes the map in the view, which carries it out when asked.
    """


def rows_of_table(table: SampleTable, rows: Rows) -> SampleTable:
    """Return a new table with only these rows of each column."""
    return {name: column[rows] for name, column in table.items()}


def before_reductions(steps: Steps) -> Steps:
    """Return the steps up to the first `Reduction`."""
    return tuple(takewhile(lambda step: not isinstance(step, Reduction), steps))


def widths(steps: Steps, n_rows: int, n_features: int) -> list[int]:
    """Return the number of features before each step, and after the last."""
    counts = [n_features]
    for step in steps:
        counts.append(step.width(n_rows, counts[-1]))
    return counts
