"""`graphfmri fit`: one variant, tuned and fitted on all rows outside the hold-out."""

from pathlib import Path

import numpy as np

from graphfmri.arrays import Arrays
from graphfmri.commands.output import tell, tell_if_moved
from graphfmri.commands.saved.model_file import HASH_LENGTH, SavedModel, Training, to_bytes
from graphfmri.commands.saved.sharing import require_shareable
from graphfmri.config.loading import Config
from graphfmri.data.study.samples.covariate_coding import label_keys
from graphfmri.methods.models.model import coded_targets
from graphfmri.numerics.groups import is_constant_within
from graphfmri.numerics.projection import Projection
from graphfmri.pipeline import make_plan
from graphfmri.plan.checks import require_features
from graphfmri.report.result_folder import publish_file
from graphfmri.report.text.display_names import Labels
from graphfmri.runtime.executor import Executor
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import route_of
from graphfmri.validation.route import Choice

_SAMPLE_OPTIONS = {"denoise", "events", "length", "window", "combine", "min_volumes", "recode"}
"""The dataset options that change what a sample is, and that new data must therefore share."""
_KEYS_THAT_MAY_HOLD_IDS = ("dataset.", "graph.data")


def fit_config(config: Config, executor: Executor, path: Path, *, with_training_data: bool) -> None:
    """Fit a config's only variant, and save it to the file `path`."""
    plan = make_plan(config, executor)
    tell(*plan.notes)
    (arm,) = plan.variants
    require_shareable(arm, with_training_data)
    saved = _fitted(arm, config, executor)
    tell_if_moved(publish_file(path, to_bytes(saved)))
    name = Labels(plan).variant(arm.name)
    tell(f"Fitted '{name}' on {len(arm.design.final.train)} samples.")


def _fitted(arm: Arm, config: Config, executor: Executor) -> SavedModel:
    """Return the arm tuned and refitted by the route and the inner folds of `run`'s hold-out."""
    fold = arm.design.final
    route = route_of(arm)
    outcome = route.tune(arm, executor)
    require_features(arm, fold, bool(outcome["has_features"][0]))
    choice = Choice(fold, candidate=int(outcome["candidate"][0]), value=float(outcome["value"][0]))
    refit = route.refit(arm, choice, executor)
    step_names = [step.name for step in arm.candidates[choice.candidate]]
    typical = dict(refit.typical)
    if "score_size" in outcome:
        typical["score_size"] = outcome["score_size"]
    return SavedModel(
        training=_training_record(arm, config, choice),
        domain=arm.study.domain,
        method=arm.features.method,
        builder=arm.features.builder,
        steps=list(zip(step_names, refit.step_states, strict=True)),
        model=arm.model_in(fold),
        model_states=_with_boundary_moved(refit.model_states, outcome),
        typical=typical,
        baseline=_baseline_arrays(arm, outcome),
    )


def _training_record(arm: Arm, config: Config, choice: Choice) -> Training:
    (variant,) = config.variants
    study = arm.study
    train = arm.design.final.train
    y = arm.design.targets[train, 0]
    volumes = study.volumes[train]

    sample_options = variant.dataset.model_dump(mode="json", include=_SAMPLE_OPTIONS)
    if study.common_volumes:  # `shortest` would mean another length in new data
        sample_options["length"] = study.common_volumes
    means_and_sds = {}
    for name, levels in arm.coding.items():
        if levels is None:
            values = arm.table[name][train]
            means_and_sds[name] = [float(np.nanmean(values)), float(np.nanstd(values))]
    scan_hashes = {scan[:HASH_LENGTH] for row in train for scan in study.samples[row].scans}
    sites = set(label_keys(arm.design.sites[train]).tolist()) - {""}
    constant = np.bincount(y.astype(int)).argmax() if study.classes else y.mean()

    return Training(
        name=config.settings.name,
        variant=variant.name_without(_KEYS_THAT_MAY_HOLD_IDS),
        kind=study.kind,
        target=study.target_name,
        classes=study.classes,
        dataset=sample_options,
        denoising=sorted(study.denoising),
        matching=study.matching,
        varies_within=not is_constant_within(y, study.subjects[train]),
        volumes=[int(volumes.min()), int(volumes.max())],
        coding=arm.coding,
        covariate_spreads=means_and_sds,
        nuisance=arm.regressed_columns,
        blank_regions=arm.design.blank_regions,
        choice=arm.describe_choice(choice.candidate, choice.value),
        simulated=study.simulated,
        scans=sorted(scan_hashes),
        site_column=study.sites[0] if study.sites else None,
        sites=sorted(sites),
        constant=float(constant),
    )


def _baseline_arrays(arm: Arm, outcome: Arrays) -> Arrays:
    """Return the arrays that `SavedModel.baseline` describes."""
    train = arm.design.final.train
    coded = coded_targets(arm.design.targets[train, :1], arm.model.n_classes)[:, 0]
    arrays = {"means": coded.mean(axis=0), "variances": coded.var(axis=0)}
    if arm.regression:
        projection = Projection.fit(arm.regression.design(arm.table, train), train)
        arrays["slopes"] = projection.slopes(coded)
        arrays["weights"] = outcome["baseline_weights"][..., 0]
    return arrays


def _with_boundary_moved(model_states: list[Arrays], outcome: Arrays) -> list[Arrays]:
    """Return the states with the shift for equal priors in their intercepts.

    Only linear models have a shift, which tuning found on the inner folds.
    """
    shift = outcome["shift"][:, 0]
    if not shift.any():
        return model_states
    return [state | {"intercepts": state["intercepts"] - shift} for state in model_states]
