"""`graphfmri fit`: one variant, tuned and fitted on all rows outside the hold-out."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.errors import InputError
from graphfmri.features.features import extract
from graphfmri.models.model import Model
from graphfmri.planning.plan import Plan
from graphfmri.runtime.executor import Executor, Result
from graphfmri.saved.likeness import typical_values
from graphfmri.saved.model_file import HASH_LENGTH, SavedModel, Training
from graphfmri.steps.step import Steps
from graphfmri.study.covariates import label_keys
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import convergence, iterative_solver, ready_for_folds
from graphfmri.validation.fold import FoldData, run_fold
from graphfmri.validation.permutations import is_constant_within
from graphfmri.validation.tuning import Priors

SAMPLE_OPTIONS = {"denoise", "events", "length", "window", "combine", "min_volumes"}
"""The dataset options that change what a sample is."""
_MAY_HOLD_IDS = ("dataset.", "graph.data")

Fitted = tuple[list[tuple[str, Arrays]], list[Arrays], Arrays]
"""The steps' states by name, the model's states, and the training rows' typical values."""


def fit_plan(plan: Plan, executor: Executor, with_training_data: bool) -> SavedModel:
    (arm,), (variant,) = plan.variants, plan.config.variants
    _require_shareable(arm, with_training_data)
    study, fold, features = arm.study, arm.design.final, arm.features
    y, model = arm.design.targets[fold.train, 0], arm.model.for_problem(plan.n_classes, fold.seed)
    route = _iteratively if arm.workload.is_iterative else _exactly
    candidate, value, (steps, members, typical) = route(arm, model, executor)
    dataset = variant.dataset.model_dump(mode="json", include={*SAMPLE_OPTIONS, "recode"})
    dataset["length"] = study.common_volumes or dataset["length"]
    volumes = study.volumes[fold.train]
    training = Training(
        name=plan.config.settings.name,
        variant=variant.name_without(_MAY_HOLD_IDS),
        kind=study.kind,
        target=study.target_name,
        classes=study.classes,
        dataset=dataset,
        denoising=sorted(study.denoising),
        matching=study.matching,
        varies_within=not is_constant_within(y, study.subjects[fold.train]),
        volumes=[int(volumes.min()), int(volumes.max())],
        coding=arm.coding,
        covariate_spreads={
            name: [float(f(arm.table[name][fold.train])) for f in (np.nanmean, np.nanstd)]
            for name, levels in arm.coding.items()
            if levels is None
        },
        nuisance=list(arm.nuisance),
        blank_regions=arm.design.blank_regions,
        choice=arm.describe_choice(candidate, value),
        simulated=study.simulated,
        scans=sorted(
            {scan[:HASH_LENGTH] for row in fold.train for scan in study.samples[row].scans}
        ),
        site_column=next(iter(study.sites), None),
        sites=sorted(set(label_keys(arm.design.sites[fold.train]).tolist()) - {""}),
        constant=float(np.bincount(y.astype(int)).argmax() if study.classes else y.mean()),
    )
    return SavedModel(
        training, study.domain, features.method, features.graphs, steps, model, members, typical
    )


def _require_shareable(arm: Arm, with_training_data: bool) -> None:
    study, labelled = arm.study, [name for name, levels in arm.coding.items() if levels]
    labelled += [name for name in study.sites if name in arm.nuisance or name == study.sites[0]]
    for name in labelled:
        if 2 * study.table[name].nunique() > len(set(study.subjects)):
            raise InputError(
                f"`{name}` has a value for about every person, and a saved model would hold those "
                "ids. Take it out of `covariates`, or set `dataset.site: none`."
            )
    holding = arm.model.holds_rows or any(step.holds_rows for step in arm.candidates[0])
    if holding and not with_training_data:
        what = arm.model.method if arm.model.holds_rows else arm.features.method.method
        raise InputError(
            f"A saved model with `{what}` holds the training participants' own data. If those who "
            "get the file may see them, add --with-training-data. Otherwise use, for instance, "
            "`logarithm` with `ridge`."
        )


def _exactly(arm: Arm, model: Model, executor: Executor) -> tuple[int, float, Fitted]:
    n_rows, fold = arm.workload.n_rows, arm.design.final
    task_bytes = arm.fold_bytes + 4 * 8 * n_rows * arm.n_features(n_rows)  # the whole matrix
    executor.workers_for(task_bytes, "Fitting")
    ((rows, candidates),), y = ready_for_folds([arm], executor), arm.design.targets[fold.train, 0]
    tuning = partial(run_fold, FoldData(rows, arm.table, fold), candidates, model)
    outcome = _run(tuning, y[:, None], executor, "Tuning", arm.fold_bytes)
    candidate, value = int(outcome["candidate"][0]), float(outcome["value"][0])
    data = FoldData(extract([arm.features], executor)[0], arm.table, fold)
    fitting = partial(_fit, data, arm.candidates[candidate], model, value)
    steps, members, typical = _run(fitting, y, executor, "Fitting", task_bytes)
    return candidate, value, (steps, _shifted(members, outcome), typical)


def _fit(data: FoldData, steps: Steps, model: Model, value: float, y: Array) -> Fitted:
    """From the very arrays that cross-validation fits on, so that the two agree."""
    stored, *splits = data.outer(steps, y)
    states = [(step.name, split.state()) for step, split in zip(steps, splits, strict=True)]
    split, (unequal,) = splits[-1], Priors.of(model, y[:, None]).unequal
    members = model.fit_members(split.features[0], y, value, unequal, split.training_regressors)
    return states, members, typical_values(stored.space.matrix[stored.train])


def _iteratively(arm: Arm, model: Model, executor: Executor) -> tuple[int, float, Fitted]:
    solver, fold, y = iterative_solver(arm, executor), arm.design.final, arm.design.targets[:, 0]
    fold = replace(fold, test=fold.train)  # they only show how large the predictions are
    tuning = partial(solver.run_folds, [fold], candidates=arm.candidates, score_inner=False)
    (outcome,) = _run(tuning, y[:, None], executor, "Tuning", arm.fold_bytes)
    candidate, value = int(outcome["candidate"][0]), float(outcome["value"][0])
    steps = arm.candidates[candidate]
    fitting = partial(solver.fit, [(fold, steps, value)])
    (found,) = _run(fitting, y, executor, "Fitting", arm.fold_bytes)
    states = [(step.name, state) for step, state in zip(steps, found.states, strict=True)]
    typical = {"means": found.stored.means, "spreads": np.sqrt(found.stored.variances)}
    typical["count"] = np.array(len(fold.train))
    return candidate, value, (states, _shifted([found.model], outcome), typical)


def _shifted(members: list[Arrays], outcome: Arrays) -> list[Arrays]:
    if not (shift := outcome["shift"][:, 0]).any():
        return members
    return [state | {"intercepts": state["intercepts"] - shift} for state in members]


def _run(
    function: Callable[[Array], Result], y: Array, executor: Executor, label: str, task_bytes: int
) -> Result:
    ((result, converged),) = executor.map(partial(_watched, function), [y], label, task_bytes)
    if not converged:
        print(f"{label}: some fits did not converge.", file=sys.stderr)
    return result


def _watched(function: Callable[[Array], Result], y: Array) -> tuple[Result, bool]:
    with convergence() as converged:
        return function(y), converged()
