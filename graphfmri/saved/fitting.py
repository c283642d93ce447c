"""`graphfmri fit`: one variant, tuned and fitted on all rows outside the hold-out."""

from dataclasses import replace

from graphfmri.config.loading import Config
from graphfmri.errors import InputError
from graphfmri.features.extraction import FeatureSet, StoredRows, extract
from graphfmri.runtime.executor import Executor
from graphfmri.saved.model_file import SavedModel, Training
from graphfmri.validation.arm import Arm
from graphfmri.validation.fitted import fit_predictor, fit_preparation
from graphfmri.validation.fold import FoldData, run_fold
from graphfmri.validation.permutations import is_constant_within

SAMPLE_OPTIONS = {"denoise", "events", "length", "window", "combine", "min_volumes"}
"""The dataset options that change what a sample is."""


def only_variant(config: Config, name: str | None) -> Config:
    chosen = [variant for variant in config.variants if name in (None, variant.name)]
    if len(chosen) != 1:
        problem = f"has no variant '{name}'" if name else f"has {len(chosen)} variants"
        names = "".join(f"\n  {variant.name}" for variant in config.variants[:40])
        raise InputError(f"{config.document.name} {problem}. Choose one with --variant:{names}")
    settings = config.settings.model_copy(update={"permutations": 0})
    return replace(config, variants=chosen, baseline=None, settings=settings)


def fit_arm(arm: Arm, name: str, executor: Executor) -> SavedModel:
    executor.workers_for(arm.explicit_bytes, "Fitting")
    (features,) = extract([arm.source], executor)
    task = arm, name, features, arm.source.stored_rows(executor.cache)
    return executor.map(_fit, [task], "Fitting")[0]


def _fit(task: tuple[Arm, str, FeatureSet, StoredRows]) -> SavedModel:
    arm, name, features, rows = task
    study, fold = arm.study, arm.design.final
    data, model = FoldData(features, arm.covariates, fold), replace(arm.model, seed=fold.seed)
    y = arm.design.targets[fold.train, 0]
    outcome = run_fold(data, model, y[:, None])
    candidate, value = int(outcome["candidate"][0]), float(outcome["value"][0])
    covariates = replace(arm.covariates, values=arm.covariates.values[fold.train])
    embedding = data.candidates[candidate][0]

    dataset = arm.variant.dataset.model_dump(mode="json", include=SAMPLE_OPTIONS)
    dataset["length"] = study.common_volumes or dataset["length"]
    volumes = study.volumes[fold.train]
    training = Training(
        name=name,
        variant=arm.name,
        kind=study.kind,
        target=study.target_name,
        classes=study.classes,
        region_names=study.region_names,
        named_regions=study.named_regions,
        dataset=dataset,
        denoising=sorted(study.denoising),
        matched_within=study.matched_within,
        varies_within=not is_constant_within(y, study.subjects[fold.train]),
        volumes=[int(volumes.min()), int(volumes.max())],
        coding=arm.coding,
        choice=arm.describe_choice(candidate, value),
        simulated=study.simulated,
        scans=sorted(study.samples[row].key[:12] for row in fold.train),
    )
    return SavedModel(
        training,
        study.atlas,
        arm.recipe,
        fit_preparation(arm.recipe, embedding, rows.take(fold.train), covariates),
        model,
        fit_predictor(data, model, y, candidate, value),
    )
