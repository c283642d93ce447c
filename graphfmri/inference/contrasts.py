"""What `explain` compares: the study's design as one linear model for each class or target."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError, plural
from graphfmri.inference.effects import Contrast, group_means
from graphfmri.validation.arm import Arm
from graphfmri.validation.permutations import (
    Scheme,
    choose_scheme,
    is_constant_within,
    target_matrix,
)


@dataclass(frozen=True, eq=False)
class Contrasts:
    classes: list[str]
    """Each against the others; one empty text for a quantity."""
    contrasts: list[Contrast]
    scheme: str


def contrasts_of(
    arm: Arm, wanted: list[str], within_subject: bool, count: int, seed: int
) -> Contrasts:
    """Over the rows outside the hold-out. Rows that are not independent are averaged first."""
    study, design, rows = arm.study, arm.design, arm.design.available
    y, classes = design.targets[rows, 0], study.classes or []
    tested = {name: 1.0 * (y == classes.index(name)) for name in wanted} or {"": y}
    covariates = (
        arm.regression.design(arm.table, rows)[rows] if arm.regression else np.empty((len(y), 0))
    )
    unit_of_all = np.unique(design.units, return_inverse=True)[1]
    unit, person = _codes(unit_of_all[rows]), _codes(study.subjects[rows])
    kinds = _codes(design.dealt.kinds[unit_of_all[rows]])
    blocks = _blocks(y, person, unit if within_subject else None, bool(classes))
    found = []
    for values in tested.values():
        if blocks is None:
            cells, scheme = _between(y, person, unit, kinds)
        else:
            by_run = within_subject and is_constant_within(y, _codes(person, unit))
            cells = _codes(blocks, unit if by_run else values)
            scheme = Scheme(np.arange(cells.max() + 1), _of_cells(blocks, cells), None)
        orders = target_matrix(np.arange(cells.max() + 1), scheme, count, seed).T.astype(int)
        of_cells = group_means(np.column_stack([values, covariates]), cells)
        within = None if blocks is None else scheme.unit_of_cell
        found.append(
            Contrast(
                cells,
                of_cells[:, 0],
                of_cells[:, 1:],
                within,
                orders,
                scheme.shuffles_within and within is None,
            )
        )
        if found[-1].freedom < 2 or not found[-1].basis[0].any():
            raise InputError(
                f"Too little of '{study.target_name}' is left to test, beside what is removed. Use "
                "fewer covariates, or more subjects."
            )
    if blocks is not None:
        return Contrasts(
            list(tested), found, f"within each {design.unit_name if within_subject else 'subject'}"
        )
    alike = " of like site and acquisition" if kinds.any() else ""
    inside = f"within each {design.unit_name} and " if found[0].related else ""
    return Contrasts(list(tested), found, f"{inside}between {plural(design.unit_name)}{alike}")


def _blocks(y: Array, person: Array, runs: Array | None, classes: bool) -> Array | None:
    """The rows that are compared with each other, unless the target lies mostly between people."""
    if runs is not None:
        return person if is_constant_within(y, _codes(person, runs)) else _codes(person, runs)
    values = 1.0 * (y[:, None] == np.unique(y)) if classes else y[:, None]
    within = values - group_means(values, person)[person]
    return person if within.var(axis=0).sum() > 0.25 * values.var(axis=0).sum() else None


def _between(y: Array, person: Array, unit: Array, kinds: Array) -> tuple[Array, Scheme]:
    """A cell is a person, or a family whose members share their target."""
    cells = unit if is_constant_within(y, unit) else _codes(unit, person)
    units, each = _of_cells(unit, cells), np.arange(cells.max() + 1)
    return cells, choose_scheme(1.0 * each, units, each, _of_cells(kinds, unit), families=True)


def _of_cells(values: Array, cells: Array) -> Array:
    return values[np.unique(cells, return_index=True)[1]]


def _codes(*columns: Array) -> Array:
    codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns])
    return np.unique(codes, axis=0, return_inverse=True)[1]
