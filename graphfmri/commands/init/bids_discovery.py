"""Finding BIDS derivatives in a folder, with their raw dataset and their table of people."""

from pathlib import Path
from typing import Any

import pandas as pd

from graphfmri.commands.init.file_names import Name, find_join
from graphfmri.commands.init.folder_contents import tables_among, tables_beside
from graphfmri.commands.init.guessed_options import Discovery, subject_option
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.bids import participants_file
from graphfmri.data.sources.bids_runs import entity_table, find_runs
from graphfmri.data.sources.run_versions import as_written, one_version, versions

_DEEPEST_ROOT = 3
"""As in `study/derivatives/fmriprep`, below the folder that the user gives."""
_USUAL_VERSIONS = (
    *("MNI152NLin2009cAsym", "MNI152NLin6Asym", "fsLR", "91k"),
    *("correlation", "mean", "Mean"),
)
_RAW_FOLDERS = ("raw", "rawdata", "bids", "BIDS")


def discover_derivatives(folder: Path) -> Discovery | None:
    """Return the options of a `bids` source in or below the folder, or None if it has no runs."""
    runs_by_root = _runs_by_root(folder)
    if not runs_by_root:
        return None
    # Regional series are ready to use, and images are not.
    root = min(runs_by_root, key=lambda root: _is_image_or_surface(runs_by_root[root][0]))
    runs = runs_by_root[root]
    discovery = Discovery({"source": "bids", "path": root})
    other_roots = [other.name for other in runs_by_root if other != root]
    if other_roots:
        discovery.remarks.append(f"Other outputs here: {', '.join(other_roots)}.")
    if is_image(runs[0]):
        discovery.remarks += _remarks_on_surfaces(root)
    if not find_runs(root):
        discovery.options["kind"] = "matrix"
    raw = _raw_dataset(root)
    if raw:
        discovery.options["raw"] = raw
    table = entity_table(runs)
    if not participants_file(root, raw):
        discovery.options |= _phenotypes_options(folder, people=table["subject"])
    _choose_versions(discovery, table)
    return discovery


def _runs_by_root(folder: Path) -> dict[Path, list[Path]]:
    """Return each folder of `sub-*` folders that has runs, with those, the least deep first."""
    roots = dict.fromkeys(
        person.parent
        for depth in range(_DEEPEST_ROOT + 1)
        for person in sorted(folder.glob("*/" * depth + "sub-*/"))
    )
    runs_by_root = {root: find_runs(root) or find_runs(root, matrices=True) for root in roots}
    return {root: runs for root, runs in runs_by_root.items() if runs}


def _is_image_or_surface(path: Path) -> bool:
    return is_image(path) or is_surface(path)


def _remarks_on_surfaces(root: Path) -> list[str]:
    """Return a remark if a folder of volumes has the runs on the surface too."""
    runs = find_runs(root, on_surface=True)
    if not is_surface(runs[0]):
        return []
    spaces = ", ".join(dict.fromkeys(entity_table(runs)["space"]))
    return [f"There are runs on the surface too ({spaces}). An atlas on the surface takes those."]


def _raw_dataset(root: Path) -> Path | None:
    """Return the BIDS dataset around, inside or beside the derivatives, if it shares a person."""
    people = _person_folders(root)
    siblings = [root.parent / name for name in _RAW_FOLDERS]
    for folder in (root.parent.parent, root.parent, root / "sourcedata" / "raw", *siblings):
        if folder != root and people & _person_folders(folder):
            return folder
    return None


def _person_folders(dataset: Path) -> set[str]:
    return {path.name for path in dataset.glob("sub-*/")}


def _phenotypes_options(folder: Path, people: pd.Series) -> dict[str, Any]:
    """Return the options that join a table of these people in or beside the folder, if any."""
    nearby = sorted([*folder.glob("*.*"), *folder.glob("*/*.*")])
    about_everyone = [path for path in nearby if not path.name.startswith("sub-")]
    tables = tables_beside(folder) | tables_among(about_everyone)
    names = [Name(words=(person,), separators=("",)) for person in people]
    join = find_join(names, tables)
    return {"phenotypes": join.table, **subject_option(join.column)} if join else {}


def _choose_versions(discovery: Discovery, runs: pd.DataFrame) -> None:
    """Add a `where` that leaves one version of each run, and a remark on each choice.

    Entities are settled one by one, since a choice of `space` may settle `res` too.
    """
    while version := next(versions(runs), None):
        entity, values = version
        preferred = sorted(values, key=lambda value: _preference(value, runs[entity]))
        chosen = one_version(runs, entity, preferred)
        discovery.options.setdefault("where", {})[entity] = chosen if len(chosen) > 1 else chosen[0]
        discovery.remarks.append(
            f"The runs come in several versions by {entity}: {as_written(values)}."
        )
        runs = runs[[value in chosen for value in runs[entity]]]


def _preference(value: str | None, column: pd.Series) -> tuple[int, int]:
    """Return a key that sorts the usual versions first, other templates next, and the rest last.

    Files without the entity count as usual. Within a rank, the version of the most runs is first.
    """
    if value is None:
        return 0, -column.isna().sum()
    n_runs = (column == value).sum()
    if value in _USUAL_VERSIONS:
        return 0, -n_runs
    is_template = value.startswith(("MNI152", "fsaverage"))
    return (1 if is_template else 2), -n_runs
