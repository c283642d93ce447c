"""Finding out which source a path holds, for `graphfmri init`."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from graphfmri.commands.init.file_names import Name, find_join
from graphfmri.commands.init.file_patterns import infer_pattern
from graphfmri.commands.init.folder_contents import (
    Tables,
    data_files,
    id_column,
    tables_among,
    tables_beside,
    without_right_halves,
)
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.formats.variables import ARRAY_SUFFIXES, Variables
from graphfmri.data.sources.bids import (
    entity_table,
    find_runs,
    one_version,
    participants_file,
    versions,
)
from graphfmri.data.sources.companions import stem
from graphfmri.data.sources.listing import SUBJECT_COLUMNS
from graphfmri.data.table.columns import optional_column
from graphfmri.data.table.tables import TABLE_SUFFIXES, read_table
from graphfmri.errors import InputError, counted

_PREFERRED = (
    "MNI152NLin2009cAsym",
    "MNI152NLin6Asym",
    "fsLR",
    "91k",
    "correlation",
    "mean",
    "Mean",
)
_FEW_FILES = 3


@dataclass(frozen=True)
class Question:
    """What cannot be known. A survey of the files goes on with the `likeliest` answer."""

    text: str
    likeliest: object = None


@dataclass
class Discovery:
    keys: dict[str, Any]
    """Options of the dataset, each a value or a `Question`."""
    remarks: list[str] = field(default_factory=list)


def discover(path: Path) -> Discovery:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a sample table or a folder of data.")
    if path.is_dir():
        return _derivatives(path) or _folder(path)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return _one_file(path, tables_among(sorted(path.parent.iterdir())))
    try:
        table = read_table(path, ["file", *SUBJECT_COLUMNS, "id"])
    except InputError as error:
        return Discovery({"source": "table", "path": path}, [f"To be mended: {error}"])
    return _sample_table(path, table) or _folder(path.parent, {path: table})


def _folder(folder: Path, given: Tables | None = None) -> Discovery:
    files = without_right_halves(data_files(folder))
    tables = given or tables_among(files)
    found = {path: own for path, table in tables.items() if (own := _sample_table(path, table))}
    for path, own in found.items():
        others = ", ".join(other.name for other in found if other != path)
        return Discovery(
            own.keys, [*own.remarks, *([f"Other tables: {others}."] if others else [])]
        )
    of_people = {path: table for path, table in tables.items() if id_column(table)}
    narrowest = sorted(of_people, key=lambda path: len(tables[path].columns))
    signals = [path for path in files if path not in of_people] or narrowest[1:]
    if not signals:
        ask = (
            "Found no data. Give a table whose `file` column names each sample's file. Time series "
            "need a file for each scan, with a row for each volume and a column for each region."
        )
        return Discovery({"source": "table", "path": Question(ask)})
    if len(signals) <= _FEW_FILES:
        largest = max(signals, key=lambda path: path.stat().st_size)
        return _one_file(largest, {path: tables[path] for path in narrowest if path != largest})
    return _plain_folder(folder, signals, given or tables_beside(folder) | tables)


def _sample_table(path: Path, table: pd.DataFrame) -> Discovery | None:
    keys = {"source": "table", "path": path, **_subject_option(id_column(table))}
    if optional_column(table, "file"):
        return Discovery(keys)
    names = (f"{path.stem}_maps", "maps", path.stem)
    maps = [other for other in sorted(path.parent.iterdir()) if other != path and other.is_file()]
    maps = [
        other for other in maps if stem(other) in names and other.suffix not in (".json", ".yaml")
    ]
    if maps and (stem(maps[0]) != path.stem or maps[0].suffix.lower() not in TABLE_SUFFIXES):
        return Discovery(keys | {"maps": maps[0]} | _variable_option(maps[0], stacked=True))
    return None


def _one_file(path: Path, tables: Tables) -> Discovery:
    """A file with all samples, and their table if one lies beside it."""
    variable = _variable_option(path, stacked=True)
    for table_path, table in tables.items():
        if column := id_column(table):
            keys = {"source": "table", "path": table_path, "maps": path}
            return Discovery(keys | _subject_option(column) | variable)
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        ask = f"A table with the `subject` of each sample in {path.name}, and what to predict."
        return Discovery({"source": "table", "path": Question(ask), "maps": path})
    if which := variable.get("variable"):
        several = "To take several, make this line `variables: [A, B]`."
        variable["variable"] = Question(f"{which.text} {several}", which.likeliest)
    return Discovery({"source": "table", "path": path} | variable)


def _subject_option(column: str | None) -> dict[str, Any]:
    usual = column is None or optional_column(pd.DataFrame(columns=[column]), *SUBJECT_COLUMNS)
    return {} if usual else {"subject": column}


def _variable_option(path: Path, stacked: bool = False) -> dict[str, Question]:
    if path.suffix.lower() in ARRAY_SUFFIXES:
        with suppress(InputError):  # the survey reports it
            if len(names := Variables.read(path).candidates(stacked)) > 1:
                return {"variable": Question(f"Which array to read: {', '.join(names)}.", names[0])}
    return {}


def _plain_folder(folder: Path, files: list[Path], tables: Tables) -> Discovery:
    names = [Name.of(path, folder) for path in files]
    join = find_join(names, tables)
    sheets = _siblings(join.table, tables) if join else []
    files = [path for path in files if path not in sheets]
    names = [Name.of(path, folder) for path in files]
    columns = tables[join.table].to_dict("list") if join else {}
    pattern = infer_pattern(names, join.place if join else None, columns)
    family = [files[member] for member in pattern.members]
    found = Discovery({"source": "files", "pattern": folder / pattern.text}, pattern.remarks)
    if join and "{subject}" in pattern.text:
        found.keys["phenotypes"] = _one_for_each(sheets, folder / pattern.text, family)
        if join.column != optional_column(tables[join.table], *SUBJECT_COLUMNS):
            found.keys["subject"] = join.column
    elif "{subject}" in pattern.text:
        found.remarks.append(
            "Check that {subject} names the person: it keeps a person in one fold."
        )
        unmatched = [path.name for path, table in tables.items() if id_column(table)]
        found.remarks += [f"The ids in {name} match no file names." for name in unmatched[:3]]
    if pattern.above:
        found.keys["subject"] = _same_people(pattern.above, found.keys.get("subject", "subject"))
    found.keys |= _variable_option(family[0])
    if others := sorted(set(files) - set(family) - set(tables)):
        found.remarks.append(
            f"Not read: {counted(len(others), 'other file')}, such as {others[0].name}."
        )
    return found


def _siblings(sheet: Path, tables: Tables) -> list[Path]:
    """The tables of that name, in its own folder and in those beside it."""
    return [
        other
        for other in tables
        if len(other.parts) == len(sheet.parts)
        and other.name == sheet.name
        and sum(a != b for a, b in zip(other.parts, sheet.parts, strict=True)) <= 1
    ]


def _one_for_each(sheets: list[Path], pattern: Path, files: list[Path]) -> Path | Question:
    if len(sheets) == 1:
        return sheets[0]
    first = sheets[0].parts
    level = next(n for n, part in enumerate(first) if part != sheets[1].parts[n])
    if first[: level + 1] in {file.parts[: level + 1] for file in files}:
        return Path(*pattern.parts[: level + 1], *first[level + 1 :])
    return Question(f"Which table of people: {', '.join(map(str, sheets[:5]))}.", sheets[0])


def _same_people(above: dict[str, list[str]], ids: str) -> Question:
    places = ", or in ".join(" and ".join(values[:2]) for values in above.values())
    return Question(
        f"Is the same id in {places} the same person? If so, write [{ids}]. If each has its own "
        f"numbering, write [{', '.join([*above, ids])}]. If they are sites, also name that column "
        "under the key `site`.",
        ids,
    )


def _derivatives(path: Path) -> Discovery | None:
    roots = dict.fromkeys(
        person.parent for depth in range(4) for person in sorted(path.glob("*/" * depth + "sub-*/"))
    )
    found = {root: runs for root in roots if (runs := find_runs(root) or find_runs(root, True))}
    if not found:
        return None
    # Regional series are ready to use, and images are not.
    root = min(found, key=lambda root: is_image(found[root][0]) or is_surface(found[root][0]))
    runs, discovery = found[root], Discovery({"source": "bids", "path": root})
    if others := [other.name for other in found if other != root]:
        discovery.remarks.append(f"Other outputs here: {', '.join(others)}.")
    if is_image(runs[0]) and is_surface((surfaces := find_runs(root, on_surface=True))[0]):
        spaces = ", ".join(dict.fromkeys(entity_table(surfaces)["space"]))
        discovery.remarks.append(
            f"There are runs on the surface too ({spaces}). An atlas on the surface takes those."
        )
    if not find_runs(root):
        discovery.keys["kind"] = "matrix"
    if raw := _raw_dataset(root):
        discovery.keys["raw"] = raw
    table = entity_table(runs)
    if not participants_file(root, raw):
        near = sorted([*path.glob("*.*"), *path.glob("*/*.*")])
        tables = tables_beside(path) | tables_among(
            [p for p in near if not p.name.startswith("sub-")]
        )
        people = [Name((person,), ("",)) for person in table["subject"]]
        if join := find_join(people, tables):
            discovery.keys |= {"phenotypes": join.table, **_subject_option(join.column)}
    while version := next(versions(table), None):
        entity, values = version
        preferred = sorted(values, key=lambda value: _preference(value, table[entity]))
        chosen = one_version(table, entity, preferred)
        discovery.keys.setdefault("where", {})[entity] = chosen if len(chosen) > 1 else chosen[0]
        table = table[[value in chosen for value in table[entity]]]
        listed = ", ".join(value or "null" for value in values)
        discovery.remarks.append(f"The runs come in several versions by {entity}: {listed}.")
    return discovery


def _preference(value: str | None, column: pd.Series) -> tuple[object, ...]:
    """The usual one, or else the one that the most runs have."""
    if value is None:
        return 0, -column.isna().sum()
    is_template = value.startswith(("MNI152", "fsaverage"))
    return 0 if value in _PREFERRED else 1 if is_template else 2, -(column == value).sum()


def _raw_dataset(root: Path) -> Path | None:
    """The BIDS dataset around, inside or beside a derivatives folder, if it has the same people."""
    people = {path.name for path in root.glob("sub-*/")}
    beside = [root.parent / name for name in ("raw", "rawdata", "bids", "BIDS")]
    for folder in (root.parent.parent, root.parent, root / "sourcedata" / "raw", *beside):
        if folder != root and people & {path.name for path in folder.glob("sub-*/")}:
            return folder
    return None
