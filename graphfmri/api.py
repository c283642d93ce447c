"""What the commands do, callable from Python."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphfmri.commands.check import describe_plan
from graphfmri.commands.explain.explain_frames import explain_frames, export_frames
from graphfmri.commands.explain.explain_text import ExplainText
from graphfmri.commands.explain.explanation import (
    USUAL_PERMUTATIONS,
    Explanation,
    lesions_of,
    tests_of,
)
from graphfmri.commands.export import exported
from graphfmri.commands.saved.fitting import fit_plan
from graphfmri.commands.saved.model_file import FILE_NAME, load_model, to_bytes
from graphfmri.commands.saved.new_data import dataset_for
from graphfmri.commands.saved.predicting import predict_study
from graphfmri.commands.saved.prediction_tables import prediction_tables
from graphfmri.commands.saved.scoring import baselines_of, outcome_of, score_prediction
from graphfmri.config.loading import Config, ConfigSource, load_config
from graphfmri.data.sources.listing import Context
from graphfmri.pipeline import make_plan, validate_plan
from graphfmri.plan.diagnostics import graph_notes
from graphfmri.plan.inputs import Inputs
from graphfmri.plan.plan import Plan
from graphfmri.report.frames import decision_columns, part_frames, result_frames, score_frame
from graphfmri.report.result_folder import (
    publish,
    publish_file,
    require_no_inputs,
    require_writable,
)
from graphfmri.report.results import Explained, Results, provenance
from graphfmri.report.tables import table_formats
from graphfmri.report.tables.score_tables import make_tables
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.methods_text import citations
from graphfmri.report.writing import csv_files, digest, record_of, result_files
from graphfmri.runtime.executor import Executor, open_executor

PathLike = str | os.PathLike[str]
_TABLES = (
    "scores",
    "controls",
    "comparisons",
    "predictions",
    "folds",
    "quality",
    "classes",
    "sites",
)
_RESULT_FILES = ("config.yaml", "table.md", "table.tex", *(f"{name}.csv" for name in _TABLES))


def run(
    config: ConfigSource,
    *,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    write: bool = True,
) -> Results:
    """Run every variant of a config, which is a path or a mapping, and write the result folder.

    `set` holds `KEY=VALUE` texts, and the other arguments are the command's options too. With
    `write=False` no folder is written. Raises `InputError` for a wrong config or input.

    Examples
    --------
    >>> config = {"dataset": "simulated_blocks", "features": "direct", "model": "ridge"}
    >>> run(config, write=False).scores["metric"].tolist()
    ['accuracy', 'balanced_accuracy', 'auc']
    """
    loaded = load_config(config, set)
    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        return _run(loaded, executor, _folder(out, loaded.settings.name) if write else None)


def sweep(
    config: ConfigSource,
    *,
    over: Sequence[str] = (),
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    write: bool = True,
) -> Results:
    """`run` with more axes, given as `KEY=A,B` texts, a ranking and the variant `selected`."""
    loaded = load_config(config, set, sweep=True, over=over)
    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        return _run(
            loaded, executor, _folder(out, loaded.settings.name, "-sweep") if write else None
        )


def check(config: ConfigSource, *, set: Sequence[str] = (), jobs: int | None = None) -> str:
    """Read every input and describe the plan, without fitting anything."""
    loaded = load_config(config, set)
    with open_executor(jobs, progress=True) as executor:
        return describe_plan(_plan(loaded, executor), executor)


def explain(
    config: ConfigSource,
    *,
    variant: str | None = None,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    write: bool = True,
) -> Explained:
    """Test one variant's edges or regions and networks, and score it by network."""
    whole = load_config(config, set)
    loaded = whole.only(variant)
    folder = _folder(out, loaded.settings.name, "-explain") if write else None
    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        plan = _plan(loaded, executor)
        _tell(*plan.notes)
        tests = tests_of(plan, whole.settings.permutations or USUAL_PERMUTATIONS, executor)
        analysis = validate_plan(plan, executor)
        found = Explanation(analysis, tests, lesions_of(analysis, executor))
    text = ExplainText(found, explain_frames(found))
    tables = text.tables()
    if folder:
        files = result_files(text.frames | {"quality": found.arm.study.quality}, tables, loaded)
        if loaded.settings.report:
            from graphfmri.commands.explain.explain_html import explain_files

            files |= explain_files(text, tables)
        _publish(
            folder,
            files,
            record_of(
                "explain", loaded, executor, plan.inputs, variant=found.arm.name, notes=plan.notes
            ),
            loaded,
        )
    return Explained(**text.frames, table=table_formats.as_text(tables), folder=folder)


def export_features(
    config: ConfigSource,
    *,
    variant: str | None = None,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> Path:
    """Write one variant's matrix, with tables of its rows and columns. Returns the folder."""
    loaded = load_config(config, set).only(
        variant, ("dataset", "parcellation", "graph", "features")
    )
    folder = _folder(out, loaded.settings.name, "-features")
    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        inputs = Inputs(executor, Context(executor.cache, loaded.settings.seed), loaded.cv)
        study, features, rows = exported(loaded, inputs, executor)
        _tell(*study.notes, *graph_notes(features, study, np.arange(len(rows)), executor.cache))
    matrix = io.BytesIO()
    np.save(matrix, rows)
    files = csv_files(export_frames(study, features, rows.shape[1])) | {
        "features.npy": matrix.getvalue()
    }
    _publish(
        folder,
        files,
        record_of("features", loaded, executor, inputs, variant=loaded.variants[0].name),
        loaded,
    )
    _tell(
        f"Exported {len(rows)} samples x {rows.shape[1]} "
        f"features{' of SIMULATED data' * study.simulated}. Covariates, sites and the acquisition "
        "are not removed from them."
    )
    return folder


def fit(
    config: ConfigSource,
    *,
    variant: str | None = None,
    with_training_data: bool = False,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
) -> Path:
    """Fit one variant on all rows outside the hold-out, and return the saved model's path."""
    loaded = load_config(config, set).only(variant)
    path = _folder(out, loaded.settings.name) / FILE_NAME
    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        plan = make_plan(loaded, executor)
        _tell(*plan.notes)
        saved = fit_plan(plan, executor, with_training_data)
    _tell_moved(publish_file(path, to_bytes(saved)))
    _tell(f"Fitted {saved.training.variant} on {len(plan.variants[0].design.final.train)} samples.")
    return path


def predict(
    model: PathLike,
    data: ConfigSource,
    *,
    out: PathLike | None = None,
    set: Sequence[str] = (),
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    write: bool = True,
) -> pd.DataFrame:
    """Apply a saved model to a scan, a sample table, or to the dataset of a config.

    Where those have the target, `attrs` holds the `table` of scores as text.
    """
    saved = load_model(Path(model))
    training = saved.training
    folder = _folder(out, training.name, "-predict") if write else None
    dataset, seed = dataset_for(saved, data, set)
    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        prediction = predict_study(saved, dataset, executor, seed)
        scoring, study = score_prediction(saved, prediction, executor), prediction.study
    _tell(*study.notes, *scoring.notes)
    predictions = pd.DataFrame(
        {
            "variant": training.variant,
            "sample": study.positions,
            "subject": study.subjects,
            "y_true": study.table[study.target_name].to_numpy() if study.target_name else None,
            **decision_columns([outcome_of(saved, prediction)], training.classes),
        }
    )
    if (baselines := baselines_of(saved, prediction)) is not None:
        predictions["baseline"] = baselines
    frames, tables = {"predictions": predictions, "quality": study.quality}, None
    if scoring.entry:
        frames |= {
            "scores": score_frame([scoring.entry], {}),
            "controls": score_frame(scoring.controls, {}),
        }
        frames |= part_frames([scoring.entry], {}, training.classes)
        tables = prediction_tables(training, study, scoring.entry, scoring)
        predictions.attrs["table"] = table_formats.as_text(tables)
    if folder:
        identity = digest(to_bytes(saved) + dataset.model_dump_json().encode())
        record = provenance("predict", executor, config_hash=identity, inputs=study.input_hashes)
        _tell_moved(publish(folder, result_files(frames, tables), record, study.input_hashes))
        _tell(f"Wrote {folder / 'predictions.csv'}")
    return predictions


def _plan(config: Config, executor: Executor) -> Plan:
    plan = make_plan(config, executor)
    _tell(*Labels(plan).unused())
    return plan


def _run(config: Config, executor: Executor, folder: Path | None) -> Results:
    plan = _plan(config, executor)
    if folder:
        require_no_inputs(folder, _RESULT_FILES, [config.document.name, *plan.inputs.hashes])
    _tell(*plan.notes)
    analysis = validate_plan(plan, executor)
    tables, frames = make_tables(analysis), result_frames(analysis)
    files = result_files(frames, tables, config) if folder else {}
    if folder and config.settings.report:
        from graphfmri.report.html import report_files  # Matplotlib is slow to import

        files |= report_files(analysis, tables, frames["quality"], executor)
    facts = {"axes": config.axes, "classes": plan.classes, "notes": plan.notes}
    record = record_of("run", config, executor, plan.inputs, **facts, citations=citations(analysis))
    if folder:
        _publish(folder, files, record, config)
    return Results(**frames, table=table_formats.as_text(tables), provenance=record, folder=folder)


def _publish(folder: Path, files: dict[str, bytes], record: dict[str, Any], config: Config) -> None:
    _tell_moved(publish(folder, files, record, [config.document.name, *record["inputs"]]))


def _folder(out: PathLike | None, name: str, suffix: str = "") -> Path:
    folder = Path(out) if out else Path("results") / (table_formats.file_name(name) + suffix)
    require_writable(folder)
    return folder


def _tell(*notes: str) -> None:
    for note in notes:
        print(table_formats.one_line(note), file=sys.stderr)


def _tell_moved(aside: Path | None) -> None:
    if aside:
        _tell(f"What was there before is now in {aside}")
