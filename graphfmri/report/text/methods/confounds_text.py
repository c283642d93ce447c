"""What was tested as a confound, and what was taken out of the features."""

from collections.abc import Iterable, Iterator

from graphfmri.data.study.samples.nuisance import Nuisance, nuisances
from graphfmri.data.study.study import Study
from graphfmri.errors import list_in_words
from graphfmri.methods.steps import combat
from graphfmri.options import Cite, Detail, Setting
from graphfmri.plan.unknown_confounds import gaps
from graphfmri.report.text.methods.statements import Statement, choice, fact, quoted, so_many
from graphfmri.validation.arm import Arm
from graphfmri.validation.design.design import Design

_IN_WORDS = {
    "motion": "head motion",
    "length": "scan length",
    "censoring": "the amount of censoring",
    "TR": "the TR",
    "missing regions": "missing regional signal",
    "joins": "the number of joined blocks",
}


def nuisance_in_words(name: str, study: Study) -> str:
    """Return a `Nuisance.name` as a paper has it. A column of sites is named if it has a rival."""
    if name in study.sites:
        return "the site" if len(study.sites) == 1 else f"the site ({quoted(name)})"
    return _IN_WORDS.get(name, name)


def covariate_in_words(name: str, arm: Arm) -> str:
    """Return `“age”`, or `“sex” (categorical)`."""
    return quoted(name) if arm.coding[name] is None else f"{quoted(name)} (categorical)"


def nuisances_in_words(some: Iterable[Nuisance], study: Study, conjunction: str = "and") -> str:
    """Return words such as `the site and head motion`."""
    names = (nuisance_in_words(nuisance.name, study) for nuisance in some)
    return list_in_words(names, conjunction)


def describe_ties(study: Study, design: Design) -> Iterator[Statement]:
    """Yield which nuisances were tested against the target, and which of them went with it."""
    tested = nuisances(study)
    if not tested:
        return
    names = list_in_words(
        f"the site ({quoted(nuisance.name)})" if nuisance.is_site else _IN_WORDS[nuisance.name]
        for nuisance in tested
    )
    outside = ", outside the hold-out set" if study.held_out.any() else ""
    found = "none"
    if design.ties:
        found = f"one for {nuisances_in_words((tie.nuisance for tie in design.ties), study)}"
    yield fact(
        f"we tested {names} for a confounding association with the target "
        f"(F-tests{outside}), and found {found}"
    )


def describe_corrections(arm: Arm, cite: Cite) -> Iterator[Statement]:
    """Yield what was done to the features in each fold because of confounds."""
    yield from _describe_treatment(arm)
    if arm.coding:
        names = (covariate_in_words(name, arm) for name in arm.coding)
        covariates = Setting("{}", list_in_words(names))
        role = "covariates" if len(arm.coding) > 1 else "a covariate"
        yield choice("covariates", "we regressed", covariates, f"out of the features as {role}")
    for gap in gaps(arm):
        name = quoted(gap.column) if gap.column in arm.coding else "head motion"
        unknown = Detail("({})", so_many(gap.n_samples, "sample"))
        yield fact(f"where {name} was unknown", unknown, ", it counted as average")
    if arm.regression:
        yield _describe_baseline(arm)
        for name in arm.regression.covariates:
            if _tests_new_values(arm, name):
                yield fact(
                    f"that regression could not correct test samples for a value of {quoted(name)} "
                    "that their training set lacked"
                )
    if arm.harmonisation:
        yield from _describe_combat(arm, cite)
    if arm.centring:
        yield choice(
            "centring within subjects",
            "we subtracted from the features each subject's mean over their own samples, without "
            "labels, before any confound regression; scores are thus relative to a subject's "
            "other samples",
        )


def _describe_treatment(arm: Arm) -> Iterator[Statement]:
    """Yield what became of the tied nuisances."""
    design = arm.design
    study = arm.study
    if not design.ties:
        return
    actions = []
    if design.regressed:
        actions.append(
            f"regressed {nuisances_in_words(design.regressed, study)} out of the features"
        )
    if design.blank_regions:
        regions = so_many(len(design.blank_regions), "region")
        actions.append(f"left {regions} that some samples lacked out of all samples")
    if design.kept:
        actions.append(f"did not remove {nuisances_in_words(design.kept, study, 'or')}")
    name = "confound removal"
    if len(design.kept) == len(design.ties):
        name = "no confound removal"
    elif design.kept:
        name = f"confound removal that spared {nuisances_in_words(design.kept, study)}"
    yield choice("confound removal", f"we {', and '.join(actions)}", name=name)


def _describe_baseline(arm: Arm) -> Statement:
    if arm.model.n_classes:
        return fact(
            "we also regressed the class on what was removed from the features, and added that "
            "fit to the model's scores with a weight estimated on the inner folds"
        )
    return fact(
        "the same variables were regressed out of the target in each training set, and their "
        "fitted contribution was added back to the predictions; any R² and correlations are "
        "therefore partial"
    )


def _describe_combat(arm: Arm, cite: Cite) -> Iterator[Statement]:
    yield choice(
        "ComBat",
        f"we harmonised the features for {nuisance_in_words(arm.study.sites[0], arm.study)}",
        "with ComBat",
        cite(*combat.CITATIONS),
        ", without the target and before any confound regression",
    )
    if _tests_new_values(arm, combat.SITE):
        yield fact(
            "ComBat estimated a site that a training set lacked from its own test samples, without "
            f"labels, and left it as it was if it had under {combat.FEWEST_AT_A_NEW_SITE} subjects"
        )


def _tests_new_values(arm: Arm, name: str) -> bool:
    """Return whether a column holds labels, of which some fold tests one that it has not seen."""
    column = arm.table[name]
    is_categorical = column.dtype.kind == "U"
    return is_categorical and any(len(fold.unseen_rows(column)) for fold in arm.design.folds)
