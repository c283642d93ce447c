"""The ways to deal units into folds. A unit is a subject, a family, or a run within subjects."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from graphfmri.arrays import Array
from graphfmri.numerics.groups import group_codes
from graphfmri.options import Names, Options

Sizes = Annotated[
    list[Annotated[int, Field(ge=4)] | Literal["all"]],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
]
Repeats = Annotated[int, Field(ge=1, le=1000)]

NEVER_TESTED = -1
"""In place of a fold's number, for a unit that is only trained on."""


class CrossValidation(Options):
    """Options of every method. A subject is never on both sides of a split."""

    folds_are_groups: ClassVar[bool] = False
    """Whether each value of `group` is one fold."""
    tests_everyone: ClassVar[bool] = True
    """Whether each repeat tests every unit."""

    method: str
    inner: Annotated[int, Field(ge=2)] | Literal["leave_one_subject_out"] = 5
    """The folds inside each training set on which hyperparameters are chosen."""
    holdout: dict[str, Names] = Field(default_factory=dict)
    """Rows kept out of cross-validation and scored once, as `{column: value}`."""
    group: str | None = None
    """A column whose groups, such as families or sites, are never split between folds."""
    within_subject: bool = False
    """Make `group` (runs, say) the unit of splits and statistics, in place of the subject."""
    training_subjects: Sizes = Field(default_factory=list)
    """A learning curve: train on only so many subjects, and test on the same folds. Each size is a
    variant, and `all` is the whole training set."""

    @model_validator(mode="after")
    def _group_is_used(self) -> Self:
        needed = self.within_subject or self.folds_are_groups
        if needed and not self.group:
            raise ValueError("add `group`, the column to split by, such as site or run")
        return self

    def by_size(self) -> list[Self]:
        """Return a copy for each size in `training_subjects`, or only itself if there is none."""
        if not self.training_subjects:
            return [self]
        sizes = dict.fromkeys(self.training_subjects)
        return [self.model_copy(update={"training_subjects": [size]}) for size in sizes]

    @property
    def training_size(self) -> int | None:
        """The number of subjects to train on in one of `by_size`, or None for all of them."""
        return next((size for size in self.training_subjects if isinstance(size, int)), None)

    def assign(self, order: Array, groups: Array | None) -> Array:
        """Return (n_available,) the fold of each unit in `order`, or `NEVER_TESTED`.

        `order` holds the units outside the hold-out, shuffled and then sorted by nuisance stratum
        and class. It indexes `groups`, (n_units,), which has each unit's value of `group`.
        """
        raise NotImplementedError

    def describe(self, n_folds: int, n_test: int, unit_name: str) -> str:
        """Return the method in words. `n_test` counts the test rows of its first fold."""
        raise NotImplementedError

    @property
    def n_repeats(self) -> int:
        return 1

    def has_room_for_strata(self, n_units: int) -> bool:
        """Return whether so many units are enough to balance the folds by."""
        return True


class KFold(CrossValidation):
    """Folds of whole subjects, stratified if each has one class and each fold has two or more."""

    method: Literal["kfold"] = "kfold"
    folds: Annotated[int, Field(ge=2)] = 10
    """At most one for each subject."""
    repeats: Repeats = 1
    """Draw the folds this many times."""

    def assign(self, order: Array, groups: Array | None) -> Array:
        return np.arange(len(order)) % self.folds

    def describe(self, n_folds: int, n_test: int, unit_name: str) -> str:
        return f"{n_folds}-fold cross-validation by {unit_name}"

    @property
    def n_repeats(self) -> int:
        return self.repeats

    def has_room_for_strata(self, n_units: int) -> bool:
        """Folds of one unit gain nothing from strata, and would leave almost nothing to permute."""
        return n_units >= 2 * self.folds


class LeaveOneSubjectOut(CrossValidation):
    """One fold for each subject."""

    method: Literal["leave_one_subject_out"] = "leave_one_subject_out"

    @model_validator(mode="after")
    def _between_subjects(self) -> Self:
        if self.within_subject:
            raise ValueError("with `within_subject`, use `method: leave_one_group_out`")
        return self

    def assign(self, order: Array, groups: Array | None) -> Array:
        # Each unit's rank, so that the folds follow the subjects' names and not the shuffle.
        return np.argsort(np.argsort(order))

    def describe(self, n_folds: int, n_test: int, unit_name: str) -> str:
        return f"Leave-one-{unit_name}-out cross-validation"


class LeaveOneGroupOut(CrossValidation):
    """One fold for each value of `group`."""

    folds_are_groups = True
    method: Literal["leave_one_group_out"] = "leave_one_group_out"

    def assign(self, order: Array, groups: Array | None) -> Array:
        return group_codes(np.asarray(groups)[order])

    def describe(self, n_folds: int, n_test: int, unit_name: str) -> str:
        return f"Leave-one-{self.group}-out cross-validation ({n_folds} folds)"


class SingleSplit(CrossValidation):
    """One random split of the subjects."""

    tests_everyone = False
    method: Literal["split"] = "split"
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of subjects to test on."""
    repeats: Repeats = 1
    """Draw the split this many times."""

    def assign(self, order: Array, groups: Array | None) -> Array:
        """The one fold tests units that are evenly spaced in the order, and so in every class."""
        n_units = len(order)
        n_test = int(np.clip(round(self.test_size * n_units), 1, n_units - 1))
        # The middle of each of `n_test` equal stretches: of 10 units, 2 would be those at 2 and 7.
        tested = ((np.arange(n_test) + 0.5) * n_units / n_test).astype(int)
        folds = np.full(n_units, NEVER_TESTED)
        folds[tested] = 0
        return folds

    def describe(self, n_folds: int, n_test: int, unit_name: str) -> str:
        return f"A random split by {unit_name}, with {n_test} test samples"

    @property
    def n_repeats(self) -> int:
        return self.repeats


CROSS_VALIDATIONS: dict[str, type[CrossValidation]] = {
    cv.model_fields["method"].default: cv
    for cv in (KFold, LeaveOneSubjectOut, LeaveOneGroupOut, SingleSplit)
}
