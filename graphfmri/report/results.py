"""A result folder's contents in Python."""

import json
import os
import platform
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from graphfmri import __version__
from graphfmri.errors import InputError
from graphfmri.report.result_folder import FORMAT, PROVENANCE
from graphfmri.report.tables.csv_format import from_csv_cell
from graphfmri.runtime.executor import Executor

_LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "nilearn",
    "nibabel",
    "pywavelets",
    "pygsp",
    "numba",
)
"""Those whose versions `provenance.json` records."""
_TEXT_COLUMNS = ("variant", "subject", "file", "left_out", "chosen", "class", "site")
"""They are read as text, or else the subject `007` would come back as the number 7."""


@dataclass(frozen=True, eq=False)
class Results:
    """Each frame has the columns of the CSV file of its name."""

    scores: pd.DataFrame
    predictions: pd.DataFrame
    folds: pd.DataFrame
    comparisons: pd.DataFrame
    controls: pd.DataFrame
    quality: pd.DataFrame
    table: str
    """All tables and notes as plain text, or as Markdown when read from a folder."""
    provenance: dict[str, Any]
    folder: Path | None
    shuffles: pd.DataFrame | None = None
    classes: pd.DataFrame | None = None
    sites: pd.DataFrame | None = None
    added_value: pd.DataFrame | None = None
    brief: str | None = None
    """What the command prints: the finding, one table and its notes. None if read from a folder."""


@dataclass(frozen=True, eq=False)
class Explained:
    """What `explain` found. Each frame has the columns of the CSV file of its name."""

    effects: pd.DataFrame
    components: pd.DataFrame
    networks: pd.DataFrame
    global_effects: pd.DataFrame
    table: str
    """All tables and notes as plain text."""
    brief: str
    """What the command prints: the finding, one table and its notes."""
    folder: Path | None


def provenance(command: str, executor: Executor, **facts: Any) -> dict[str, Any]:
    """Return what `provenance.json` says of every command, followed by this one's facts."""
    versions = {"graphfmri": __version__, "python": platform.python_version()}
    return {
        "command": command,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions | {name: version(name) for name in _LIBRARIES},
        "seconds": {stage: round(seconds, 3) for stage, seconds in executor.seconds.items()},
        "tasks_run": dict(executor.tasks_run),
        **facts,
    }


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Read a folder that `run` or `sweep` wrote."""
    folder = Path(folder)
    try:
        record = json.loads((folder / PROVENANCE).read_bytes())
        if record["format"] > FORMAT:
            raise InputError(f"{folder} has result format {record['format']}. Upgrade graphfmri.")
        text_columns = [*_TEXT_COLUMNS, *record["axes"]]
        if record["classes"]:
            text_columns += ["y_true", "y_pred"]
        frames = {
            Path(name).stem: _read_csv(folder / name, text_columns)
            for name in record["files"]
            if name.endswith(".csv") and Path(name).stem in Results.__dataclass_fields__
        }
        table = (folder / "table.md").read_text(encoding="utf-8")
    except (OSError, KeyError, json.JSONDecodeError) as error:
        raise InputError(f"{folder} is not a whole result folder of a run ({error}).") from error
    if record["format"] == 1:
        _add_splits(frames)
    return Results(**frames, table=table, provenance=record, folder=folder)


def _add_splits(frames: dict[str, pd.DataFrame]) -> None:
    """Bring format 1 up to date. Its comparisons and shuffles were all of cross-validation."""
    for name in frames.keys() & {"comparisons", "shuffles"}:
        frames[name].insert(1, "split", "cv")


def _read_csv(path: Path, text_columns: list[str]) -> pd.DataFrame:
    """Return a file that `as_csv` wrote. Only an empty cell is missing: `NA` may be a label."""
    frame = pd.read_csv(
        path,
        converters=dict.fromkeys(text_columns, from_csv_cell),
        keep_default_na=False,
        na_values=[""],
    )
    for name in frame.columns.intersection(text_columns):
        frame[name] = ["" if pd.isna(value) else value for value in frame[name]]
    return frame
