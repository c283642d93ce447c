"""The output of fMRIPrep, XCP-D, HALFpipe, giga_connectome or C-PAC, as it lies on disk."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.data.file_access import reading
from graphfmri.data.formats.nifti import open_image
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.bids_names import is_from_fmriprep
from graphfmri.data.sources.bids_runs import entity_table, find_runs
from graphfmri.data.sources.companions import (
    FMRIPREP,
    TOOLS,
    Companions,
)
from graphfmri.data.sources.dataset import Dataset, RowCells
from graphfmri.data.sources.hemisphere_pairs import with_hemispheres_paired
from graphfmri.data.sources.ids_in_names import may_name_a_person
from graphfmri.data.sources.listing import SESSION_COLUMNS, SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.sources.phenotypes import join_phenotypes
from graphfmri.data.sources.run_versions import require_one_version
from graphfmri.data.sources.sessions import join_sessions, session_files
from graphfmri.data.table.columns import column_key, optional_column
from graphfmri.data.table.tables import read_table
from graphfmri.errors import InputError
from graphfmri.options import Cite, ConfigPath, Phrase, phrase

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
        on_surface = context.on_surface or self._chooses_a_mesh
        paths = find_runs(root, matrices=self.holds_matrices, on_surface=on_surface)
        if not paths:
            raise InputError(_why_no_runs(root, wants_matrices=self.holds_matrices))
        if self.raw and not self.raw.is_dir():
            raise InputError(f"{self.raw} is not a folder. Give the raw BIDS dataset as `raw`.")
        runs = entity_table(paths)
        table, files, notes = self._with_people(runs)
        companions = Companions()
        tool = _described_tool(root) or companions.tool_of(paths[0])
        # Forks of fMRIPrep, such as NiBabies, name their files as it does, and leave denoising.
        needs_denoising = tool == FMRIPREP or (tool not in TOOLS and is_from_fmriprep(paths[0]))
        if not (tool in TOOLS or needs_denoising):
            notes += (_UNKNOWN_TOOL.format(folder=root.name),)
        listing = Listing(
            table=table,
            row_names=list(map(str, paths)),
            table_name=str(root),
            description=_description(root, tool, ids=runs["subject"]),
            scan=lambda row: self._scan(paths[row], companions, tool, needs_denoising),
            prepare=lambda rows: require_one_version(runs.iloc[list(rows)], root),
            subject="subject",
            not_sites=("cohort",) if "cohort" in runs else (),  # the entity names a template
            files=files,
            notes=notes,
            tool=tool,
        )
        return with_hemispheres_paired(listing, paths, self)

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        return phrase("our own data", "data of our own, in BIDS derivatives")

    def preprocessing_in_words(self, listing: Listing, cite: Cite) -> Phrase | None:
        if listing.tool is None:
            return None
        return phrase(listing.tool, f"the scans had been preprocessed with {listing.tool}")

    def folder_of(self, row: RowCells) -> Path:
        people_file = self._people_file()
        return people_file.parent if people_file else self.path

    def _people_file(self) -> Path | None:
        return self.phenotypes or participants_file(self.path, self.raw)

    def _with_people(
        self, runs: pd.DataFrame
    ) -> tuple[pd.DataFrame, tuple[Path, ...], tuple[str, ...]]:
        """Return the runs with their people's and sessions' columns, the files read, and notes."""
        table = runs
        files: list[Path] = []
        notes: tuple[str, ...] = ()
        people_file = self._people_file()
        if people_file:
            table, notes = join_phenotypes(runs, "subject", people_file, self)
            files.append(people_file)
        datasets = [folder for folder in (self.raw, self.path) if folder]
        sessions = session_files(runs["subject"].unique().tolist(), datasets)
        if sessions:
            settled = [*runs.columns, *self._columns_given_by_session(people_file)]
            table = join_sessions(table, sessions, settled=settled, phenotypes=self.phenotypes)
            files.extend(sessions)
        return table, tuple(files), notes

    def _columns_given_by_session(self, people_file: Path | None) -> list[str]:
        """Return the columns of the table of people if it has a row for each session itself."""
        if people_file is None:
            return []
        people = read_table(people_file, [self.id_column] if self.id_column else SUBJECT_COLUMNS)
        return list(people.columns) if optional_column(people, *SESSION_COLUMNS) else []

    def _scan(
        self, path: Path, companions: Companions, tool: str | None, needs_denoising: bool
    ) -> Scan:
        """Return the run at `path`, with its files in the derivatives and in the raw dataset."""
        derived_folders = [self.path / folder for folder in path.relative_to(self.path).parents]
        raw_folders = self._raw_folders(path)
        folders = [*raw_folders, *derived_folders]
        events = companions.first(path, "events.tsv", folders=folders)
        scan = companions.scan(path, self, events=events, tool=tool, folders=derived_folders)
        if self.denoise is None and not needs_denoising:
            scan = replace(scan, confounds=None)  # or it would be denoised a second time
        elif self.denoise is None and scan.confounds is None:
            raise InputError(
                f"{tool}'s confounds file is not beside it. Copy it there, or set "
                "`dataset.denoise: none`."
            )
        if scan.records and self.events and raw_folders:
            # A longer raw image shows that the tool dropped volumes, which shifts the events.
            raw_image = companions.first(path, "bold.nii.gz", "bold.nii", folders=raw_folders)
            records = replace(scan.records, raw_volumes=_count_volumes(raw_image))
            scan = replace(scan, records=records)
        inherited = [*_sidecar_of_image(path), *companions.all(path, "bold.json", folders)]
        return replace(scan, sidecars=(*scan.sidecars, *inherited), regions_in_columns=True)

    def _raw_folders(self, path: Path) -> list[Path]:
        """Return the raw dataset's folders that can hold files for this run, the nearest first."""
        if self.raw is None:
            return []
        relative = path.relative_to(self.path)
        raw_person = self.raw / relative.parts[0]
        # C-PAC invents `ses-1` where the raw data have no sessions.
        if not any(raw_person.glob("ses-*")):
            relative = Path(*(part for part in relative.parts if not part.startswith("ses-")))
        return [self.raw / folder for folder in relative.parents]

    @property
    def _chooses_a_mesh(self) -> bool:
        """Whether `where` asks for surfaces: `space: fsLR` or `den: 91k`, but not `space: T1w`."""
        wanted = {column_key(name): values for name, values in self.wanted_values.items()}
        spaces = [str(space).lower() for space in wanted.get("space", ())]
        names_a_density = any(wanted.get("den", ()))
        return names_a_density or any(space.startswith(("fs", "onavg")) for space in spaces)


def participants_file(root: Path, raw: Path | None) -> Path | None:
    """Return the raw dataset's `participants.tsv`, or else that of the derivatives, or None."""
    candidates = (folder / "participants.tsv" for folder in (raw, root) if folder)
    return next(filter(Path.is_file, candidates), None)


def _description(root: Path, tool: str | None, ids: Iterable[str]) -> str:
    """Return how the report names the data: by their tool, and by their folder if it has no id."""
    output = f"{tool} output" if tool else "Derivatives"
    return output if may_name_a_person(root.name, ids) else f"{output} in {root.name}"


def _described_tool(root: Path) -> str | None:
    """Return the tool that `dataset_description.json` names, in our spelling if we know it."""
    path = root / "dataset_description.json"
    if not path.is_file():
        return None
    with reading(path, "JSON"):
        description = json.loads(path.read_bytes())
        # `PipelineDescription` is the older field. Later entries are tools that ran before.
        makers = description.get("GeneratedBy") or [description.get("PipelineDescription") or {}]
        name = makers[0].get("Name")
    if not name:
        return None
    known_tools = {_tool_key(tool): tool for tool in TOOLS}
    return known_tools.get(_tool_key(str(name)), str(name))


def _tool_key(name: str) -> str:
    """Return one spelling for `XCP-D`, `xcp_d` and `xcp_abcd`, which was its first name."""
    return re.sub("[^a-z]", "", name.casefold()).replace("xcpabcd", "xcpd")


def _why_no_runs(root: Path, wants_matrices: bool) -> str:
    """Return the message for a folder that holds no runs of the wanted `dataset.kind`."""
    other_runs = find_runs(root, matrices=not wants_matrices)
    if other_runs:
        remedy = "Remove `dataset.kind`" if wants_matrices else "Set `dataset.kind: matrix`"
        return f"{root} holds only files like {other_runs[0].name}. {remedy} to read them."
    return (
        f"{root} holds no sub-*/func/*_desc-preproc_bold.nii.gz, surface runs or parcellated "
        f"*_timeseries.tsv. Give the folder that holds the sub-* folders of {', '.join(TOOLS)}."
    )


def _count_volumes(image: Path | None) -> int | None:
    """Return how many volumes a raw image has, or None: shared datasets often hold only a stub."""
    try:
        return open_image(image).n_volumes if image else None
    except InputError:
        return None


def _sidecar_of_image(path: Path) -> list[Path]:
    """Return the sidecar of an image of the same run, in a list that is empty if there is none.

    XCP-D's series and fMRIPrep's surfaces may have their TR and start time only there.
    """
    run = re.split("_space-|_hemi-", path.name)[0]
    desc = "preproc" if is_surface(path) and is_from_fmriprep(path) else "denoised"
    return sorted(path.parent.glob(f"{run}_space-*desc-{desc}_bold*.json"))[:1]
