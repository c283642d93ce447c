"""`graphfmri features`: a variant's features, as far as each sample's own data give them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.commands.output import tell, write_results
from graphfmri.config.loading import Config
from graphfmri.data.sources.listing import Context
from graphfmri.data.study.samples.targets import target_name
from graphfmri.data.study.select import TargetUse
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import optional_column
from graphfmri.errors import InputError
from graphfmri.methods.features.features import Features, extract
from graphfmri.methods.steps.standardise import Fill
from graphfmri.methods.steps.step import FixedStep
from graphfmri.plan.checks import require_readable
from graphfmri.plan.diagnostics import graph_notes
from graphfmri.plan.inputs import Inputs
from graphfmri.report.text.feature_names import named_feature_frame
from graphfmri.report.writing import csv_files, provenance_of
from graphfmri.runtime.executor import Executor

_COPIES_OF_THE_MATRIX = 4  # at most, while it is transformed and saved


def export_config(config: Config, executor: Executor, folder: Path) -> None:
    """Write the features of a config's only variant, with tables of their rows and columns."""
    (variant,) = config.variants
    inputs = Inputs(executor, Context(executor.cache, config.settings.seed), config.cv)
    target_use: TargetUse = "required" if target_name(variant.dataset) else "optional"
    selection = inputs.fetch(variant.dataset, target_use, variant.parcellation)
    study = inputs.parcellate(selection, variant.parcellation, variant.features.nodes)
    require_readable(variant.features, study)
    features = inputs.features(variant, study, blank_regions=[])
    rows = _feature_matrix(features, executor)
    n_samples, n_features = rows.shape
    tell(*study.notes, *graph_notes(features, study, np.arange(n_samples), executor.cache))

    matrix_file = io.BytesIO()
    np.save(matrix_file, rows)
    files = csv_files(_export_frames(study, features, n_features))
    files["features.npy"] = matrix_file.getvalue()
    record = provenance_of("features", config, executor, inputs, variant=variant.name)
    write_results(folder, files, record, config)
    origin = " of SIMULATED data" if study.simulated else ""
    tell(
        f"Exported {n_samples} samples x {n_features} features{origin}. Covariates, sites and the "
        "acquisition are not removed from them."
    )


def _feature_matrix(features: Features, executor: Executor) -> Array:
    """Return (n_samples, n_features), or refuse where one sample's row would depend on another."""
    method = features.method
    steps = method.embeddings(features.builder)[0]
    if not all(isinstance(step, FixedStep | Fill) for step in steps):
        raise InputError(
            f"features '{method.method}' are learnt from several samples, so a matrix of them "
            "would leak into any later validation. Export `logarithm`, `direct`, or `decoupling` "
            "with a fixed `cutoff`, or use the estimators of the Python package inside your folds."
        )
    n_samples = len(features.samples)
    executor.workers_for(_COPIES_OF_THE_MATRIX * 8 * n_samples * features.row_size, "Exporting")
    (stored,) = extract([features], executor)
    rows = stored.take(np.arange(n_samples))
    n_incomplete = np.isnan(rows).any(axis=1).sum()
    if steps and n_incomplete:  # `Fill` learns nothing as long as no value is missing
        raise InputError(
            f"{n_incomplete} samples lack regions, which features '{method.method}' "
            "would fill in from the other samples. Leave those regions out with "
            "`dataset.drop_regions`."
        )
    for step in steps:
        _, rows = step.fit_transform(rows, {}, slice(None), None)
    return rows


def _export_frames(study: Study, features: Features, n_features: int) -> dict[str, pd.DataFrame]:
    """Return `samples` and `columns`, which name the exported matrix's rows and its columns."""
    if features.layout is None:
        names = [f"{features.method.method} {number + 1}" for number in range(n_features)]
        columns = pd.DataFrame({"name": names})
    else:
        columns = named_feature_frame(features.layout, features.layout.places(study.domain))
    return {"samples": _samples(study), "columns": columns}


def _samples(study: Study) -> pd.DataFrame:
    """Return a row for each sample: its measures of quality, and then the user's own columns.

    Of a column that both have, the quality table's is kept, unless it is the target.
    """
    quality = study.quality.query("left_out == ''").drop(columns="left_out").reset_index(drop=True)
    from_table = [
        name
        for name in study.table
        if not optional_column(quality, name) or name == study.target_name
    ]
    quality = quality.drop(columns=from_table, errors="ignore")
    return pd.concat([quality, study.table[from_table]], axis=1)
