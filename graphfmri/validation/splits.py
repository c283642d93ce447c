"""Folds of whole units. A unit is a subject, or a run in a within-subject analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from graphfmri.arrays import Array, generator
from graphfmri.config.analysis import CrossValidation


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


@dataclass(frozen=True, eq=False)
class Units:
    """Facts about each unit, by its index."""

    held_out: Array
    classes: Array | None
    """Where each unit has one class."""
    groups: Array | None


def make_folds(
    of_row: Array, units: Units, cv: CrossValidation, seed: int, first_repeat: int = 0
) -> tuple[list[Fold], Array]:
    """The folds, and each unit's stratum: between-subject labels may be permuted only within one.

    Folds that were made from the labels, or from sites, are strata. The hold-out always is one.
    """
    available = np.flatnonzero(~units.held_out)
    folds, strata = [], np.full(len(units.held_out), -2)
    for repeat in range(first_repeat, first_repeat + getattr(cv, "repeats", 1)):
        order = generator(seed, "folds", repeat).permutation(available)
        if units.classes is not None:
            order = order[np.argsort(units.classes[order], kind="stable")]
        assigned = np.full(len(strata), -2)
        assigned[order] = _ASSIGNMENTS[cv.method](order, units, cv)
        if repeat == first_repeat:
            shaped = units.classes is not None or cv.method == "leave_one_group_out"
            several_each = assigned.max() + 1 < len(available)
            strata[available] = assigned[available] if shaped and several_each else 0
        for index in range(assigned.max() + 1):
            test = assigned[of_row] == index
            train = ~test & ~units.held_out[of_row]
            folds.append(_fold("cv", repeat, index, train, test, of_row, cv, seed))
    if units.held_out.any():
        folds.append(final_fold(of_row, units.held_out, cv, seed, first_repeat))
    return folds, strata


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
    units, unit_of_row = np.unique(of_row[train], return_inverse=True)
    n_inner = cv.inner if isinstance(cv.inner, int) else len(units)
    inner = (random.permutation(len(units)) % max(n_inner, 1))[unit_of_row]
    rows = np.flatnonzero(train), np.flatnonzero(test)
    return Fold(split, repeat, index, *rows, inner, int(random.integers(2**31)))


def _dealt(order: Array, units: Units, cv: Any) -> Array:
    return np.arange(len(order)) % cv.folds


def _one_each(order: Array, units: Units, cv: Any) -> Array:
    return np.argsort(np.argsort(order))


def _by_group(order: Array, units: Units, cv: Any) -> Array:
    assert units.groups is not None
    return np.unique(units.groups[order], return_inverse=True)[1]


def _one_test_set(order: Array, units: Units, cv: Any) -> Array:
    """Evenly spaced through the order, and so through the classes; −1 is never tested."""
    n_test = int(np.clip(round(cv.test_size * len(order)), 1, len(order) - 1))
    assigned = np.full(len(order), -1)
    assigned[((np.arange(n_test) + 0.5) * len(order) / n_test).astype(int)] = 0
    return assigned


_ASSIGNMENTS: dict[str, Callable[[Array, Units, Any], Array]] = {
    "kfold": _dealt,
    "leave_one_subject_out": _one_each,
    "leave_one_group_out": _by_group,
    "split": _one_test_set,
}
"""The fold of each unit in `order`, which is shuffled and then sorted by class."""
