"""What `explain` compares: the study's design as one linear model for each class or target."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError, counted
from graphfmri.inference.robust_t import Contrast
from graphfmri.numerics.groups import first_rows, group_codes, group_means, is_constant_within
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.cv_methods import CrossValidation
from graphfmri.validation.design.design import exchangeability_among
from graphfmri.validation.design.exchangeability import Exchangeability


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The linear models of one study, which share their units and their draws."""

    classes: list[str]
    """The classes that are tested, each against the others. A quantity has one empty text."""
    contrasts: list[Contrast]
    """One for each of the `classes`."""
    exchangeability: Exchangeability


def contrasts_of(
    arm: Arm, wanted: list[str], cv: CrossValidation, n_draws: int, seed: int
) -> Contrasts:
    """Return the contrasts of the `wanted` classes, or of the quantity if that list is empty.

    They cover the rows outside the hold-out, and hold the arm's covariates and nuisances. A design
    that leaves too little to test is refused.
    """
    study = arm.study
    design = arm.design
    rows = design.available
    units = group_codes(design.units)
    scheme = exchangeability_among(
        study, cv, rows, units, design.dealt.nuisance_strata[units], design.unit_name
    )
    covariates = np.empty((len(rows), 0))
    if arm.regression:
        covariates = arm.regression.design(arm.table, rows)[rows]
    removed_sites = [nuisance.main[rows] for nuisance in design.regressed if nuisance.is_site]
    sites = removed_sites[0] if removed_sites else np.zeros(len(rows))

    variables = _tested_variables(scheme.target, study.classes or [], wanted)
    contrasts = [
        contrast(tested, covariates, sites, scheme, n_draws, seed) for tested in variables.values()
    ]
    if not all(each.is_testable for each in contrasts):
        adjusted_for = f" beside {', '.join(arm.removed)}" if arm.removed else ""
        raise InputError(
            f"Too little of '{study.target_name}' is left to test{adjusted_for}: "
            f"{counted(scheme.n_units, scheme.unit_name)} are too few for that model."
        )
    return Contrasts(classes=list(variables), contrasts=contrasts, exchangeability=scheme)


def _tested_variables(target: Array, classes: list[str], wanted: list[str]) -> dict[str, Array]:
    """Return, by name, (n_rows,) the indicator of each `wanted` class, or else the quantity."""
    if not wanted:
        return {"": target}
    return {name: (target == classes.index(name)).astype(float) for name in wanted}


def contrast(
    tested: Array, covariates: Array, sites: Array, scheme: Exchangeability, n_draws: int, seed: int
) -> Contrast:
    """Return the linear model of one variable, with the random draws of its nulls.

    `tested` is (n_rows,) and `covariates` is (n_rows, n_covariates). `sites`, (n_rows,), has the
    sites that are removed, or one value throughout.
    """
    if scheme.lies_within_people:
        groups, cells = _cells_within_people(tested, scheme)
    else:
        groups, cells = _cells_between_people(sites, scheme)

    first_row_of_cell = first_rows(cells)
    unit_of_cell = scheme.units[first_row_of_cell]
    orders = None
    if len(unit_of_cell) == scheme.n_units:  # each unit is one cell, so cells can swap as units do
        cell_of_unit = np.argsort(unit_of_cell).astype(np.int32)  # the draws may be large
        orders = cell_of_unit[scheme.swaps(n_draws, seed)[:, unit_of_cell]]
    return Contrast(
        cells=cells,
        tested=group_means(tested, cells),
        covariates=group_means(covariates, cells),
        groups=groups[first_row_of_cell],
        groups_lie_in_units=scheme.lies_within_people,
        units=unit_of_cell,
        signs=scheme.signs(n_draws, seed).astype(np.int8),
        orders=orders,
    )


def _cells_within_people(tested: Array, scheme: Exchangeability) -> tuple[Array, Array]:
    """Return (n_rows,) the groups and the cells that compare each person with themselves.

    Each person is a group. Their rows of the tested class are one cell, and their other rows
    another. For a quantity, every row is a cell.
    """
    levels = tested if scheme.has_classes else np.arange(len(tested))
    return scheme.people, group_codes(scheme.people, levels)


def _cells_between_people(sites: Array, scheme: Exchangeability) -> tuple[Array, Array]:
    """Return (n_rows,) the groups and the cells that compare people with each other.

    A person's rows are one cell, as are those of a family whose members share their target. The
    groups are the sites or, under `within_subject`, the people or runs that labels must stay in.
    """
    averaged = scheme.people if scheme.varies_within_units else scheme.units
    groups = sites if scheme.nests is None else scheme.nests
    if not is_constant_within(groups, averaged):
        # A cell cannot lie in two groups. The sites are then removed as covariates alone.
        groups = np.zeros(len(groups))
    groups = group_codes(groups)
    return groups, group_codes(groups, averaged)
