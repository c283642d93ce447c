"""`graphfmri fit`: one variant, tuned and fitted on all rows outside the hold-out."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.features.features import extract
from graphfmri.groups import is_constant_within
from graphfmri.models.model import Model, coded_targets
from graphfmri.planning.checks import require_features
from graphfmri.planning.plan import Plan
from graphfmri.projection import Projection
from graphfmri.runtime.executor import Executor, Result
from graphfmri.saved.likeness import typical_values
from graphfmri.saved.model_file import HASH_LENGTH, SavedModel, Training
from graphfmri.saved.sharing import require_shareable
from graphfmri.steps.step import Steps
from graphfmri.study.covariates import label_keys
from graphfmri.validation.arm import Arm
from graphfmri.validation.baseline import without_baseline
from graphfmri.validation.crossval import convergence, iterative_solver, ready_for_folds
from graphfmri.validation.fold import FoldData, run_fold
from graphfmri.validation.fold_targets import Priors

SAMPLE_OPTIONS = {"denoise", "events", "length", "window", "combine", "min_volumes"}
"""The dataset options that change what a sample is."""
_MAY_HOLD_IDS = ("dataset.", "graph.data")

Fitted = tuple[list[tuple[str, Arrays]], list[Arrays], Arrays]
"""The steps' states by name, the model's states, and the training rows' typical values."""


def fit_plan(plan: Plan, executor: Executor, with_training_data: bool) -> SavedModel:
    (arm,), (variant,) = plan.variants, plan.config.variants
    require_shareable(arm, with_training_data)
    study, fold, features = arm.study, arm.design.final, arm.features
    y, model = arm.design.targets[fold.train, 0], arm.model.for_problem(plan.n_classes, fold.seed)
    route = _iteratively if arm.workload.is_iterative else _exactly
    outcome, (steps, members, typical) = route(arm, model, executor)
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
        nuisance=arm.regressed_columns,
        blank_regions=arm.design.blank_regions,
        choice=arm.describe_choice(*_choice(outcome)),
        simulated=study.simulated,
        scans=sorted(
            {scan[:HASH_LENGTH] for row in fold.train for scan in study.samples[row].scans}
        ),
        site_column=next(iter(study.sites), None),
        sites=sorted(set(label_keys(arm.design.sites[fold.train]).tolist()) - {""}),
        constant=float(np.bincount(y.astype(int)).argmax() if study.classes else y.mean()),
    )
    return SavedModel(
        training=training,
        domain=study.domain,
        method=features.method,
        graphs=features.graphs,
        steps=steps,
        model=model,
        members=_shifted(members, outcome),
        typical=typical,
        baseline=_baseline(arm, outcome),
    )


def _choice(outcome: Arrays) -> tuple[int, float]:
    """The candidate and the hyperparameter's value that tuning chose."""
    return int(outcome["candidate"][0]), float(outcome["value"][0])


def _baseline(arm: Arm, outcome: Arrays) -> Arrays:
    """The arrays of `SavedModel.baseline`."""
    train = arm.design.final.train
    coded = coded_targets(arm.design.targets[train, :1], arm.model.n_classes)[:, 0]
    arrays = {"means": coded.mean(axis=0), "variances": coded.var(axis=0)}
    if arm.regression:
        projection = Projection.fit(arm.regression.design(arm.table, train), train)
        arrays["slopes"] = projection.slopes(coded)
        arrays["weights"] = outcome["baseline_weights"][..., 0]
    return arrays


def _exactly(arm: Arm, model: Model, executor: Executor) -> tuple[Arrays, Fitted]:
    n_rows, fold = arm.workload.n_rows, arm.design.final
    task_bytes = arm.fold_bytes + 4 * 8 * n_rows * arm.n_features(n_rows)  # the whole matrix
    executor.workers_for(task_bytes, "Fitting")
    ((rows, candidates),), y = ready_for_folds([arm], executor), arm.design.targets[fold.train, 0]
    tuning = partial(run_fold, FoldData(rows, arm.table, fold), candidates, model)
    outcome = _run(tuning, y[:, None], executor, "Tuning", arm.fold_bytes)
    require_features(arm, fold, bool(outcome["has_features"][0]))
    candidate, value = _choice(outcome)
    data = FoldData(extract([arm.features], executor)[0], arm.table, fold)
    fitting = partial(_fit, data, arm.candidates[candidate], model, value)
    return outcome, _run(fitting, y, executor, "Fitting", task_bytes)


def _fit(data: FoldData, steps: Steps, model: Model, value: float, y: Array) -> Fitted:
    """From the very arrays that cross-validation fits on, so that the two agree."""
    stored, *views = data.outer(steps, y)
    states = [(step.name, view.state()) for step, view in zip(steps, views, strict=True)]
    view, (unequal,) = views[-1], Priors.of(model, y[:, None]).unequal
    y = without_baseline(y, view.projection, model.n_classes)
    members = model.fit_view(view, y, value, unequal)
    return states, members, typical_values(stored.space.matrix[stored.train])


def _iteratively(arm: Arm, model: Model, executor: Executor) -> tuple[Arrays, Fitted]:
    solver, fold, y = iterative_solver(arm, executor), arm.design.final, arm.design.targets[:, 0]
    fold = replace(fold, test=fold.train)  # they only show how large the predictions are
    tuning = partial(solver.run_folds, [fold], candidates=arm.candidates, score_inner=False)
    (outcome,) = _run(tuning, y[:, None], executor, "Tuning", arm.fold_bytes)
    require_features(arm, fold, bool(outcome["has_features"][0]))
    candidate, value = _choice(outcome)
    steps = arm.candidates[candidate]
    fitting = partial(solver.fit, [(fold, steps, value)])
    (found,) = _run(fitting, y, executor, "Fitting", arm.fold_bytes)
    states = [(step.name, state) for step, state in zip(steps, found.states, strict=True)]
    typical = {"means": found.stored.means, "spreads": np.sqrt(found.stored.variances)}
    typical["count"] = np.array(len(fold.train))
    return outcome, (states, [found.model], typical)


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
