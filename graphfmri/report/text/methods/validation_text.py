"""Who was tested when: the hold-out, the outer folds and the inner folds."""

from collections.abc import Iterator

from graphfmri.config.variants import Variant
from graphfmri.errors import list_in_words, plural
from graphfmri.options import Setting
from graphfmri.plan.plan import Plan
from graphfmri.report.text.methods.confounds_text import nuisance_in_words
from graphfmri.report.text.methods.models_text import was_reweighted
from graphfmri.report.text.methods.participants_text import values_in_words
from graphfmri.report.text.methods.statements import (
    Statement,
    choice,
    quoted,
    span,
    unit_noun,
)
from graphfmri.validation.design.cv_methods import KFold, LeaveOneGroupOut, SingleSplit
from graphfmri.validation.design.design import Design


def describe_hold_out(plan: Plan) -> Iterator[str]:
    """Yield a sentence on which samples were set aside, if any were."""
    designs = _designs(plan)
    if not len(plan.design.final.test):
        return
    variant = plan.config.variants[0]
    selection = plan.inputs.fetch(variant.dataset, "required", variant.parcellation)
    study = plan.variants[0].study
    conditions = " and whose ".join(
        f"{quoted(column)} was {values_in_words(column, values, selection, study)}"
        for column, values in plan.config.cv.holdout.items()
    )
    n_samples = span(len(design.final.test) for design in designs)
    n_units = span(len(set(design.units[design.final.test])) for design in designs)
    unit = unit_noun(plan.design.unit_name)
    yield (
        f"We set aside the samples whose {conditions} as a hold-out set (n = {n_samples}, from "
        f"{n_units} {unit if n_units == '1' else plural(unit)})."
    )


def _designs(plan: Plan) -> list[Design]:
    """Return the design of each study, of which a sweep over the dataset has several."""
    return list(dict.fromkeys(arm.design.uncut or arm.design for arm in plan.variants))


def describe_validation(plan: Plan) -> Iterator[str]:
    """Yield sentences on the folds. The hold-out has been introduced."""
    cv = plan.config.cv
    design = plan.design
    unit = unit_noun(plan.design.unit_name)
    has_hold_out = len(design.final.test) > 0
    if has_hold_out:
        yield "The hold-out set was predicted once, by a model trained on all other samples."
    opening = "On those other samples we" if has_hold_out else "We"
    yield f"{opening} estimated performance by {_outer_folds(plan)}."
    if cv.within_subject:
        yield (
            f"This was a within-subject analysis with the {unit} as the unit of the splits and "
            "statistics, so its results do not generalise to new subjects."
        )

    arms = plan.variants
    is_tuned = any(arm.is_tuned for arm in arms)
    corrects_classes = plan.n_classes and any(arm.regression or was_reweighted(arm) for arm in arms)
    has_covariates = any(arm.coding for arm in arms)
    if is_tuned or corrects_classes or has_covariates or plan.config.settings.selected:
        inner = f"{design.folds[0].n_inner}-fold cross-validation by {unit}"
        if cv.inner == "leave_one_subject_out":
            inner = f"cross-validation that left out one {unit} at a time"
        if is_tuned:
            yield f"All tuning used an inner {inner} within each training set."
        else:
            yield f"The inner folds were those of a {inner} within each training set."
    # ComBat may estimate a new site from its test rows, and a tested person is centred on theirs.
    reads_test_rows = any(arm.centring for arm in arms) or (
        any(arm.harmonisation for arm in arms) and (design.leaves_out_sites or has_hold_out)
    )
    exception = ", except as stated above" if reads_test_rows else ""
    yield (
        "Every step that learns from several samples' features was fitted on training samples "
        f"only{exception}."
    )


def _outer_folds(plan: Plan) -> str:
    cv = plan.config.cv
    designs = _designs(plan)
    unit = unit_noun(plan.design.unit_name)
    n_folds = span(
        sum(fold.split == "cv" and fold.repeat == 0 for fold in design.folds) for design in designs
    )
    if isinstance(cv, LeaveOneGroupOut):
        return f"leave-one-group-out cross-validation by {quoted(cv.group)} ({n_folds} folds)"
    if isinstance(cv, KFold):
        text = f"{n_folds}-fold cross-validation that kept each {unit} in one fold"
    elif isinstance(cv, SingleSplit):
        text = f"a random split with {100 * cv.test_size:g}% of the {plural(unit)} in the test set"
    elif unit == "subject":
        return "leave-one-subject-out cross-validation"
    else:
        return f"cross-validation that left out one {unit} at a time ({n_folds} folds)"

    # Only what holds in every study is claimed.
    strata = ["class"] if all(design.dealt.classes is not None for design in designs) else []
    for name in dict.fromkeys(plan.design.dealt.nuisance_names):
        if all(name in design.dealt.nuisance_names for design in designs):
            strata.append(nuisance_in_words(name, plan.variants[0].study))
    if strata:
        text += f", stratified by {list_in_words(strata)}"
    if cv.n_repeats > 1:
        text += f", with {cv.n_repeats} repeats"
    return text


def describe_training_size(plan: Plan, variant: Variant) -> Iterator[Statement]:
    """Yield a variant's place on a learning curve, if there is one."""
    if not variant.cv.training_subjects:
        return
    units = plural(unit_noun(plan.design.unit_name) if variant.cv.within_subject else "subject")
    yield choice(
        "training size",
        "for a learning curve, we trained on",
        Setting("{}", variant.cv.training_size or "all"),
        f"of the training {units}, drawn in proportion to any classes and sites, and tested on "
        "the same folds",
        name="the training size",
    )
