"""`graphfmri features`: a variant's features, as far as each sample's own data give them."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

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
from graphfmri.methods.steps.step import FixedStep, Steps, widths
from graphfmri.plan.checks import require_readable
from graphfmri.plan.diagnostics import graph_notes
from graphfmri.plan.inputs import Inputs
from graphfmri.report.result_folder import Content
from graphfmri.report.text.feature_names import named_feature_frame
from graphfmri.report.writing import csv_files, provenance_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import StoredRows


def export_config(config: Config, executor: Executor, folder: Path) -> None:
    """Write the features of a config's only variant, with tables of their rows and columns."""
    (variant,) = config.variants
    inputs = Inputs(executor, Context(executor.cache, config.settings.seed), config.cv)
    target_use: TargetUse = "required" if target_name(variant.dataset) else "optional"
    selection = inputs.fetch(variant.dataset, target_use, variant.parcellation)
    study = inputs.parcellate(selection, variant.parcellation, variant.features.nodes)
    require_readable(variant.features, study)
    features = inputs.features(variant, study, blank_regions=[])
    steps = _fixed_steps(features)
    (stored,) = extract([features], executor)
    if steps:  # `Fill` learns nothing as long as no value is missing
        _require_complete(stored, features)
    n_samples = len(features.samples)
    n_features = int(widths(steps, n_samples, features.row_size)[-1])
    tell(*study.notes, *graph_notes(features, study, np.arange(n_samples), executor.cache))

    files: dict[str, Content] = {
        **csv_files(_export_frames(study, features, n_features)),
        "features.npy": _matrix_file(stored, steps, shape=(n_samples, n_features)),
    }
    record = provenance_of("features", config, executor, inputs, variant=variant.name)
    write_results(folder, files, record, config)
    origin = " of SIMULATED data" if study.simulated else ""
    tell(
        f"Exported {n_samples} samples x {n_features} features{origin}. Covariates, sites and the "
        "acquisition are not removed from them."
    )


def _fixed_steps(features: Features) -> Steps:
    """Return the method's own steps, or refuse where one sample's row would depend on another."""
    method = features.method
    steps = method.embeddings(features.builder)[0]
    if not all(isinstance(step, FixedStep | Fill) for step in steps):
        raise InputError(
            f"features '{method.method}' are learnt from several samples, so a matrix of them "
            "would leak into any later validation. Export `logarithm`, `direct`, or `decoupling` "
            "with a fixed `cutoff`, or use the estimators of the Python package inside your folds."
        )
    return steps


def _require_complete(stored: StoredRows, features: Features) -> None:
    n_incomplete = sum(np.isnan(rows).any(axis=1).sum() for rows in stored.chunks())
    if n_incomplete:
        raise InputError(
            f"{n_incomplete} samples lack regions, which features '{features.method.method}' "
            "would fill in from the other samples. Leave those regions out with "
            "`dataset.drop_regions`."
        )


def _matrix_file(stored: StoredRows, steps: Steps, shape: tuple[int, int]) -> Iterator[bytes]:
    """Yield the `.npy` file of the rows after the steps: its header, and then chunk after chunk."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    yield header.getvalue()
    for rows in stored.chunks():
        for step in steps:
            _, rows = step.fit_transform(rows, {}, slice(None), None)
        assert rows.shape[1] == shape[1], "a step's `width` must be that of its rows"
        yield rows.astype("<f8", copy=False).tobytes()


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
