"""Sentences on what was done about the site and the acquisition, and on what could not be."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from graphfmri.data.brain.domain import Domain
from graphfmri.data.study.samples.nuisance import Nuisance
from graphfmri.errors import counted, list_with_count
from graphfmri.methods.steps.combat import (
    FEWEST_AT_A_NEW_SITE,
    SITE,
    SUBJECT,
    estimated_sites,
    fitted_sites,
)
from graphfmri.plan.plan import Plan
from graphfmri.plan.unknown_confounds import gaps
from graphfmri.report.text.display_names import Labels
from graphfmri.validation.arm import Arm

_MOST_NAMED = 6


def describe_corrections(plan: Plan) -> list[str]:
    return for_variants({arm.name: list(_of_arm(arm)) for arm in plan.variants}, Labels(plan))


def for_variants(said: dict[str, list[str]], labels: Labels) -> list[str]:
    """Each of the variants' sentences once, with their names unless it holds for all of them."""
    sentences = []
    for text in dict.fromkeys(text for texts in said.values() for text in texts):
        names = [f"'{labels.variant(name)}'" for name, texts in said.items() if text in texts]
        which = f"For {' and '.join(names[:3])}{' and more' if names[3:] else ''}: "
        sentences.append(text if len(names) == len(said) else which + text)
    return sentences


def _of_arm(arm: Arm) -> Iterator[str]:
    design, by_treatment = arm.design, defaultdict(list)
    for tie in design.ties:
        share = f"explains {tie.share:.0%} of it" if tie.share >= 0.005 else "only given the others"
        treatment = _treatment(tie.nuisance, arm.study.domain)
        if (
            tie.nuisance.is_site
            and not tie.nuisance.kept_by
            and _always_new(arm, tie.nuisance.name)
        ):
            treatment = "and removed from the training rows only"
        elif tie.nuisance.is_site and tie.nuisance.kept_by and arm.harmonisation:
            treatment = "and left to ComBat, which does not remove all of it"
        by_treatment[treatment].append(f"{tie.nuisance.name} ({share})")
    for treatment, names in by_treatment.items():
        yield f"Tied to the target, {treatment}: {', '.join(names)}."
    for gap in gaps(arm):
        samples = counted(gap.n_samples, "sample")
        yield f"In {samples}, {gap.column} is unknown and counts as average."
    if arm.harmonisation:
        yield from _harmonisation(arm)
    for name in arm.regression.covariates if arm.regression else ():
        column = arm.table[name]
        if column.dtype.kind == "U" and not (arm.harmonisation and name == arm.study.sites[0]):
            rows = [
                row
                for f in design.folds
                for row in f.test[~np.isin(column[f.test], column[f.train])]
            ]
            if rows:
                values = sorted(set(arm.study.table[name].iloc[rows].fillna("(none)")))
                yield (
                    f"Test rows could not be corrected for a value of {name} that their training "
                    f"set lacked ({list_with_count(values, _MOST_NAMED)})."
                )


def _always_new(arm: Arm, name: str) -> bool:
    column = arm.table[name]
    return not any(np.isin(column[f.test], column[f.train]).any() for f in arm.design.folds)


def _harmonisation(arm: Arm) -> Iterator[str]:
    labels, estimated, left = arm.table[SITE], set(), set()
    for fold in arm.design.folds:
        known = fitted_sites(labels[fold.train])
        rows = np.concatenate([fold.train, fold.test])
        own = estimated_sites({name: arm.table[name][rows] for name in (SITE, SUBJECT)}, known)
        new = fold.test[~np.isin(labels[fold.test], known)]
        estimated |= set(arm.design.sites[new[np.isin(labels[new], own)]])
        left |= set(arm.design.sites[new[~np.isin(labels[new], own)]])
    yield (
        f"ComBat (Johnson et al. 2007; Fortin et al. 2017) over {arm.study.sites[0]} was fitted on "
        "training rows, without the target."
    )
    if estimated:
        sites = list_with_count(sorted(estimated), _MOST_NAMED)
        yield (
            f"ComBat estimated sites that training lacked ({sites}) from their own test rows, "
            "without labels."
        )
    if left:
        yield (
            f"Sites that training lacked and that have under {FEWEST_AT_A_NEW_SITE} subjects "
            f"({list_with_count(sorted(left), _MOST_NAMED)}) could not be corrected."
        )


def _treatment(nuisance: Nuisance, domain: Domain) -> str:
    if nuisance.kept_by:
        return f"but NOT removed ({nuisance.kept_by})"
    if blank := [domain.names[region] for region in nuisance.blank_regions]:
        named = ", ".join(blank) if len(blank) <= 5 else f"{len(blank)} of them"
        return f"and removed by leaving the regions that anyone lacks ({named}) out of all samples"
    return "and removed from the features in each fold"
