"""What `explain` compares: the study's design as one linear model for each class or target."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.errors import InputError, counted
from graphfmri.inference.robust_t import Contrast
from graphfmri.numerics.groups import first_rows, group_codes, group_means, is_constant_within
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.cv_methods import CrossValidation
from graphfmri.validation.design.design import exchangeability
from graphfmri.validation.design.exchangeability import Exchangeability


@dataclass(frozen=True, eq=False)
class Contrasts:
    classes: list[str]
    """Each against the others; one empty text for a quantity."""
    contrasts: list[Contrast]
    exchangeability: Exchangeability


def contrasts_of(
    arm: Arm, wanted: list[str], cv: CrossValidation, n_draws: int, seed: int
) -> Contrasts:
    """Those of the `wanted` classes, or of the quantity, over the rows outside the hold-out."""
    study = arm.study
    design = arm.design
    rows = design.available
    units = group_codes(design.units)
    scheme = exchangeability(study, cv, rows, units, design.dealt.kinds[units], design.unit_name)
    covariates = np.empty((len(rows), 0))
    if arm.regression:
        covariates = arm.regression.design(arm.table, rows)[rows]
    sites = next((n.main[rows] for n in design.regressed if n.is_site), np.zeros(len(rows)))

    classes = study.classes or []
    tested = {name: 1.0 * (scheme.target == classes.index(name)) for name in wanted}
    tested = tested or {"": scheme.target}
    contrasts = [contrast(x, covariates, sites, scheme, n_draws, seed) for x in tested.values()]
    if not all(each.is_testable for each in contrasts):
        beside = f" beside {', '.join(arm.removed)}" if arm.removed else ""
        raise InputError(
            f"Too little of '{study.target_name}' is left to test{beside}: "
            f"{counted(scheme.n_units, scheme.unit_name)} are too few for that model."
        )
    return Contrasts(list(tested), contrasts, scheme)


def contrast(
    tested: Array, covariates: Array, sites: Array, scheme: Exchangeability, n_draws: int, seed: int
) -> Contrast:
    """The model of one variable. `tested`, `covariates` and the removed `sites` are by row."""
    if scheme.lies_within_people:
        # Each person is compared with themselves. A class is the mean of its rows.
        groups = scheme.people
        cells = group_codes(groups, tested if scheme.has_classes else np.arange(len(tested)))
    else:
        # A person is the mean of their rows, as is a family whose members share their target.
        whole = scheme.people if scheme.varies_within_units else scheme.units
        groups = sites if scheme.nests is None else scheme.nests
        groups = group_codes(groups if is_constant_within(groups, whole) else np.zeros(len(groups)))
        cells = group_codes(groups, whole)

    first = first_rows(cells)
    units = scheme.units[first]
    orders = None
    if len(units) == scheme.n_units:
        cell_of_unit = np.argsort(units)
        orders = cell_of_unit[scheme.swaps(n_draws, seed)[:, units]]
    return Contrast(
        cells=cells,
        tested=group_means(tested, cells),
        covariates=group_means(covariates, cells),
        groups=groups[first],
        groups_lie_in_units=scheme.lies_within_people,
        units=units,
        signs=scheme.signs(n_draws, seed),
        orders=orders,
    )
