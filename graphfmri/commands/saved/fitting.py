"""`graphfmri fit`: one variant, tuned and fitted on all rows outside the hold-out."""

import numpy as np

from graphfmri.arrays import Arrays
from graphfmri.commands.saved.model_file import HASH_LENGTH, SavedModel, Training
from graphfmri.commands.saved.sharing import require_shareable
from graphfmri.data.study.samples.covariate_coding import label_keys
from graphfmri.methods.models.model import coded_targets
from graphfmri.numerics.groups import is_constant_within
from graphfmri.numerics.projection import Projection
from graphfmri.plan.checks import require_features
from graphfmri.plan.plan import Plan
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import route_of
from graphfmri.validation.route import Choice

SAMPLE_OPTIONS = {"denoise", "events", "length", "window", "combine", "min_volumes"}
"""The dataset options that change what a sample is."""
_MAY_HOLD_IDS = ("dataset.", "graph.data")


def fit_plan(plan: Plan, executor: Executor, with_training_data: bool) -> SavedModel:
    (arm,), (variant,) = plan.variants, plan.config.variants
    require_shareable(arm, with_training_data)
    study, fold, features = arm.study, arm.design.final, arm.features
    y = arm.design.targets[fold.train, 0]
    route = route_of(arm)
    outcome = route.tune(arm, executor)
    require_features(arm, fold, bool(outcome["has_features"][0]))
    choice = Choice(fold, candidate=int(outcome["candidate"][0]), value=float(outcome["value"][0]))
    refit = route.refit(arm, choice, executor)
    step_names = [step.name for step in arm.candidates[choice.candidate]]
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
        choice=arm.describe_choice(choice.candidate, choice.value),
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
        builder=features.builder,
        steps=list(zip(step_names, refit.step_states, strict=True)),
        model=arm.model_in(fold),
        members=_shifted(refit.members, outcome),
        typical=refit.typical,
        baseline=_baseline(arm, outcome),
    )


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


def _shifted(members: list[Arrays], outcome: Arrays) -> list[Arrays]:
    if not (shift := outcome["shift"][:, 0]).any():
        return members
    return [state | {"intercepts": state["intercepts"] - shift} for state in members]
