"""Which variants may be chosen as the best."""

from collections.abc import Sequence

from graphfmri.validation.arm import Arm


def contenders(variants: Sequence[Arm]) -> list[Arm]:
    """Return the variants, less those that leave in all the confounds that another does, and more.

    A variant that keeps a tied site scores higher because of that site, and would win any choice.
    So one that removes only sex gives way to one that removes sex and age. Of one that removes age
    and one that removes sex, neither is the cleaner, so both stay.
    """
    left_in = {arm: _confounds_left_in(arm, variants) for arm in variants}

    def has_cleaner_rival(arm: Arm) -> bool:
        return any(left_in[rival] < left_in[arm] for rival in variants)  # a proper subset

    return [arm for arm in variants if not has_cleaner_rival(arm)]


def _confounds_left_in(arm: Arm, variants: Sequence[Arm]) -> set[str]:
    """Return the names of the ties that it keeps, and of what only other variants remove."""
    kept_ties = {nuisance.name for nuisance in arm.design.kept}
    covariates = {name for variant in variants for name in variant.coding}
    regressed = [nuisance for variant in variants for nuisance in variant.design.regressed]
    tied_sites = {nuisance.name for nuisance in regressed if nuisance.is_site}
    # A site that this variant knows of has been tested, and is either kept, removed or not tied.
    untested_sites = tied_sites - set(arm.study.sites)
    return (kept_ties | covariates | untested_sites) - set(arm.removed)
