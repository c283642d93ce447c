"""A saved model's predictions, scored where the new data have the target."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from graphfmri.arrays import Array
from graphfmri.commands.saved.cautions import are_seen
from graphfmri.commands.saved.model_file import SavedModel
from graphfmri.commands.saved.predicting import Prediction
from graphfmri.data.study.samples.covariate_coding import infer_coding, label_keys
from graphfmri.data.study.samples.missing import refuse_likely_codes
from graphfmri.data.study.samples.nuisance import site_names
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import as_numbers, is_missing, label_key
from graphfmri.errors import InputError, counted
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import metrics_for
from graphfmri.inference.summary import constant_name, covariates_alone_name
from graphfmri.methods.preparation import prepare_table
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.plan.plan import confound_controls
from graphfmri.runtime.executor import Executor
from graphfmri.validation.baseline import explained_share
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.design.cv_methods import KFold
from graphfmri.validation.design.design import Design, are_new_sites, make_design
from graphfmri.validation.design.ties import Tie
from graphfmri.validation.outcomes import FoldOutcome
from graphfmri.validation.stacking import Stack


@dataclass(eq=False)
class Scoring:
    """A saved model's scores on new data, and what they should be compared with."""

    notes: list[str]
    entry: Entry | None = None
    """The model's scores; None if there is nothing to score against."""
    controls: list[Entry] = field(default_factory=list)
    ties: list[Tie] = field(default_factory=list)
    """The nuisances that are tied to the target in the new data."""


def baselines_of(saved: SavedModel, prediction: Prediction) -> Array | None:
    """Return (n_samples,) m(z), or the training mean where the model removes nothing.

    It is None for more than two classes, and for a model of a format before 3.
    """
    if not saved.baseline or saved.model.n_classes > 2:
        return None
    effects = prediction.baseline_effects
    means = np.full(len(prediction.scores), saved.baseline["means"][0])
    return means if effects is None else means + effects[:, 0]


def outcome_of(saved: SavedModel, prediction: Prediction) -> FoldOutcome:
    """Return the predictions as the outcome of one test fold, whose targets are still unknown.

    They can then be scored and written by the same code as `run`'s hold-out.
    """
    study = prediction.study
    model = saved.model
    scores = prediction.scores[:, None]  # there is one target, and no permutation
    several = model.n_classes > 2
    effects = prediction.baseline_effects
    baselines = None if effects is None else baselines_of(saved, prediction)
    explained = 0 if effects is None else explained_share(effects, saved.baseline["variances"])
    return FoldOutcome(
        split="test",
        repeat=0,
        index=0,
        samples=study.positions,
        subjects=study.subjects,
        units=study.subjects,
        sites=site_names(study),
        targets=np.full((len(scores), 1), np.nan),
        decisions=model.decisions(scores),
        offsets=np.zeros(1),
        inner_sds=np.ones(1),
        inner_losses=np.full(1, np.nan),
        explained_shares=np.array([explained]),
        baselines=None if baselines is None else baselines[:, None],
        class_scores=model.class_scores(scores) if several else None,
        class_offsets=np.zeros((1, model.n_classes)) if several else None,
    )


def score_prediction(saved: SavedModel, prediction: Prediction, executor: Executor) -> Scoring:
    """Return the scores of those samples that have a target, and whose people are new."""
    study = prediction.study
    training = saved.training
    if study.target_name is None:
        return Scoring([])
    try:
        target = _coded_target(study, training.classes)
    except InputError as error:
        return Scoring([f"Nothing is scored: {error}"])
    is_new = ~np.isin(study.subjects, study.subjects[are_seen(saved, study)])
    rows = np.flatnonzero(np.isfinite(target) & is_new)

    notes = []
    if len(rows) < len(target):
        reason = "have no target"
        if not is_new.all():
            reason += ", or are of people in the training data"
        notes.append(f"{counted(len(target) - len(rows), 'sample')} {reason}, and are not scored.")
    if study.target_name != training.target:
        notes.append(
            f"The model predicts `{training.target}`, and is scored against `{study.target_name}`."
        )
    if len(set(study.subjects[rows])) < 2:
        return Scoring(notes if len(target) > 1 else [])  # no one expects a score of one scan

    outcome = replace(outcome_of(saved, prediction), targets=target[:, None]).take(rows)
    n_classes = saved.model.n_classes
    metrics = metrics_for(n_classes, target[rows], study.subjects[rows])
    at_new_sites = are_new_sites(label_keys(outcome.sites), np.array(training.sites, str))
    entry = partial(Entry, n_classes=n_classes, metrics=metrics, holds_out_sites=at_new_sites)
    scoring = Scoring(notes, entry(training.variant, [outcome]))
    if training.constant is not None:
        # A decision between two classes is its sign, so the classes 0 and 1 become -1 and 1.
        decision = 2 * training.constant - 1 if n_classes == 2 else training.constant
        of_constant = outcome.predicting(decision)
        scoring.controls.append(entry(constant_name(n_classes), [of_constant], is_constant=True))

    scored_study = replace(
        study,
        dataset=study.dataset.model_copy(update={"nuisance": "keep"}),
        samples=[study.samples[row] for row in rows],
        target=target[rows],
        classes=training.classes,
    )
    with suppress(InputError):  # the samples may be too few to cross-validate
        design = make_design(scored_study, KFold(), seed=0, n_permutations=0)
        scoring.ties = design.ties
        arms = list(confound_controls(scored_study, design, like=saved.model))
        for arm, folds in zip(arms, cross_validate(arms, executor), strict=True):
            scoring.controls.append(Entry(arm.name, folds, n_classes, metrics, arm=arm))
        if training.coding:
            name = covariates_alone_name(list(training.coding))
            folds = _covariates_alone(scored_study, design, saved, like=outcome)
            scoring.controls.append(
                Entry(name, folds, n_classes, metrics, is_covariates_alone=True)
            )
    return scoring


def _covariates_alone(
    study: Study, design: Design, saved: SavedModel, like: FoldOutcome
) -> list[FoldOutcome]:
    """Return the folds of the model's covariates alone, cross-validated in the new study.

    They are fitted as in `run`. `like` is an outcome of all the study's rows.
    """
    covariates = saved.training.coding
    categorical = [name for name, levels in covariates.items() if levels]
    coding = infer_coding(study.table, list(covariates), categorical, [])
    table = prepare_table(
        study,
        coding=coding,
        nuisance=(),
        within_people=design.compares_within_people,
        combat_sites=None,
        centres_people=False,
    )
    outcomes = []
    for fold in design.folds:
        stack = Stack.fit(
            RemoveCovariates(tuple(coding)),
            table,
            fold,
            y=design.targets[fold.train, 0],
            n_classes=saved.model.n_classes,
            n_units=len(np.unique(design.units[fold.train])),
        )
        tested = replace(like.take(fold.test), split="cv", index=fold.index)
        outcomes.append(stack.alone(tested, saved.model))
    return outcomes


def _coded_target(study: Study, classes: list[str] | None) -> Array:
    """Return (n_samples,) the target as numbers or as places among `classes`; NaN where missing."""
    name = str(study.target_name)
    values = study.table[name]
    if classes is None:
        numbers = as_numbers(values)
        if numbers is None:
            raise InputError(f"`{name}` holds text, but the model predicts a number.")
        refuse_likely_codes(values, name, study.dataset.missing)
        return numbers
    codes = {label_key(label): code for code, label in enumerate(classes)}
    unknown = [value for value in values if not is_missing(value) and label_key(value) not in codes]
    if unknown:
        raise InputError(
            f"`{name}` has the value '{min(unknown)}', but the model's classes are "
            f"{', '.join(classes[:8])}. Name them alike with `dataset.recode`."
        )
    return np.array([codes.get(label_key(value), np.nan) for value in values])
