"""The ways to deal units into folds. A unit is a subject, or a run within subjects."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from graphfmri.arrays import Array
from graphfmri.options import Names, Options

Sizes = Annotated[
    list[Annotated[int, Field(ge=4)] | Literal["all"]],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
]
Repeats = Annotated[int, Field(ge=1, le=1000)]


class CrossValidation(Options):
    """Options of every method. A subject is never on both sides of a split."""

    folds_are_groups: ClassVar[bool] = False
    tests_everyone: ClassVar[bool] = True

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
        """One for each of `training_subjects`."""
        sizes = dict.fromkeys(self.training_subjects)
        return [self.model_copy(update={"training_subjects": [size]}) for size in sizes] or [self]

    @property
    def training_size(self) -> int | None:
        return next((size for size in self.training_subjects if isinstance(size, int)), None)

    def assign(self, order: Array, groups: Array | None) -> Array:
        """The fold of each unit in `order`, which is shuffled, then sorted by kind and class."""
        raise NotImplementedError

    def describe(self, n_folds: int, n_test: int, unit_name: str) -> str:
        raise NotImplementedError

    @property
    def n_repeats(self) -> int:
        return 1

    def has_room_for_strata(self, n_units: int) -> bool:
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
        return np.argsort(np.argsort(order))

    def describe(self, n_folds: int, n_test: int, unit_name: str) -> str:
        return f"Leave-one-{unit_name}-out cross-validation"


class LeaveOneGroupOut(CrossValidation):
    """One fold for each value of `group`."""

    folds_are_groups = True
    method: Literal["leave_one_group_out"] = "leave_one_group_out"

    def assign(self, order: Array, groups: Array | None) -> Array:
        return np.unique(np.asarray(groups)[order], return_inverse=True)[1]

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
        """Evenly spaced through the order, and so through the classes; −1 is never tested."""
        n_test = int(np.clip(round(self.test_size * len(order)), 1, len(order) - 1))
        assigned = np.full(len(order), -1)
        assigned[((np.arange(n_test) + 0.5) * len(order) / n_test).astype(int)] = 0
        return assigned

    def describe(self, n_folds: int, n_test: int, unit_name: str) -> str:
        return f"A random split by {unit_name}, with {n_test} test samples"

    @property
    def n_repeats(self) -> int:
        return self.repeats


CROSS_VALIDATIONS: dict[str, type[CrossValidation]] = {
    cv.model_fields["method"].default: cv
    for cv in (KFold, LeaveOneSubjectOut, LeaveOneGroupOut, SingleSplit)
}
