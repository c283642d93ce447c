"""Which variants may be chosen as the best."""

from collections.abc import Sequence

from graphfmri.validation.arm import Arm


def contenders(variants: Sequence[Arm]) -> list[Arm]:
    """The variants, less those that leave in all the confounds that another does, and more.

    A variant that keeps a tied site scores higher because of that site, and would win any choice.
    Of one that removes age and one that removes sex, neither is the cleaner, so both stay.
    """
    left_in = {arm: _left_in(arm, variants) for arm in variants}
    return [arm for arm in variants if not any(other < left_in[arm] for other in left_in.values())]


def _left_in(arm: Arm, variants: Sequence[Arm]) -> set[str]:
    """The ties that it keeps, and the covariates and sites that only others remove, by name."""
    covariates = {name for other in variants for name in other.coding}
    sites = {n.name for other in variants for n in other.design.regressed if n.is_site}
    kept = {nuisance.name for nuisance in arm.design.kept}
    return (kept | covariates | (sites - set(arm.study.sites))) - set(arm.removed)
