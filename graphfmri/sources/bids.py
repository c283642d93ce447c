"""The output of fMRIPrep, XCP-D, HALFpipe, giga_connectome or C-PAC, as it lies on disk."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.errors import InputError
from graphfmri.io.columns import column_key, natural_key, text_table
from graphfmri.io.files import reading
from graphfmri.io.nifti import is_image
from graphfmri.io.surfaces import is_surface
from graphfmri.options import ConfigPath
from graphfmri.sources.companions import (
    PROCESSING,
    XCPD_BOLD,
    Companions,
    entities,
    is_from_fmriprep,
    is_from_giga_connectome,
    is_parcellated,
    stem,
)
from graphfmri.sources.dataset import Columns, Dataset
from graphfmri.sources.hemispheres import paired
from graphfmri.sources.listing import Context, Listing, Scan
from graphfmri.sources.phenotypes import join_phenotypes

_RECORDING = ("subject", "session", "task", "acq", "ce", "dir", "run", "scan")
"""The entities that tell one recording from another. Any other can make copies of one."""
_COLUMN_OF_ENTITY = {"sub": "subject", "ses": "session", "seg": "atlas"}
_SERIES = ("_timeseries.tsv", "_timeseries.1D", "_desc-timeseries_bold.tsv", ".ptseries.nii")
_MATRICES = (
    *("_relmat.tsv", "_conmat.tsv", "_matrix.tsv", "_correlations.tsv"),
    *("_desc-connectivity_bold.tsv", ".pconn.nii"),
)
_TOOLS = ("fMRIPrep", "XCP-D", "HALFpipe", "giga_connectome", "C-PAC")
_DUMMY_SCANS = (
    "Onsets are counted from the first volume that {} kept. If it dropped dummy scans, "
    "subtract their duration from `events.lag`."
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
        runs = table = entity_table(paths)
        people = self.phenotypes or participants_file(root, self.raw)
        notes: tuple[str, ...] = ()
        if people:
            table, notes = join_phenotypes(runs, "subject", people, self)
        companions = Companions()
        tool = made_by(root, paths[0])

        def scan(row: int) -> Scan:
            path = paths[row]
            inside = path.relative_to(root).parents
            raw = [top / folder for top in filter(None, [self.raw, root]) for folder in inside]
            found = companions.scan(
                path, self, events=companions.first(path, "events.tsv", folders=raw)
            )
            if tool == "fMRIPrep" and found.confounds is None and self.denoise is None:
                raise InputError(
                    "fMRIPrep's confounds file is not beside it. Copy it there, or set "
                    "`dataset.denoise: none`."
                )
            if tool != "fMRIPrep" and self.denoise is None:  # it is done already
                found = replace(found, confounds=None)
            inherited = [*_volume_sidecars(path), *companions.all(path, "bold.json", raw)]
            return replace(found, sidecars=(*found.sidecars, *inherited), regions_in_columns=True)

        if self.events and tool != "fMRIPrep":
            notes += (_DUMMY_SCANS.format(tool),)
        listing = Listing(
            table,
            list(map(str, paths)),
            str(root),
            f"{tool} output in {root.name}",
            scan,
            prepare=lambda rows: _require_one_version(runs, rows, root),
            subject="subject",
            files=(people,) if people else (),
            notes=notes,
        )
        return paired(listing, paths, self)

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


def made_by(root: Path, run: Path) -> str:
    """The tool that the folder's description names, or else the one that names files so."""
    description = root / "dataset_description.json"
    if description.is_file():
        with reading(description, "JSON"):
            generated = json.loads(description.read_bytes()).get("GeneratedBy") or [{}]
            name = str(generated[0].get("Name")).casefold().replace("_", "-")
        for tool in _TOOLS:
            if name == tool.casefold().replace("_", "-"):
                return tool
    return _named_by(run)


def _named_by(run: Path) -> str:
    own = entities(run)
    if "feature" in own:
        return "HALFpipe"
    if "reg" in own or run.suffix == ".1D" or run.name.endswith("_correlations.tsv"):
        return "C-PAC"
    if is_from_giga_connectome(run):
        return "giga_connectome"
    return "fMRIPrep" if is_from_fmriprep(run) else "XCP-D"


def versions(runs: pd.DataFrame) -> Iterator[tuple[str, list[str | None]]]:
    """Each entity in which the runs were processed differently or have copies, with its values."""
    recording = [name for name in _RECORDING if name in runs]
    for entity in (name for name in runs if name not in (*recording, "hemi")):
        values = list(dict.fromkeys(runs[entity]))
        copies = runs[[*recording, entity]].drop_duplicates().duplicated(recording).any()
        if len(values) > 1 and (entity in PROCESSING or copies):
            yield entity, sorted(values, key=lambda value: natural_key(value or ""))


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
        f"*_timeseries.tsv. Give the folder that holds the sub-* folders of {', '.join(_TOOLS)}."
    )


def _without_concatenations(paths: list[Path]) -> list[Path]:
    """XCP-D can also write all runs joined, under the same name less `run`, or `dir` too."""
    joined = {
        path.with_name("_".join(p for p in path.name.split("_") if p.partition("-")[0] not in over))
        for path in paths
        for last, over in (("run", ["run"]), ("dir", ["run", "dir"]))
        if last in entities(path)
    }
    return [path for path in paths if path not in joined or _named_by(path) != "XCP-D"]


def _volume_sidecars(path: Path) -> list[Path]:
    """The TR and start of XCP-D's series, and of fMRIPrep's surfaces, can be with an image."""
    run = re.split("_space-|_hemi-", path.name)[0]
    kind = "preproc" if is_surface(path) and is_from_fmriprep(path) else "denoised"
    return sorted(path.parent.glob(f"{run}_space-*desc-{kind}_bold*.json"))[:1]


def _require_one_version(runs: pd.DataFrame, rows: Sequence[int], root: Path) -> None:
    problems = []
    for entity, values in versions(runs.iloc[list(rows)]):
        names = [value or "null" for value in values]
        problems.append(
            f"{root} holds the runs in several versions, by `{entity}` ({', '.join(names)}). "
            f"Choose one, as in `where: {{{entity}: {names[0]}}}`."
        )
    if problems:
        raise InputError(*problems)
