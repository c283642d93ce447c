"""The output of fMRIPrep, XCP-D, HALFpipe, giga_connectome or C-PAC, as it lies on disk."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.data.file_access import reading
from graphfmri.data.formats.nifti import is_image, open_image
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.companions import (
    CPAC,
    FMRIPREP,
    GIGA_CONNECTOME,
    HALFPIPE,
    PROCESSING,
    RECORDING,
    TOOLS,
    XCPD_BOLD,
    Companions,
    entities,
    is_from_fmriprep,
    is_parcellated,
    stem,
)
from graphfmri.data.sources.dataset import Columns, Dataset
from graphfmri.data.sources.hemisphere_pairs import paired
from graphfmri.data.sources.listing import SESSION_COLUMNS, SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.sources.phenotypes import join_phenotypes
from graphfmri.data.sources.sessions import join_sessions, session_files
from graphfmri.data.table.columns import column_key, natural_key, optional_column, text_table
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError
from graphfmri.options import ConfigPath

_COLUMN_OF_ENTITY = {"sub": "subject", "ses": "session", "seg": "atlas"}
_RECORDING = tuple(_COLUMN_OF_ENTITY.get(entity, entity) for entity in RECORDING)
_FROM_THE_SCANNER = ("rec", "part")
"""Raw entities, which some people's files have and others' lack. Only copies of a run conflict."""
_SERIES = ("_timeseries.tsv", "_timeseries.1D", "_desc-timeseries_bold.tsv", ".ptseries.nii")
_MATRICES = (
    *("_relmat.tsv", "_conmat.tsv", "_matrix.tsv", "_correlations.tsv"),
    *("_desc-connectivity_bold.tsv", ".pconn.nii"),
)
_UNKNOWN_TOOL = (
    "graphfmri does not know the tool that wrote {folder}. Its files are taken as they are, so "
    "check that they have been denoised and censored."
)


class BidsSource(Dataset):
    """The output of fMRIPrep, XCP-D, HALFpipe, giga_connectome or C-PAC."""

    source: Literal["bids"] = "bids"
    path: ConfigPath
    """The derivatives folder."""
    raw: ConfigPath | None = None
    """The raw dataset, for events and `participants.tsv`."""
    phenotypes: ConfigPath | None = None
    """A table to join in place of `participants.tsv`."""

    def list_scans(self, context: Context) -> Listing:
        root = self.path
        paths = find_runs(root, self.holds_matrices, context.on_surface or self._names_a_mesh)
        if not paths:
            raise InputError(_nothing_found(root, self.holds_matrices))
        if self.raw and not self.raw.is_dir():
            raise InputError(f"{self.raw} is not a folder. Give the raw BIDS dataset as `raw`.")
        runs = entity_table(paths)
        table, files, notes = self._with_people(runs)
        companions = Companions()
        tool = described_tool(root) or companions.tool_of(paths[0])
        # Forks of fMRIPrep, such as NiBabies, name their files as it does, and leave denoising.
        needs_denoising = tool == FMRIPREP or (tool not in TOOLS and is_from_fmriprep(paths[0]))
        if not (tool in TOOLS or needs_denoising):
            notes += (_UNKNOWN_TOOL.format(folder=root.name),)
        listing = Listing(
            table,
            list(map(str, paths)),
            str(root),
            f"{tool} output in {root.name}" if tool else f"Derivatives in {root.name}",
            lambda row: self._scan(paths[row], companions, tool, needs_denoising),
            prepare=lambda rows: _require_one_version(runs, rows, root),
            subject="subject",
            not_sites=("cohort",) if "cohort" in runs else (),  # the entity names a template
            files=files,
            notes=notes,
        )
        return paired(listing, paths, self)

    def _with_people(
        self, runs: pd.DataFrame
    ) -> tuple[pd.DataFrame, tuple[Path, ...], tuple[str, ...]]:
        """The runs with their people's and sessions' columns; the files that gave those; notes."""
        table = runs
        notes: tuple[str, ...] = ()
        people = self.phenotypes or participants_file(self.path, self.raw)
        if people:
            table, notes = join_phenotypes(runs, "subject", people, self)
        datasets = [folder for folder in (self.raw, self.path) if folder]
        sessions = session_files(runs["subject"].unique().tolist(), datasets)
        if sessions:
            settled = list(runs.columns)
            id_columns = [self.id_column] if self.id_column else SUBJECT_COLUMNS
            header = read_table(people, id_columns) if people else pd.DataFrame()
            if optional_column(header, *SESSION_COLUMNS):  # it has a row for each session itself
                settled += list(header.columns)
            table = join_sessions(table, sessions, settled, self.phenotypes)
        return table, (*filter(None, [people]), *sessions), notes

    def _scan(
        self, path: Path, companions: Companions, tool: str | None, needs_denoising: bool
    ) -> Scan:
        """The run at `path`, with its files in the derivatives and in the raw dataset."""
        own_folders = [self.path / folder for folder in path.relative_to(self.path).parents]
        raw_folders = self._raw_folders(path)
        folders = [*raw_folders, *own_folders]
        events = companions.first(path, "events.tsv", folders=folders)
        scan = companions.scan(path, self, events=events, tool=tool, folders=own_folders)
        if self.denoise is None and not needs_denoising:
            scan = replace(scan, confounds=None)
        elif self.denoise is None and scan.confounds is None:
            raise InputError(
                f"{tool}'s confounds file is not beside it. Copy it there, or set "
                "`dataset.denoise: none`."
            )
        if scan.records and self.events and raw_folders:
            image = companions.first(path, "bold.nii.gz", "bold.nii", folders=raw_folders)
            scan = replace(scan, records=replace(scan.records, raw_volumes=_volumes_of(image)))
        inherited = [*_volume_sidecars(path), *companions.all(path, "bold.json", folders)]
        return replace(scan, sidecars=(*scan.sidecars, *inherited), regions_in_columns=True)

    def _raw_folders(self, path: Path) -> list[Path]:
        """The folders of the raw dataset that can hold files for this run, the nearest first."""
        if self.raw is None:
            return []
        relative = path.relative_to(self.path)
        # C-PAC invents `ses-1` where the raw data have no sessions.
        if not any((self.raw / relative.parts[0]).glob("ses-*")):
            relative = Path(*(part for part in relative.parts if not part.startswith("ses-")))
        return [self.raw / folder for folder in relative.parents]

    def folder_of(self, columns: Columns) -> Path:
        return (self.phenotypes or participants_file(self.path, self.raw) or self.path / "_").parent

    @property
    def _names_a_mesh(self) -> bool:
        wanted = {column_key(name): values for name, values in self.wanted_values.items()}
        spaces = [str(space).lower() for space in wanted.get("space", ())]
        return any(wanted.get("den", ())) or any(s.startswith(("fs", "onavg")) for s in spaces)


def find_runs(root: Path, matrices: bool = False, on_surface: bool = False) -> list[Path]:
    """Parcellated files or else images, in natural order: volumes or surfaces, but not both."""
    folders = ("func", "ses-*/func", "func/task-*", "ses-*/func/task-*")
    files = [path for folder in folders for path in root.glob(f"sub-*/{folder}/sub-*")]
    files.sort(key=lambda path: natural_key(path.as_posix()))
    parcellated = list(filter(is_parcellated, files))
    for ending in _MATRICES if matrices else _SERIES:
        if found := [path for path in parcellated if path.name.endswith(ending)]:
            return _without_concatenations(found)
    if matrices:
        return []
    volumes, surfaces = (
        _preprocessed(list(filter(kind, files))) for kind in (is_image, is_surface)
    )
    return (surfaces or volumes) if on_surface else (volumes or surfaces)


def _preprocessed(images: list[Path]) -> list[Path]:
    denoised = [path for path in images if stem(path).endswith(XCPD_BOLD)]
    return list(filter(is_from_fmriprep, images)) or _without_concatenations(denoised)


def described_tool(root: Path) -> str | None:
    """The tool that `dataset_description.json` names, in our spelling if it is a known one."""
    path = root / "dataset_description.json"
    if not path.is_file():
        return None
    with reading(path, "JSON"):
        description = json.loads(path.read_bytes())
        makers = description.get("GeneratedBy") or [description.get("PipelineDescription") or {}]
        name = makers[0].get("Name")
    if not name:
        return None

    def letters(text: str) -> str:
        return re.sub("[^a-z]", "", text.casefold()).replace("xcpabcd", "xcpd")  # its first name

    return next((tool for tool in TOOLS if letters(tool) == letters(str(name))), str(name))


def versions(runs: pd.DataFrame) -> Iterator[tuple[str, list[str | None]]]:
    """Each entity in which the runs were processed differently or have copies, with its values."""
    recording = [name for name in _RECORDING if name in runs]
    for entity in (name for name in runs if name not in (*recording, "hemi")):
        values = list(dict.fromkeys(runs[entity]))
        copies = runs[[*recording, entity]].drop_duplicates().duplicated(recording).any()
        must_agree = entity in PROCESSING and entity not in _FROM_THE_SCANNER
        if len(values) > 1 and (must_agree or copies):
            yield entity, sorted(values, key=_preference)


def _preference(value: str | None) -> tuple[bool, list[object]]:
    """Return a key that sorts Pearson's correlation, the usual measure, before other versions."""
    return "pearson" not in (value or "").casefold(), natural_key(value or "")


def one_version(runs: pd.DataFrame, entity: str, values: list[str | None]) -> list[str | None]:
    """The values of the entity to keep, from `values` in the order of preference.

    That is the first alone, unless the entity is the scanner's. Then each further value counts
    that brings other recordings: `[mag, None]` if only some people have `part-mag` and `-phase`.
    """
    if entity not in _FROM_THE_SCANNER:
        return values[:1]
    recordings = runs[[name for name in _RECORDING if name in runs]].to_numpy().tolist()
    of_value = defaultdict(set)
    for value, recording in zip(runs[entity], recordings, strict=True):
        of_value[value].add(tuple(recording))
    chosen: list[str | None] = []
    for value in sorted(values, key=lambda value: value not in ("mag", None)):
        if all(of_value[value].isdisjoint(of_value[other]) for other in chosen):
            chosen.append(value)
    return chosen


def entity_table(paths: list[Path]) -> pd.DataFrame:
    records = []
    for path in paths:
        record = {_COLUMN_OF_ENTITY.get(key, key): value for key, value in entities(path).items()}
        record["subject"] = f"sub-{record['subject']}"
        record.setdefault("space", "native")
        records.append(record)
    return text_table(records)


def participants_file(root: Path, raw: Path | None) -> Path | None:
    candidates = (folder / "participants.tsv" for folder in (raw, root) if folder)
    return next((path for path in candidates if path.is_file()), None)


def _nothing_found(root: Path, matrices: bool) -> str:
    if others := find_runs(root, not matrices):
        remedy = "Remove `dataset.kind`" if matrices else "Set `dataset.kind: matrix`"
        return f"{root} holds only files like {others[0].name}. {remedy} to read them."
    return (
        f"{root} holds no sub-*/func/*_desc-preproc_bold.nii.gz, surface runs or parcellated "
        f"*_timeseries.tsv. Give the folder that holds the sub-* folders of {', '.join(TOOLS)}."
    )


def _without_concatenations(paths: list[Path]) -> list[Path]:
    """XCP-D can also write all runs joined, under the same name less `run`, or `dir` too."""
    joined = {
        path.with_name("_".join(p for p in path.name.split("_") if p.partition("-")[0] not in over))
        for path in paths
        for last, over in (("run", ["run"]), ("dir", ["run", "dir"]))
        if last in entities(path)
    }
    companions = Companions()
    never_join = (HALFPIPE, GIGA_CONNECTOME, CPAC)
    return [path for path in paths if path not in joined or companions.tool_of(path) in never_join]


def _volumes_of(image: Path | None) -> int | None:
    """How many volumes a raw image has. Shared datasets often hold only a stub in its place."""
    try:
        return open_image(image).n_volumes if image else None
    except InputError:
        return None


def _volume_sidecars(path: Path) -> list[Path]:
    """The TR and start of XCP-D's series, and of fMRIPrep's surfaces, can be with an image."""
    run = re.split("_space-|_hemi-", path.name)[0]
    kind = "preproc" if is_surface(path) and is_from_fmriprep(path) else "denoised"
    return sorted(path.parent.glob(f"{run}_space-*desc-{kind}_bold*.json"))[:1]


def _require_one_version(runs: pd.DataFrame, rows: Sequence[int], root: Path) -> None:
    problems = []
    wanted = runs.iloc[list(rows)]
    for entity, values in versions(wanted):
        names = ", ".join(value or "null" for value in values)
        chosen = [value or "null" for value in one_version(wanted, entity, values)]
        example = chosen[0] if len(chosen) == 1 else f"[{', '.join(chosen)}]"
        problems.append(
            f"{root} holds the runs in several versions, by `{entity}` ({names}). "
            f"Choose one, as in `where: {{{entity}: {example}}}`."
        )
    if problems:
        raise InputError(*problems)
