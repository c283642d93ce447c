"""Sentences on what was taken out of the features, and on what could not be."""

from collections.abc import Iterator

import numpy as np

from graphfmri.data.study.samples.nuisance import Nuisance
from graphfmri.errors import counted, list_in_words, list_with_count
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
from graphfmri.report.text.remarks import Remark, merged
from graphfmri.validation.arm import Arm

_MOST_NAMED_VALUES = 6
_MOST_NAMED_REGIONS = 5
_SMALLEST_PRINTED_SHARE = 0.005  # any less would be printed as 0%


def describe_corrections(plan: Plan, with_details: bool = True) -> list[str]:
    """Return what each variant removed from its features, and where it could not."""
    labels = Labels(plan)
    remarks = {arm.name: _describe_arm(arm, labels) for arm in plan.variants}
    return merged(remarks, labels, with_details)


def _describe_arm(arm: Arm, labels: Labels) -> Iterator[Remark]:
    yield from _describe_ties(arm, labels)
    yield from _describe_shares(arm, labels)
    if arm.coding:
        noun = "covariate" if len(arm.coding) == 1 else "covariates"
        yield Remark(f"The {noun} {_were(list(arm.coding))} regressed out")
    for gap in gaps(arm):
        samples = counted(gap.n_samples, "sample")
        yield Remark(f"In {samples}, {gap.column} is unknown and counts as average")
    if arm.harmonisation:
        yield from _describe_combat(arm)
    if arm.centring:
        yield from _describe_centring(arm)
    yield from _describe_unseen_values(arm)


def _describe_ties(arm: Arm, labels: Labels) -> Iterator[Remark]:
    """Yield what was done about the nuisances that are tied to the target."""
    regressed = []
    kept = []
    for tie in arm.design.ties:
        nuisance = tie.nuisance
        reason = _reasons([nuisance], labels)
        if nuisance.kept_by and nuisance.is_site and arm.harmonisation:
            yield Remark(
                f"{reason}, and {nuisance.name} was left to ComBat",
                "ComBat does not remove all of a site's effect, so part of the score may come "
                "from the site.",
            )
        elif nuisance.kept_by:
            kept.append(nuisance)
        elif nuisance.is_site and _is_new_in_every_test_row(arm, nuisance.name):
            yield Remark(
                f"{reason}, so {nuisance.name} was regressed out of the training data",
                "The test samples could not be corrected in that way, as their sites were new.",
            )
        elif nuisance.blank_regions:
            regions = [arm.study.domain.names[region] for region in nuisance.blank_regions]
            yield Remark(
                f"{reason}, so the regions that anyone lacks were left out of all samples: "
                f"{list_with_count(regions, _MOST_NAMED_REGIONS)}"
            )
        else:
            regressed.append(nuisance)

    if regressed:
        names = [nuisance.name for nuisance in regressed]
        yield Remark(f"{_reasons(regressed, labels)}, so {_were(names)} regressed out")
    if kept:
        them = "it" if len(kept) == 1 else "them"
        settings = list_in_words(list(dict.fromkeys(f"`{each.kept_by}`" for each in kept)))
        yield Remark(
            f"With {settings}, {_were([nuisance.name for nuisance in kept])} NOT removed",
            f"The target is related to {them}, so the score may come from {them} and not from the "
            "brain.",
        )


def _reasons(nuisances: list[Nuisance], labels: Labels) -> str:
    """Return the start of a sentence that says how these nuisances go with the target."""
    clauses = []
    if any(nuisance.is_site for nuisance in nuisances):
        if len(labels.classes) == 2:
            clauses.append(f"the share of '{labels.classes[1]}' differs between sites")
        elif labels.classes:
            clauses.append("the shares of the classes differ between sites")
        else:
            clauses.append(f"the mean {labels.target} differs between sites")
    others = [nuisance.name for nuisance in nuisances if not nuisance.is_site]
    if others and labels.classes:
        clauses.append(f"the classes differ in {list_in_words(others)}")
    elif others:
        target = labels.target if clauses else f"the target, {labels.target},"
        clauses.append(f"{target} is related to {list_in_words(others)}")
    text = " and ".join(clauses)
    return text[0].upper() + text[1:]


def _were(names: list[str]) -> str:
    """Return words such as `age was` or `age and sex were`."""
    is_one = len(names) == 1 and not names[0].endswith(("joins", "regions"))
    return f"{list_in_words(names)} {'was' if is_one else 'were'}"


def _describe_shares(arm: Arm, labels: Labels) -> Iterator[Remark]:
    """Yield how strongly each tied nuisance goes with the target."""
    ties = arm.design.ties
    strong = [tie for tie in ties if tie.share >= _SMALLEST_PRINTED_SHARE]
    if strong:
        shares = list_in_words([f"{tie.nuisance.name} explains {tie.share:.0%}" for tie in strong])
        yield Remark(f"Of the variance in {labels.target}, {shares}", is_detail=True)
    weak = [tie.nuisance.name for tie in ties if tie not in strong]
    if weak:
        yield Remark(
            f"Almost none of the variance in {labels.target} is explained by "
            f"{' or '.join(weak)} alone",
            "A confound is also tested with the others allowed for, where a weak link can show.",
            is_detail=True,
        )


def _is_new_in_every_test_row(arm: Arm, name: str) -> bool:
    """Return whether no fold tests a value that it trained on, as when sites are left out."""
    column = arm.table[name]
    return all(len(fold.unseen_rows(column)) == len(fold.test) for fold in arm.design.folds)


def _describe_unseen_values(arm: Arm) -> Iterator[Remark]:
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
        is_tied = any(
            tie.nuisance.name == name and not tie.nuisance.kept_by for tie in arm.design.ties
        )
        if is_tied and _is_new_in_every_test_row(arm, name):
            continue  # `_describe_ties` tells of them
        unseen_rows = [row for fold in arm.design.folds for row in fold.unseen_rows(column)]
        if unseen_rows:
            values = sorted(set(arm.study.table[name].iloc[unseen_rows].fillna("(none)")))
            yield Remark(
                f"Some test samples could not be corrected for {name}",
                "No one in their training set had their value: "
                f"{list_with_count(values, _MOST_NAMED_VALUES)}.",
            )


def _describe_centring(arm: Arm) -> Iterator[Remark]:
    """Yield what the scores mean without each person's mean, and what they can no longer show."""
    yield Remark(
        "Each person's mean over their own samples was subtracted from their features",
        "No labels were used for that. Scores are relative to the same person's other samples, and "
        "do not hold for a single scan.",
    )
    target = arm.design.targets[:, 0]
    people = group_codes(arm.study.subjects)
    if arm.model.n_classes:
        classes_per_person = np.bincount(people[first_rows(group_codes(people, target))])
        n_with_one_class = int((classes_per_person == 1).sum())
        if n_with_one_class:
            yield Remark(
                f"Centring leaves no sign of the class in {counted(n_with_one_class, 'subject')} "
                "with a single class",
                "Their samples are scored all the same.",
            )
        return
    share_between = 1 - centred_within(target, people).var() / target.var()
    if share_between >= _SMALLEST_PRINTED_SHARE:
        yield Remark(
            "Centred features cannot tell how people differ in their mean target",
            f"Those differences are {share_between:.0%} of its variance, and still count against "
            "the model in every score but Pearson within people.",
        )


def _describe_combat(arm: Arm) -> Iterator[Remark]:
    yield Remark(
        f"ComBat made the features alike across the sites in {arm.study.sites[0]}",
        "It was fitted on each training set, without the target (Johnson et al. 2007; Fortin et "
        "al. 2017).",
        is_detail=True,
    )
    estimated, uncorrected = _sites_new_to_combat(arm)
    if estimated:
        sites = list_with_count(sorted(estimated), _MOST_NAMED_VALUES)
        yield Remark(
            f"ComBat estimated the sites that training lacked ({sites}) from their own test "
            "samples, without labels"
        )
    if uncorrected:
        sites = list_with_count(sorted(uncorrected), _MOST_NAMED_VALUES)
        yield Remark(
            f"ComBat could not correct the sites that training lacked and that have under "
            f"{FEWEST_AT_A_NEW_SITE} subjects: {sites}"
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
