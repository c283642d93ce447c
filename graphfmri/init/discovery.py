"""Finding out which source a path holds, for `graphfmri init`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from graphfmri.errors import InputError
from graphfmri.init.patterns import infer_pattern
from graphfmri.io.arrays import ARRAY_READERS, TEXT_SUFFIXES
from graphfmri.io.columns import id_key, optional_column
from graphfmri.io.nifti import is_image
from graphfmri.io.tables import read_table
from graphfmri.sources.bids import VERSIONS_OF_A_RUN, entity_table, find_runs
from graphfmri.sources.companions import stem
from graphfmri.sources.listing import SUBJECT_COLUMNS

DatasetKeys = dict[str, Any]

_TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx")
_DATA_SUFFIXES = (*TEXT_SUFFIXES, *ARRAY_READERS, ".nii", ".nii.gz")
_ID_COLUMNS = (*SUBJECT_COLUMNS, "subject_id", "subjectid", "sub_id", "participant", "sub", "id")
_ATLAS_NAME = re.compile(r"(^|[_-])(labels?|atlas|parcellation|dseg)$", re.IGNORECASE)
_NOT_A_SAMPLE = re.compile(
    r"(^|[_-])(events|confounds.*|motion|outliers|mask|t1w|t2w|boldref|readme|checksums)$|^rp_",
    re.IGNORECASE,
)
_PREFERRED_SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym")
_LARGEST_TABLE_BYTES = 5_000_000
_MAX_TABLES = 200


def discover(path: Path) -> tuple[DatasetKeys, list[str]]:
    """The options that locate the data at `path`, and remarks on the guesses behind them."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a sample table or a folder of data.")
    if path.is_file():
        table = read_table(path, ["file", *_ID_COLUMNS])
        section = _sample_table(path, table)
        return (section, []) if section else _plain_folder(path.parent, {path: table})
    for root in (path, *sorted(path.glob("*/")), *sorted(path.glob("derivatives/*/"))):
        if runs := find_runs(root):
            return _derivatives(root, runs)
    tables = _tables_in(path)
    for table_path, table in tables.items():
        if section := _sample_table(table_path, table):
            return section, []
    return _plain_folder(path, tables)


def label_image(folder: Path) -> Path | None:
    images = (path for path in sorted(folder.iterdir()) if is_image(path))
    return next((path for path in images if _ATLAS_NAME.search(stem(path))), None)


def _tables_in(folder: Path) -> dict[Path, pd.DataFrame]:
    """The tables of samples or people at the top of a folder."""
    paths = [path for path in _visible(folder, "*") if path.suffix.lower() in _TABLE_SUFFIXES]
    # Signals are named after numbered people, tables seldom are.
    paths.sort(key=lambda path: sum(map(str.isdigit, path.name)))
    tables = {}
    for path in paths[:_MAX_TABLES]:
        if path.stat().st_size < _LARGEST_TABLE_BYTES and not _NOT_A_SAMPLE.search(stem(path)):
            with suppress(InputError):
                table = read_table(path, ["file", *_ID_COLUMNS])
                if optional_column(table, "file", *_ID_COLUMNS):
                    tables[path] = table
    return tables


def _sample_table(path: Path, table: pd.DataFrame) -> DatasetKeys | None:
    section: DatasetKeys = {"source": "table", "path": path, **_subject_option(table)}
    if optional_column(table, "file"):
        return section
    names = (f"{path.stem}_maps", "maps")
    maps = [other for other in _visible(path.parent, "*") if stem(other) in names]
    return section | {"maps": maps[0]} if maps else None


def _subject_option(table: pd.DataFrame) -> DatasetKeys:
    column = optional_column(table, *_ID_COLUMNS)
    return {} if optional_column(table, *SUBJECT_COLUMNS) or not column else {"subject": column}


def _plain_folder(folder: Path, tables: dict[Path, pd.DataFrame]) -> tuple[DatasetKeys, list[str]]:
    atlas = label_image(folder)
    files = [
        path
        for path in _visible(folder, "**/*")
        if path.name.lower().endswith(_DATA_SUFFIXES)
        and path not in tables
        and path != atlas
        and not _NOT_A_SAMPLE.search(stem(path))
    ]
    if len(files) < 2:
        raise InputError(
            f"Found no data in {folder}. Give a table with a `file` column, the output of fMRIPrep "
            "or XCP-D, or a folder with one file for each scan or map."
        )
    ids = {
        path: set(map(id_key, table[column].dropna()))
        for path, table in tables.items()
        if (column := optional_column(table, *_ID_COLUMNS))
    }
    pattern, family = infer_pattern(folder, files, set().union(*ids.values()))
    section: DatasetKeys = {"source": "files", "pattern": pattern}
    remarks = []
    if "{subject}" in str(pattern):
        remarks.append("Check that {subject} names the person: it keeps a person in one fold.")
        words = {id_key(word) for path in family for word in re.split(r"[/_ .]", str(path))}
        words |= {id_key(word) for path in family for word in stem(path).split("-")}
        if ids and words & ids[best := max(ids, key=lambda path: len(words & ids[path]))]:
            section |= {"phenotypes": best, **_subject_option(tables[best])}
    if others := sorted(set(files) - set(family)):
        remarks.append(f"{len(others)} files, such as {others[0].name}, are named in another way.")
    return section, remarks


def _derivatives(root: Path, runs: list[Path]) -> tuple[DatasetKeys, list[str]]:
    section: DatasetKeys = {"source": "bids", "path": root}
    if raw := _raw_dataset(root):
        section["raw"] = raw
    table, remarks = entity_table(runs), []
    for entity in VERSIONS_OF_A_RUN:
        if entity in table and table[entity].nunique(dropna=False) > 1:
            values = sorted(table[entity].dropna().unique(), key=_preference)
            section.setdefault("where", {})[entity] = values[0]
            table = table[table[entity] == values[0]]
            remarks.append(f"The runs come in several versions by {entity}: {', '.join(values)}.")
    return section, remarks


def _preference(value: str) -> tuple[bool, bool, str]:
    return value not in _PREFERRED_SPACES, not value.startswith("MNI"), value


def _raw_dataset(root: Path) -> Path | None:
    """The BIDS dataset around, inside or beside a derivatives folder, if it has the same people."""
    people = {path.name for path in root.glob("sub-*/")}
    beside = [root.parent / name for name in ("raw", "rawdata", "bids", "BIDS")]
    for folder in (root.parent.parent, root.parent, root / "sourcedata" / "raw", *beside):
        if folder != root and people & {path.name for path in folder.glob("sub-*/")}:
            return folder
    return None


def _visible(folder: Path, pattern: str) -> list[Path]:
    """The files, less hidden ones and the results of earlier runs."""
    results = {path.parent for path in folder.glob(f"{pattern}/provenance.json")}
    return [
        path
        for path in sorted(folder.glob(pattern))
        if path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and results.isdisjoint(path.parents)
    ]
