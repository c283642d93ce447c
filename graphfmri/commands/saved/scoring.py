"""A saved model's predictions, scored where the new data have the target."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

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
from graphfmri.inference.metrics import metrics_for
from graphfmri.inference.summary import Entry, constant_name
from graphfmri.plan.plan import columns_alone
from graphfmri.runtime.executor import Executor
from graphfmri.validation.baseline import explained_share
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.design.cv_methods import KFold
from graphfmri.validation.design.design import are_new_sites, make_design
from graphfmri.validation.design.ties import Tie
from graphfmri.validation.outcomes import FoldOutcome


@dataclass(eq=False)
class Scoring:
    notes: list[str]
    entry: Entry | None = None
    controls: list[Entry] = field(default_factory=list)
    ties: list[Tie] = field(default_factory=list)
    """In the new data."""


def baselines_of(saved: SavedModel, prediction: Prediction) -> Array | None:
    """(n_samples,) m(z), or the training mean; None for more than two classes or an older model."""
    if not saved.baseline or saved.model.n_classes > 2:
        return None
    effects = prediction.baseline_effects
    means = np.full(len(prediction.scores), saved.baseline["means"][0])
    return means if effects is None else means + effects[:, 0]


def outcome_of(saved: SavedModel, prediction: Prediction) -> FoldOutcome:
    """As one test fold, whose targets are still unknown."""
    study, model, scores = prediction.study, saved.model, prediction.scores[:, None]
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
        spreads=np.ones(1),
        inner_losses=np.full(1, np.nan),
        explained_shares=np.array([explained]),
        baselines=None if baselines is None else baselines[:, None],
        class_scores=model.class_scores(scores) if several else None,
        class_offsets=np.zeros((1, model.n_classes)) if several else None,
    )


def score_prediction(saved: SavedModel, prediction: Prediction, executor: Executor) -> Scoring:
    """Only samples that have a target, and that the model was not trained on, count."""
    study, training = prediction.study, saved.training
    if study.target_name is None:
        return Scoring([])
    try:
        target = _target(study, training.classes)
    except InputError as error:
        return Scoring([f"Nothing is scored: {error}"])
    is_new = ~np.isin(study.subjects, study.subjects[are_seen(saved, study)])
    rows = np.flatnonzero(np.isfinite(target) & is_new)
    notes = []
    if left := len(target) - len(rows):
        why = (
            "have no target"
            if is_new.all()
            else "have no target, or are of people in the training data"
        )
        notes.append(f"{counted(left, 'sample')} {why}, and are not scored.")
    if study.target_name != training.target:
        notes.append(
            f"The model predicts `{training.target}`, and is scored against `{study.target_name}`."
        )
    if len(set(study.subjects[rows])) < 2:
        return Scoring(notes if len(target) > 1 else [])
    outcome = replace(outcome_of(saved, prediction), targets=target[:, None]).take(rows)
    n_classes, new_sites = (
        saved.model.n_classes,
        are_new_sites(label_keys(outcome.sites), np.array(training.sites, str)),
    )

    metrics = metrics_for(n_classes, target[rows], study.subjects[rows])

    def entry(name: str, outcome: FoldOutcome, is_constant: bool = False) -> Entry:
        return Entry(
            name, [outcome], n_classes, metrics, holds_out_sites=new_sites, is_constant=is_constant
        )

    scoring = Scoring(notes, entry(training.variant, outcome))
    if training.constant is not None:
        constant = 2 * training.constant - 1 if n_classes == 2 else training.constant
        scoring.controls.append(entry(constant_name(n_classes), outcome.predicting(constant), True))
    labelled = replace(
        study,
        dataset=study.dataset.model_copy(update={"nuisance": "keep"}),
        samples=[study.samples[row] for row in rows],
        target=target[rows],
        classes=training.classes,
    )
    with suppress(InputError):  # they may be too few to cross-validate
        design = make_design(labelled, KFold(), 0, 0)
        coding = infer_coding(
            labelled.table,
            list(training.coding),
            [n for n, levels in training.coding.items() if levels],
            [],
        )
        arms = list(columns_alone(labelled, design, coding, saved.model))
        scoring.ties = design.ties
        for arm, folds in zip(arms, cross_validate(arms, executor), strict=True):
            scoring.controls.append(Entry(arm.name, folds, n_classes, metrics, arm=arm))
    return scoring


def _target(study: Study, classes: list[str] | None) -> Array:
    """In the model's coding, with NaN where there is none."""
    name, values = str(study.target_name), study.table[study.target_name]
    if classes is None:
        if (numbers := as_numbers(values)) is None:
            raise InputError(f"`{name}` holds text, but the model predicts a number.")
        refuse_likely_codes(values, name, study.dataset.missing)
        return numbers
    codes = {label_key(label): code for code, label in enumerate(classes)}
    if unknown := sorted({v for v in values if not is_missing(v) and label_key(v) not in codes}):
        raise InputError(
            f"`{name}` has the value '{unknown[0]}', but the model's classes are "
            f"{', '.join(classes[:8])}. Name them alike with `dataset.recode`."
        )
    return np.array([codes.get(label_key(value), np.nan) for value in values])
