"""Outer and inner folds of whole units.

Units are dealt like cards. They are shuffled, sorted by nuisance stratum and within that by class,
and handed to the folds in turn, so that every fold gets its share of each. With 3 folds:

    site   A A A A A A B B B B B B
    class  0 0 0 0 1 1 0 0 1 1 1 1
    fold   0 1 2 0 1 2 0 1 2 0 1 2

The other methods in `cv_methods.py` differ only in that last step.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.errors import InputError
from graphfmri.limits import MAX_FOLDS_TIMES_SAMPLES
from graphfmri.numerics.groups import group_codes
from graphfmri.validation.design.cv_methods import NEVER_TESTED, CrossValidation

_HELD_OUT = NEVER_TESTED - 1  # in place of a fold's number
_N_SEEDS = 2**31  # seeds below this fit any library's 32-bit integer


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows to train on and to test, with the inner folds of the former."""

    split: Literal["cv", "test"]
    """`test` for the fold that tests the hold-out."""
    repeat: int
    index: int
    """Its number within the repeat."""
    train: Array
    """(n_train,) indices of the study's rows."""
    test: Array
    """(n_test,) indices of the study's rows."""
    inner: Array
    """(n_train,) the inner fold of each training row. Inner folds never depend on labels, so that
    they treat a permutation as they treat the truth."""
    seed: int
    """For whatever else is drawn at random in this fold."""

    @property
    def n_inner(self) -> int:
        return int(self.inner.max()) + 1

    @cached_property
    def inner_rows(self) -> list[Array]:
        """The rows that each inner fold holds out, as positions among the training rows."""
        return [np.flatnonzero(self.inner == index) for index in range(self.n_inner)]

    def unseen_rows(self, column: Array) -> Array:
        """Return the test rows whose value in a column of the study no training row has."""
        return self.test[~np.isin(column[self.test], column[self.train])]


@dataclass(frozen=True, eq=False)
class DealtUnits:
    """All that decides a unit's fold, apart from chance."""

    held_out: Array
    """(n_units,) whether it is in the hold-out."""
    classes: Array | None
    """(n_units,) its class; None if the folds are not balanced by class."""
    groups: Array | None
    """(n_units,) its value of `cv.group`, if there is one."""
    nuisance_strata: Array
    """(n_units,) its nuisance stratum: a code that units of like site and acquisition share."""
    nuisance_names: list[str]
    """The sites and nuisances that the units of one nuisance stratum are alike in."""


def make_folds(
    unit_of_row: Array, units: DealtUnits, cv: CrossValidation, *, seed: int, first_repeat: int
) -> list[Fold]:
    """Return the folds of every repeat, and then the one that tests the hold-out, if there is any.

    `unit_of_row`, (n_rows,), indexes the arrays of `units`.
    """
    folds = []
    for repeat in range(first_repeat, first_repeat + cv.n_repeats):
        fold_of_row = _deal(units, cv, seed, repeat)[unit_of_row]
        n_folds = int(fold_of_row.max()) + 1
        _require_few_folds(n_folds * cv.n_repeats, n_rows=len(unit_of_row))
        for index in range(n_folds):
            is_test = fold_of_row == index
            is_train = ~is_test & (fold_of_row != _HELD_OUT)
            fold = _make_fold(
                unit_of_row,
                cv,
                split="cv",
                repeat=repeat,
                index=index,
                is_train=is_train,
                is_test=is_test,
                seed=seed,
            )
            folds.append(fold)
    if units.held_out.any():
        folds.append(final_fold(unit_of_row, units.held_out, cv, seed=seed, repeat=first_repeat))
    return folds


def final_fold(
    unit_of_row: Array, held_out: Array, cv: CrossValidation, *, seed: int, repeat: int = 0
) -> Fold:
    """Return the fold that tests any `held_out` units, (n_units,), and trains on the rest."""
    is_test = held_out[unit_of_row]
    return _make_fold(
        unit_of_row,
        cv,
        split="test",
        repeat=repeat,
        index=0,
        is_train=~is_test,
        is_test=is_test,
        seed=seed,
    )


def inner_folds(units: Array, cv: CrossValidation, random: np.random.Generator) -> Array:
    """Return (n_train,) each training row's inner fold, given the rows' `units`, (n_train,)."""
    names, unit_of_row = np.unique(units, return_inverse=True)
    n_inner = cv.inner if isinstance(cv.inner, int) else len(names)
    # A training set without rows gets this far, and is refused afterwards.
    fold_of_unit = random.permutation(len(names)) % max(n_inner, 1)
    return fold_of_unit[unit_of_row]


def permutation_strata(units: DealtUnits, cv: CrossValidation, *, seed: int, repeat: int) -> Array:
    """Return (n_units,) a code that units share if they may trade labels in that repeat's folds.

    They must be of one nuisance stratum. If the folds were balanced by class, they must also be of
    one fold, or only the true target would have balanced folds. The same holds for folds that are
    groups, whose own shares of the classes a permutation must keep. Folds of one unit are alike
    whatever the labels, and restrict nothing.
    """
    fold_of_unit = _deal(units, cv, seed, repeat)
    n_folds = fold_of_unit.max() + 1
    has_several_units_each = n_folds < (~units.held_out).sum()
    folds_confine_labels = units.classes is not None or cv.folds_are_groups
    if not (folds_confine_labels and has_several_units_each):
        fold_of_unit[~units.held_out] = 0
    return group_codes(fold_of_unit, units.nuisance_strata)


def _deal(units: DealtUnits, cv: CrossValidation, seed: int, repeat: int) -> Array:
    """Return (n_units,) the fold that tests each unit, or `NEVER_TESTED` or `_HELD_OUT`."""
    random = generator(seed, "folds", repeat)
    order = random.permutation(np.flatnonzero(~units.held_out))
    # The sorts are stable, so the last one comes first, and equal units stay shuffled.
    if units.classes is not None:
        order = order[np.argsort(units.classes[order], kind="stable")]
    order = order[np.argsort(units.nuisance_strata[order], kind="stable")]

    if not cv.tests_everyone and np.ptp(units.nuisance_strata[order]) > 0:
        # Every fifth unit, among sites of 5, would be of the same class in every repeat.
        order = np.roll(order, random.integers(len(order)))

    fold_of_unit = np.full(len(units.held_out), _HELD_OUT)
    fold_of_unit[order] = cv.assign(order, units.groups)
    return fold_of_unit


def _make_fold(
    unit_of_row: Array,
    cv: CrossValidation,
    *,
    split: Literal["cv", "test"],
    repeat: int,
    index: int,
    is_train: Array,
    is_test: Array,
    seed: int,
) -> Fold:
    """Return the fold of these rows, with inner folds and a seed that its position fixes."""
    random = generator(seed, split, repeat, index)
    inner = inner_folds(unit_of_row[is_train], cv, random)
    return Fold(
        split=split,
        repeat=repeat,
        index=index,
        train=np.flatnonzero(is_train),
        test=np.flatnonzero(is_test),
        inner=inner,
        seed=int(random.integers(_N_SEEDS)),
    )


def _require_few_folds(n_folds: int, n_rows: int) -> None:
    """Refuse so many folds that their lists of rows alone would fill the memory."""
    most_folds = MAX_FOLDS_TIMES_SAMPLES // n_rows
    if n_folds > most_folds:
        raise InputError(
            f"{n_folds:,} folds do not scale to {n_rows:,} samples, for which the limit is "
            f"{most_folds:,}. Use `method: kfold`, whose 10 folds are enough in so large a study."
        )
