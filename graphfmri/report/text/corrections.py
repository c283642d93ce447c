"""Sentences on what was taken out of the features, and on what could not be."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from graphfmri.data.study.samples.nuisance import Nuisance
from graphfmri.errors import counted, list_with_count
from graphfmri.methods.steps.combat import (
    FEWEST_AT_A_NEW_SITE,
    SITE,
    SUBJECT,
    estimated_sites,
    fitted_sites,
)
from graphfmri.numerics.groups import centred_within, first_rows, group_codes
from graphfmri.plan.plan import Plan
from graphfmri.plan.unknown_confounds import gaps
from graphfmri.report.text.display_names import Labels
from graphfmri.validation.arm import Arm

_MOST_NAMED_VALUES = 6
_MOST_NAMED_VARIANTS = 3
_MOST_NAMED_REGIONS = 5
_SMALLEST_PRINTED_SHARE = 0.005  # any less would be printed as 0%


def describe_corrections(plan: Plan) -> list[str]:
    """Return what each variant removed from its features, and where it could not."""
    sentences = {arm.name: list(_describe_arm(arm)) for arm in plan.variants}
    return for_variants(sentences, Labels(plan))


def for_variants(said: dict[str, list[str]], labels: Labels) -> list[str]:
    """Return each sentence once, after the names of its variants unless it holds for all of them.

    `said` has the sentences of every variant, by its name.
    """
    distinct = dict.fromkeys(sentence for sentences in said.values() for sentence in sentences)
    merged = []
    for sentence in distinct:
        variants = [name for name, sentences in said.items() if sentence in sentences]
        if len(variants) == len(said):
            merged.append(sentence)
            continue
        names = [f"'{labels.variant(name)}'" for name in variants[:_MOST_NAMED_VARIANTS]]
        more = " and more" if len(variants) > _MOST_NAMED_VARIANTS else ""
        merged.append(f"For {' and '.join(names)}{more}: {sentence}")
    return merged


def _describe_arm(arm: Arm) -> Iterator[str]:
    yield from _describe_ties(arm)
    for gap in gaps(arm):
        samples = counted(gap.n_samples, "sample")
        yield f"In {samples}, {gap.column} is unknown and counts as average."
    if arm.harmonisation:
        yield from _describe_combat(arm)
    if arm.centring:
        yield from _describe_centring(arm)
    yield from _describe_unseen_values(arm)


def _describe_ties(arm: Arm) -> Iterator[str]:
    """Yield a sentence for each treatment, which lists the tied nuisances that got it."""
    by_treatment = defaultdict(list)
    for tie in arm.design.ties:
        if tie.share >= _SMALLEST_PRINTED_SHARE:
            strength = f"explains {tie.share:.0%} of it"
        else:
            strength = "only given the others"
        by_treatment[_treatment(tie.nuisance, arm)].append(f"{tie.nuisance.name} ({strength})")
    for treatment, nuisances in by_treatment.items():
        yield f"Tied to the target, {treatment}: {', '.join(nuisances)}."


def _treatment(nuisance: Nuisance, arm: Arm) -> str:
    """Return what was done about a nuisance, in words that follow "Tied to the target,"."""
    if nuisance.kept_by:
        if nuisance.is_site and arm.harmonisation:
            return "and left to ComBat, which does not remove all of it"
        return f"but NOT removed ({nuisance.kept_by})"
    if nuisance.is_site and _is_new_in_every_test_row(arm, nuisance.name):
        return "and removed from the training rows only"
    regions = [arm.study.domain.names[region] for region in nuisance.blank_regions]
    if not regions:
        return "and removed from the features in each fold"
    named = ", ".join(regions) if len(regions) <= _MOST_NAMED_REGIONS else f"{len(regions)} of them"
    return f"and removed by leaving the regions that anyone lacks ({named}) out of all samples"


def _is_new_in_every_test_row(arm: Arm, name: str) -> bool:
    """Return whether no fold tests a value that it trained on, as when sites are left out."""
    column = arm.table[name]
    return not any(
        np.isin(column[fold.test], column[fold.train]).any() for fold in arm.design.folds
    )


def _describe_unseen_values(arm: Arm) -> Iterator[str]:
    """Yield a sentence for each categorical covariate with a value that a training set lacks."""
    if not arm.regression:
        return
    for name in arm.regression.covariates:
        column = arm.table[name]
        is_categorical = column.dtype.kind == "U"
        if not is_categorical:
            continue
        if arm.harmonisation and name == arm.study.sites[0]:
            continue  # `_describe_combat` tells of new sites
        unseen_rows: list[int] = []
        for fold in arm.design.folds:
            is_seen = np.isin(column[fold.test], column[fold.train])
            unseen_rows.extend(fold.test[~is_seen])
        if unseen_rows:
            values = sorted(set(arm.study.table[name].iloc[unseen_rows].fillna("(none)")))
            yield (
                f"Test rows could not be corrected for a value of {name} that their training "
                f"set lacked ({list_with_count(values, _MOST_NAMED_VALUES)})."
            )


def _describe_centring(arm: Arm) -> Iterator[str]:
    """Yield what the scores mean without each person's mean, and what they can no longer show."""
    yield (
        "Each person's mean over their own samples was taken from their features, without labels. "
        "Scores are therefore relative to the same person's other samples, and do not hold for a "
        "single scan."
    )
    target = arm.design.targets[:, 0]
    people = group_codes(arm.study.subjects)
    if arm.model.n_classes:
        classes_per_person = np.bincount(people[first_rows(group_codes(people, target))])
        n_with_one_class = int((classes_per_person == 1).sum())
        if n_with_one_class:
            yield (
                f"That leaves no sign of the class in {counted(n_with_one_class, 'subject')} with "
                "a single class, whose samples are scored all the same."
            )
        return
    share_between = 1 - centred_within(target, people).var() / target.var()
    if share_between >= _SMALLEST_PRINTED_SHARE:
        yield (
            "Centred features cannot tell how people differ in their mean target, which is "
            f"{share_between:.0%} of its variance. That part still counts in every score but "
            "Pearson within people."
        )


def _describe_combat(arm: Arm) -> Iterator[str]:
    yield (
        f"ComBat (Johnson et al. 2007; Fortin et al. 2017) over {arm.study.sites[0]} was fitted on "
        "training rows, without the target."
    )
    estimated, uncorrected = _sites_new_to_combat(arm)
    if estimated:
        sites = list_with_count(sorted(estimated), _MOST_NAMED_VALUES)
        yield (
            f"ComBat estimated sites that training lacked ({sites}) from their own test rows, "
            "without labels."
        )
    if uncorrected:
        sites = list_with_count(sorted(uncorrected), _MOST_NAMED_VALUES)
        yield (
            f"Sites that training lacked and that have under {FEWEST_AT_A_NEW_SITE} subjects "
            f"({sites}) could not be corrected."
        )


def _sites_new_to_combat(arm: Arm) -> tuple[set[str], set[str]]:
    """Return the test sites that some fold did not fit: those estimated, and those too small."""
    sites = arm.table[SITE]
    estimated: set[str] = set()
    uncorrected: set[str] = set()
    for fold in arm.design.folds:
        fitted = fitted_sites(sites[fold.train])
        fold_rows = np.concatenate([fold.train, fold.test])
        fold_table = {name: arm.table[name][fold_rows] for name in (SITE, SUBJECT)}
        new_rows = fold.test[~np.isin(sites[fold.test], fitted)]
        is_estimated = np.isin(sites[new_rows], estimated_sites(fold_table, fitted))
        estimated.update(arm.design.sites[new_rows[is_estimated]])
        uncorrected.update(arm.design.sites[new_rows[~is_estimated]])
    return estimated, uncorrected
