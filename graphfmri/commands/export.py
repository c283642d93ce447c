"""`graphfmri features`: a variant's features, as far as each sample's own data give them."""

import numpy as np

from graphfmri.arrays import Array
from graphfmri.config.loading import Config
from graphfmri.data.study.samples.targets import target_name
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError
from graphfmri.methods.features.features import Features, extract
from graphfmri.methods.steps.standardise import Fill
from graphfmri.methods.steps.step import FixedStep
from graphfmri.plan.checks import require_readable
from graphfmri.plan.inputs import Inputs
from graphfmri.runtime.executor import Executor


def exported(config: Config, inputs: Inputs, executor: Executor) -> tuple[Study, Features, Array]:
    (variant,) = config.variants
    method = variant.features
    selection = inputs.fetch(
        variant.dataset,
        "required" if target_name(variant.dataset) else "optional",
        variant.parcellation,
    )
    study = inputs.parcellate(selection, variant.parcellation, method.nodes)
    require_readable(method, study)
    features = inputs.features(variant, study, [])
    steps = method.embeddings(features.builder)[0]
    if not all(isinstance(step, FixedStep | Fill) for step in steps):
        raise InputError(
            f"features '{method.method}' are learnt from several samples, so a matrix of them "
            "would leak into any later validation. Export `logarithm`, `direct`, or `decoupling` "
            "with a fixed `cutoff`, or use the estimators of the Python package inside your folds."
        )
    executor.workers_for(4 * 8 * len(study.samples) * features.row_size, "Exporting")
    rows = extract([features], executor)[0].take(np.arange(len(study.samples)))
    if steps and (gaps := np.isnan(rows)).any():
        raise InputError(
            f"{gaps.any(axis=1).sum()} samples lack regions, which features '{method.method}' "
            "would fill in from the other samples. Leave those regions out with "
            "`dataset.drop_regions`."
        )
    for step in steps:
        rows = step.fit_transform(rows, {}, slice(None), None)[1]
    return study, features, rows
