"""The runs that a folder of BIDS derivatives holds, and the table of their entities."""

from pathlib import Path

import pandas as pd

from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.bids_names import (
    XCPD_BOLD,
    entities,
    is_from_fmriprep,
    is_parcellated,
    stem,
)
from graphfmri.data.sources.companions import CPAC, GIGA_CONNECTOME, HALFPIPE, Companions
from graphfmri.data.table.columns import natural_key, text_table

_COLUMN_OF_ENTITY = {"sub": "subject", "ses": "session", "seg": "atlas"}
_FOLDERS_OF_RUNS = ("func", "ses-*/func", "func/task-*", "ses-*/func/task-*")
"""Within a person's folder. HALFpipe adds a folder for each task."""
# In each list of endings, the first that any file has is taken.
_SERIES_ENDINGS = (
    "_timeseries.tsv",
    "_timeseries.1D",
    "_desc-timeseries_bold.tsv",
    ".ptseries.nii",
)
_MATRIX_ENDINGS = (
    *("_relmat.tsv", "_conmat.tsv", "_matrix.tsv", "_correlations.tsv"),
    *("_desc-connectivity_bold.tsv", ".pconn.nii"),
)
_TOOLS_THAT_NEVER_JOIN = (HALFPIPE, GIGA_CONNECTOME, CPAC)


def find_runs(root: Path, *, matrices: bool = False, on_surface: bool = False) -> list[Path]:
    """Return the file of each run, in natural order. A run may come in several versions.

    With `matrices` they are connectivity matrices. Otherwise they are regional series, or failing
    those, images: volumes or surfaces, never both. `on_surface` chooses where there are both.
    """
    files = [path for folder in _FOLDERS_OF_RUNS for path in root.glob(f"sub-*/{folder}/sub-*")]
    files.sort(key=lambda path: natural_key(path.as_posix()))
    parcellated = list(filter(is_parcellated, files))
    endings = _MATRIX_ENDINGS if matrices else _SERIES_ENDINGS
    for ending in endings:
        runs = [path for path in parcellated if path.name.endswith(ending)]
        if runs:
            return _without_concatenations(runs)
    if matrices:
        return []
    volumes = _runs_among(list(filter(is_image, files)))
    surfaces = _runs_among(list(filter(is_surface, files)))
    if on_surface:
        return surfaces or volumes
    return volumes or surfaces


def entity_table(paths: list[Path]) -> pd.DataFrame:
    """Return a table with a row for each file, and a column for each entity of their names."""
    records = []
    for path in paths:
        record = {column_of_entity(key): value for key, value in entities(path).items()}
        record["subject"] = f"sub-{record['subject']}"
        record.setdefault("space", "native")
        records.append(record)
    return text_table(records)


def column_of_entity(entity: str) -> str:
    """Return an entity's name in the `entity_table`: `session` for `ses`, but `run` for `run`."""
    return _COLUMN_OF_ENTITY.get(entity, entity)


def _runs_among(images: list[Path]) -> list[Path]:
    """Return fMRIPrep's preprocessed runs, or else XCP-D's denoised ones, and no masks or maps."""
    preprocessed = list(filter(is_from_fmriprep, images))
    if preprocessed:
        return preprocessed
    return _without_concatenations([path for path in images if stem(path).endswith(XCPD_BOLD)])


def _without_concatenations(paths: list[Path]) -> list[Path]:
    """Return the files less those in which XCP-D joined several runs, which would count twice.

    Such a file has its runs' name less `run`, or less `dir` too. So `sub-1_task-a_bold.nii` is
    left out beside `sub-1_task-a_run-1_bold.nii`, and kept beside `sub-1_task-b_run-1_bold.nii`.
    """
    concatenations = set()
    for path in paths:
        keys = entities(path)
        if "run" in keys:
            concatenations.add(_without_entities(path, "run"))
        if "dir" in keys:
            concatenations.add(_without_entities(path, "run", "dir"))
    companions = Companions()
    return [
        path
        for path in paths
        if path not in concatenations or companions.tool_of(path) in _TOOLS_THAT_NEVER_JOIN
    ]


def _without_entities(path: Path, *keys: str) -> Path:
    parts = [part for part in path.name.split("_") if part.partition("-")[0] not in keys]
    return path.with_name("_".join(parts))
