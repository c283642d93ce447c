"""Outer and inner folds of whole units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.errors import InputError
from graphfmri.limits import MAX_FOLDS_TIMES_SAMPLES
from graphfmri.validation.design.cv_methods import CrossValidation

_HELD_OUT = -2  # in place of a fold's number; -1 is never tested


@dataclass(frozen=True, eq=False)
class Fold:
    split: Literal["cv", "test"]
    repeat: int
    index: int
    train: Array
    test: Array
    inner: Array
    """The inner fold of each training row. They never depend on labels, so that a permutation
    treats them as the true labels do."""
    seed: int

    @cached_property
    def inner_rows(self) -> list[Array]:
        """What each inner fold holds out, as positions among the training rows."""
        return [np.flatnonzero(self.inner == index) for index in range(self.inner.max() + 1)]


@dataclass(frozen=True, eq=False)
class Units:
    """Facts about each unit, by its index."""

    held_out: Array
    classes: Array | None
    """Where each unit has one class."""
    groups: Array | None
    kinds: Array
    """Integers, equal for units of like site and acquisition where those are tied to the target."""


def make_folds(
    of_row: Array, units: Units, cv: CrossValidation, seed: int, first_repeat: int = 0
) -> tuple[list[Fold], Array]:
    """The folds, and each unit's stratum: between-subject labels may be permuted only within one.

    Folds that were made from the labels, or from sites, are strata, and each kind within them.
    """
    available = np.flatnonzero(~units.held_out)
    folds, strata = [], np.full(len(units.held_out), _HELD_OUT)
    for repeat in range(first_repeat, first_repeat + cv.n_repeats):
        random = generator(seed, "folds", repeat)
        order = random.permutation(available)
        if units.classes is not None:
            order = order[np.argsort(units.classes[order], kind="stable")]
        order = order[np.argsort(units.kinds[order], kind="stable")]
        if not cv.tests_everyone and np.ptp(units.kinds[order]):
            order = np.roll(order, random.integers(len(order)))  # or it may fall in step with them
        assigned = np.full(len(strata), _HELD_OUT)
        assigned[order] = cv.assign(order, units.groups)
        if repeat == first_repeat:
            _require_few(int(assigned.max() + 1) * cv.n_repeats, len(of_row))
            shaped = units.classes is not None or cv.folds_are_groups
            several_each = assigned.max() + 1 < len(available)
            strata[available] = assigned[available] if shaped and several_each else 0
        for index in range(assigned.max() + 1):
            test = assigned[of_row] == index
            train = ~test & ~units.held_out[of_row]
            folds.append(_fold("cv", repeat, index, train, test, of_row, cv, seed))
    if units.held_out.any():
        folds.append(final_fold(of_row, units.held_out, cv, seed, first_repeat))
    pairs = np.column_stack([strata, units.kinds])
    return folds, np.unique(pairs, axis=0, return_inverse=True)[1]


def _require_few(n_folds: int, n_rows: int) -> None:
    if n_folds > (most := MAX_FOLDS_TIMES_SAMPLES // n_rows):
        raise InputError(
            f"{n_folds:,} folds do not scale to {n_rows:,} samples, for which the limit is "
            f"{most:,}. Use `method: kfold`, whose 10 folds are enough in so large a study."
        )


def final_fold(
    of_row: Array, held_out: Array, cv: CrossValidation, seed: int, repeat: int = 0
) -> Fold:
    """Training on every row outside the hold-out, which may be empty."""
    return _fold("test", repeat, 0, ~held_out[of_row], held_out[of_row], of_row, cv, seed)


def _fold(
    split: Literal["cv", "test"],
    repeat: int,
    index: int,
    train: Array,
    test: Array,
    of_row: Array,
    cv: CrossValidation,
    seed: int,
) -> Fold:
    random = generator(seed, split, repeat, index)
    inner = inner_folds(of_row[train], cv, random)
    rows = np.flatnonzero(train), np.flatnonzero(test)
    return Fold(split, repeat, index, *rows, inner, int(random.integers(2**31)))


def inner_folds(units: Array, cv: CrossValidation, random: np.random.Generator) -> Array:
    names, unit_of_row = np.unique(units, return_inverse=True)
    n_inner = cv.inner if isinstance(cv.inner, int) else len(names)
    return (random.permutation(len(names)) % max(n_inner, 1))[unit_of_row]
