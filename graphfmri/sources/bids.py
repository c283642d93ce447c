"""The output of fMRIPrep or XCP-D, as it lies on disk."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.errors import InputError
from graphfmri.io.columns import natural_key, text_table
from graphfmri.io.nifti import is_image
from graphfmri.options import ConfigPath
from graphfmri.sources.companions import FMRIPREP_BOLD, Companions, entities, is_parcellated, stem
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import Context, Listing, Scan
from graphfmri.sources.phenotypes import join_phenotypes

VERSIONS_OF_A_RUN = ("space", "res", "den", "atlas", "stat", "desc", "echo", "rec", "part")
"""Entities that tell apart copies of the same recording."""

_COLUMN_OF_ENTITY = {"sub": "subject", "ses": "session", "seg": "atlas"}
_JOINED_OVER = ("run", "dir")
_DUMMY_SCANS = (
    "Onsets are counted from the first volume that XCP-D kept. If it dropped dummy scans, "
    "subtract their duration from `events.lag`."
)


class BidsSource(Dataset):
    """The output of fMRIPrep or XCP-D."""

    source: Literal["bids"] = "bids"
    path: ConfigPath
    """The derivatives folder."""
    raw: ConfigPath | None = None
    """The raw dataset, for events and `participants.tsv`."""
    phenotypes: ConfigPath | None = None
    """A table to join in place of `participants.tsv`."""

    def list_scans(self, context: Context) -> Listing:
        root = self.path
        paths = find_runs(root, matrices=self.kind in ("matrix", "fisher_z"))
        if not paths:
            raise InputError(
                f"{root} holds no sub-*/func/*_desc-preproc_bold.nii.gz from fMRIPrep and no "
                "*_timeseries.tsv from XCP-D. Give the folder that holds their sub-* folders."
            )
        if self.raw and not self.raw.is_dir():
            raise InputError(f"{self.raw} is not a folder. Give the raw BIDS dataset as `raw`.")
        runs = table = entity_table(paths)
        people = self.phenotypes or participants_file(root, self.raw)
        notes: tuple[str, ...] = ()
        if people:
            table, notes = join_phenotypes(runs, "subject", people, self.subject)
        companions = Companions()
        images = is_image(paths[0])

        def scan(row: int) -> Scan:
            path = paths[row]
            inside = path.relative_to(root).parents
            raw = [top / folder for top in filter(None, [self.raw, root]) for folder in inside]
            found = companions.scan(
                path, self, events=companions.first(path, "events.tsv", folders=raw)
            )
            if images and found.confounds is None and self.denoise is None:
                raise InputError(
                    "fMRIPrep's confounds file is not beside it. Copy it there, or set "
                    "`dataset.denoise: none`."
                )
            inherited = [*_denoised_sidecars(path), *companions.all(path, "bold.json", raw)]
            return replace(found, sidecars=(*found.sidecars, *inherited), regions_in_columns=True)

        if images:
            notes += _space_notes(runs, self)
        elif self.events:
            notes += (_DUMMY_SCANS,)
        return Listing(
            table,
            list(map(str, paths)),
            str(root),
            f"{'fMRIPrep' if images else 'XCP-D'} output in {root.name}",
            scan,
            prepare=lambda rows: _require_one_version(runs, rows, root),
            subject="subject",
            files=(people,) if people else (),
            notes=notes,
        )


def find_runs(root: Path, matrices: bool = False) -> list[Path]:
    """XCP-D's parcellated files or else fMRIPrep's images, in natural order."""
    files = [*root.glob("sub-*/func/sub-*"), *root.glob("sub-*/ses-*/func/sub-*")]
    files.sort(key=lambda path: natural_key(path.as_posix()))
    parcellated = list(filter(is_parcellated, files))
    endings = ["_relmat.tsv", "_conmat.tsv"] if matrices else ["_timeseries.tsv", ".ptseries.nii"]
    for ending in endings:
        if found := [path for path in parcellated if path.name.endswith(ending)]:
            return _without_concatenations(found)
    return [path for path in files if is_image(path) and stem(path).endswith(FMRIPREP_BOLD)]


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


def _without_concatenations(paths: list[Path]) -> list[Path]:
    """XCP-D can also write all runs joined, under the same name less `run` and `dir`."""
    joined = {
        path.with_name("_".join(p for p in parts if p.partition("-")[0] not in _JOINED_OVER))
        for path in paths
        if entities(path).keys() & set(_JOINED_OVER) and (parts := path.name.split("_"))
    }
    return [path for path in paths if path not in joined]


def _denoised_sidecars(path: Path) -> list[Path]:
    """XCP-D records the TR with the denoised image, whose resolution the series does not name."""
    run = path.name.partition("_space-")[0]
    return sorted(path.parent.glob(f"{run}_space-*desc-denoised_bold*.json"))[:1]


def _space_notes(runs: pd.DataFrame, options: BidsSource) -> tuple[str, ...]:
    """Images in a person's own space overlap a standard atlas, so nothing else would object."""
    chosen = {name.lower(): values for name, values in options.where.items()}.get("space")
    spaces = [s for s in chosen or runs["space"].unique() if not s.upper().startswith("MNI")]
    return tuple(
        f"The images are in the space {space}, but the built-in atlases are in MNI space. Make "
        "sure that `parcellation.atlas` fits them."
        for space in spaces
    )


def _require_one_version(runs: pd.DataFrame, rows: Sequence[int], root: Path) -> None:
    chosen = runs.iloc[list(rows)]
    problems = []
    for entity in VERSIONS_OF_A_RUN:
        if entity in chosen and chosen[entity].nunique(dropna=False) > 1:
            values = sorted(chosen[entity].dropna().unique())
            problems.append(
                f"{root} holds the runs in several versions, by `{entity}` ({', '.join(values)}). "
                f"Choose one, as in `where: {{{entity}: {values[0]}}}`."
            )
    if problems:
        raise InputError(*problems)
