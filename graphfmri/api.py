"""What the commands do, callable from Python."""

import hashlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from graphfmri.config.document import to_yaml
from graphfmri.config.loading import Config, ConfigSource, load_config
from graphfmri.pipeline import make_plan, validate_plan
from graphfmri.report import formats
from graphfmri.report.folder import publish, publish_file, require_no_inputs, require_writable
from graphfmri.report.frames import decision_columns, result_frames
from graphfmri.report.methods_text import citations
from graphfmri.report.overview import describe_plan
from graphfmri.report.results import Results, provenance
from graphfmri.report.tables import make_tables
from graphfmri.runtime.executor import Executor, open_executor
from graphfmri.saved.fitting import fit_plan
from graphfmri.saved.model_file import FILE_NAME, load_model, to_bytes
from graphfmri.saved.predicting import dataset_for, predict_study

PathLike = str | os.PathLike[str]
_TABLES = ("scores", "controls", "comparisons", "predictions", "folds", "quality")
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
        return describe_plan(make_plan(loaded, executor), executor)


def fit(
    config: ConfigSource,
    *,
    variant: str | None = None,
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
        saved = fit_plan(plan, executor)
    _tell_moved(publish_file(path, to_bytes(saved)))
    _tell(f"Fitted {saved.training.variant} on {len(plan.design.final.train)} samples.")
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
    """Apply a saved model to a scan, a sample table, or to the dataset of a config."""
    saved = load_model(Path(model))
    training = saved.training
    folder = _folder(out, training.name, "-predict") if write else None
    dataset, seed = dataset_for(saved, data, set)
    with open_executor(jobs, cache, scheduler, progress=True) as executor:
        study, decisions = predict_study(saved, dataset, executor, seed)
    _tell(*study.notes)
    predictions = pd.DataFrame(
        {
            "variant": training.variant,
            "sample": study.positions,
            "subject": study.subjects,
            "y_true": study.table[study.target_name].to_numpy() if study.target_name else None,
            **decision_columns(decisions, training.classes),
        }
    )
    if folder:
        files = _csv_files({"predictions": predictions, "quality": study.quality})
        identity = _digest(to_bytes(saved) + dataset.model_dump_json().encode())
        record = provenance("predict", executor, config_hash=identity, inputs=study.input_hashes)
        _tell_moved(publish(folder, files, record, study.input_hashes))
        _tell(f"Wrote {folder / 'predictions.csv'}")
    return predictions


def _run(config: Config, executor: Executor, folder: Path | None) -> Results:
    plan = make_plan(config, executor)
    if folder:
        require_no_inputs(folder, _RESULT_FILES, [config.document.name, *plan.inputs.hashes])
    _tell(*plan.notes)
    analysis = validate_plan(plan, executor)
    tables, frames = make_tables(analysis), result_frames(analysis)
    files, resolved = {}, to_yaml(config.resolved).encode()
    if folder:
        files = _csv_files(frames)
        files["table.md"] = formats.as_markdown(tables).encode()
        files["table.tex"] = formats.as_latex(tables).encode()
        files["config.yaml"] = resolved
        if config.settings.report:
            from graphfmri.report.html import report_files  # Matplotlib is slow to import

            files |= report_files(analysis, tables, frames["quality"], executor)
    record = provenance(
        "run",
        executor,
        config_hash=_digest(resolved),
        inputs=plan.inputs.hashes,
        axes=config.axes,
        classes=plan.classes,
        notes=plan.notes,
        citations=citations(analysis),
    )
    if folder:
        _tell_moved(publish(folder, files, record, [config.document.name, *record["inputs"]]))
    return Results(**frames, table=formats.as_text(tables), provenance=record, folder=folder)


def _folder(out: PathLike | None, name: str, suffix: str = "") -> Path:
    folder = Path(out) if out else Path("results") / (formats.file_name(name) + suffix)
    require_writable(folder)
    return folder


def _csv_files(frames: dict[str, pd.DataFrame]) -> dict[str, bytes]:
    return {f"{name}.csv": formats.as_csv(frame).encode() for name, frame in frames.items()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _tell(*notes: str) -> None:
    for note in notes:
        print(formats.one_line(note), file=sys.stderr)


def _tell_moved(aside: Path | None) -> None:
    if aside:
        _tell(f"What was there before is now in {aside}")
