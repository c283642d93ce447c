"""Finding out which source a path holds, for `graphfmri init`.

A folder is tried as BIDS derivatives, as the home of a sample table, as one file of all samples,
and last as files to be found by a pattern.
"""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from graphfmri.commands.init.bids_discovery import discover_derivatives
from graphfmri.commands.init.file_names import Name, find_join
from graphfmri.commands.init.file_patterns import infer_pattern
from graphfmri.commands.init.folder_contents import (
    Tables,
    data_files,
    id_column,
    read_unknown_table,
    tables_among,
    tables_beside,
    without_right_halves,
)
from graphfmri.commands.init.guessed_options import Discovery, Question, subject_option
from graphfmri.data.formats.variables import ARRAY_SUFFIXES, Variables
from graphfmri.data.sources.bids_names import stem
from graphfmri.data.sources.listing import SUBJECT_COLUMNS
from graphfmri.data.table.columns import optional_column
from graphfmri.data.table.tables import TABLE_SUFFIXES
from graphfmri.errors import InputError, counted

_FEWEST_FILES_FOR_A_PATTERN = 4
"""Fewer are too few to be a study's scans, so the largest is taken to hold all samples."""
_MOST_UNMATCHED_TABLES = 3
_MOST_TABLES_TO_OFFER = 5
_NO_DATA = (
    "Found no data. Give a table whose `file` column names each sample's file. Time series "
    "need a file for each scan, with a row for each volume and a column for each region."
)


def discover(path: Path) -> Discovery:
    """Return the options of the dataset that a folder, a table or a file of signals belongs to."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a sample table or a folder of data.")
    if path.is_dir():
        return discover_derivatives(path) or _from_folder(path)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return _from_one_file(path, tables_among(sorted(path.parent.iterdir())))
    try:
        table = read_unknown_table(path)
    except InputError as error:
        return Discovery({"source": "table", "path": path}, remarks=[f"To be mended: {error}"])
    return _from_sample_table(path, table) or _from_folder(path.parent, users_table={path: table})


def _from_folder(folder: Path, users_table: Tables | None = None) -> Discovery:
    """Return the options for a folder that is not BIDS. A `users_table` rules out any other."""
    files = without_right_halves(data_files(folder))
    tables = users_table or tables_among(files)
    discovery = _from_first_sample_table(tables)
    if discovery:
        return discovery
    with_ids = [path for path, table in tables.items() if id_column(table)]
    with_ids.sort(key=lambda path: len(tables[path].columns))
    # If every file has ids, the narrowest describes the people and the others hold their regions.
    signals = [path for path in files if path not in with_ids] or with_ids[1:]
    if not signals:
        return Discovery({"source": "table", "path": Question(_NO_DATA)})
    if len(signals) < _FEWEST_FILES_FOR_A_PATTERN:
        largest = max(signals, key=lambda path: path.stat().st_size)
        return _from_one_file(largest, {path: tables[path] for path in with_ids if path != largest})
    return _from_many_files(folder, signals, users_table or (tables_beside(folder) | tables))


def _from_first_sample_table(tables: Tables) -> Discovery | None:
    """Return the options for the first of the tables that lists samples, naming any others."""
    discoveries = {}
    for path, table in tables.items():
        discovery = _from_sample_table(path, table)
        if discovery:
            discoveries[path] = discovery
    if not discoveries:
        return None
    first, *others = discoveries
    if others:
        names = ", ".join(other.name for other in others)
        discoveries[first].remarks.append(f"Other tables: {names}.")
    return discoveries[first]


def _from_sample_table(path: Path, table: pd.DataFrame) -> Discovery | None:
    """Return the options for a table with a column `file` or with maps beside it, or else None."""
    options = {"source": "table", "path": path, **subject_option(id_column(table))}
    if optional_column(table, "file"):
        return Discovery(options)
    maps = _maps_beside(path)
    if maps is None:
        return None
    return Discovery(options | {"maps": maps} | _variable_option(maps, stacked=True))


def _maps_beside(table: Path) -> Path | None:
    """Return the file that is named as the table's maps, or None.

    For `a.tsv` that is `a_maps.csv`, `maps.csv` or `a.npy`, but not `a.csv`, the same table again.
    """
    stems = (f"{table.stem}_maps", "maps", table.stem)
    for other in sorted(table.parent.iterdir()):
        if other == table or not other.is_file() or other.suffix in (".json", ".yaml"):
            continue
        if stem(other) in stems:
            is_same_table = stem(other) == table.stem and other.suffix.lower() in TABLE_SUFFIXES
            return None if is_same_table else other
    return None


def _from_one_file(path: Path, tables: Tables) -> Discovery:
    """Return the options for a file of all samples, with the first of the tables that has ids."""
    variable_option = _variable_option(path, stacked=True)
    for table_path, table in tables.items():
        column = id_column(table)
        if column:
            options = {"source": "table", "path": table_path, "maps": path}
            return Discovery(options | subject_option(column) | variable_option)
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        text = f"A table with the `subject` of each sample in {path.name}, and what to predict."
        return Discovery({"source": "table", "path": Question(text), "maps": path})
    # The file must hold the whole study, perhaps with an array for each group.
    question = variable_option.get("variable")
    if question:
        text = f"{question.text} To take several, make this line `variables: [A, B]`."
        variable_option["variable"] = Question(text, likeliest=question.likeliest)
    return Discovery({"source": "table", "path": path} | variable_option)


def _variable_option(path: Path, stacked: bool) -> dict[str, Question]:
    """Return a question for `variable` if several of the file's arrays could be the data.

    `stacked` says that the file is to hold many samples.
    """
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        return {}
    names = []
    with suppress(InputError):  # the survey reports it
        names = Variables.read(path).likeliest_names(stacked)
    if len(names) < 2:
        return {}
    return {"variable": Question(f"Which array to read: {', '.join(names)}.", likeliest=names[0])}


def _from_many_files(folder: Path, files: list[Path], tables: Tables) -> Discovery:
    """Return the options of a `files` source, with the table whose ids the files' names hold."""
    join = find_join([Name.of(path, folder) for path in files], tables)
    people_files = _tables_of_same_name(join.table, tables) if join else []
    files = [path for path in files if path not in people_files]
    pattern = infer_pattern(
        [Name.of(path, folder) for path in files],
        id_place=join.place if join else None,
        table=tables[join.table].to_dict("list") if join else {},
    )
    matched = [files[position] for position in pattern.matched]
    discovery = Discovery({"source": "files", "pattern": folder / pattern.text}, pattern.remarks)
    options = discovery.options
    if "{subject}" in pattern.text and join:
        options["phenotypes"] = _phenotypes(people_files, folder / pattern.text, matched)
        if join.column != optional_column(tables[join.table], *SUBJECT_COLUMNS):
            options["subject"] = join.column
    elif "{subject}" in pattern.text:
        discovery.remarks += _remarks_on_unconfirmed_ids(tables)
    if pattern.before_the_id:
        ids = options.get("subject", "subject")
        options["subject"] = _ask_if_same_people(pattern.before_the_id, ids)
    options |= _variable_option(matched[0], stacked=False)
    unread = sorted(set(files) - set(matched) - set(tables))
    if unread:
        discovery.remarks.append(
            f"Not read: {counted(len(unread), 'other file')}, such as {unread[0].name}."
        )
    return discovery


def _remarks_on_unconfirmed_ids(tables: Tables) -> list[str]:
    """Return the warnings for a {subject} that was guessed, since no table's ids match it."""
    unmatched = [path.name for path, table in tables.items() if id_column(table)]
    return [
        "Check that {subject} names the person: it keeps a person in one fold.",
        *(f"The ids in {name} match no file names." for name in unmatched[:_MOST_UNMATCHED_TABLES]),
    ]


def _tables_of_same_name(path: Path, tables: Tables) -> list[Path]:
    """Return the tables whose paths differ from this one in at most one folder, itself included.

    For `north/people.tsv` that includes `south/people.tsv`, but not `south/old/people.tsv`.
    """

    def is_counterpart(other: Path) -> bool:
        if other.name != path.name or len(other.parts) != len(path.parts):
            return False
        return len(_differing_levels(other, path)) <= 1

    return list(filter(is_counterpart, tables))


def _differing_levels(first: Path, second: Path) -> list[int]:
    """Return the positions at which two paths of equal depth have different parts."""
    return [level for level, part in enumerate(first.parts) if part != second.parts[level]]


def _phenotypes(people_files: list[Path], pattern: Path, scans: list[Path]) -> Path | Question:
    """Return the value of `phenotypes`: the one table, a pattern for several, or a question.

    `north/people.tsv` and `south/people.tsv` become `{site}/people.tsv` if the scans are
    `{site}/{subject}.npy`. If the scans lie elsewhere, nothing says which table is theirs.
    """
    first = people_files[0]
    if len(people_files) == 1:
        return first
    depth = _differing_levels(first, people_files[1])[0] + 1
    if first.parts[:depth] in {scan.parts[:depth] for scan in scans}:
        return Path(*pattern.parts[:depth], *first.parts[depth:])
    choices = ", ".join(map(str, people_files[:_MOST_TABLES_TO_OFFER]))
    return Question(f"Which table of people: {choices}.", likeliest=first)


def _ask_if_same_people(before_the_id: dict[str, list[str]], ids: str) -> Question:
    """Return the question for `subject` where one id occurs in several folders."""
    places = ", or in ".join(" and ".join(values[:2]) for values in before_the_id.values())
    return Question(
        f"Is the same id in {places} the same person? If yes, write `subject: [{ids}]`. If no, "
        "as when each site numbers its own people, write "
        f"`subject: [{', '.join([*before_the_id, ids])}]` and name any column of sites as `site`.",
        likeliest=ids,
    )
