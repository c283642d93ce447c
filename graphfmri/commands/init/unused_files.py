"""The motion files and masks that lie with a dataset, and that its draft does not read."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from graphfmri.commands.init.folder_contents import visible_files
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.regional_files import TEXT_SUFFIXES
from graphfmri.data.sources.bids_names import stem
from graphfmri.data.sources.listing import Scan

_MOTION_NAME = re.compile(
    r"""
    ^rp_ | ^fd_ | ^dfile                                          # SPM, DPARSF and AFNI
    | (?<![a-z]) (head)? (motion|movement) ([_-]?par[a-z]*)? $    # but not task-motion_events
    | (?<![a-z]) (confounds(_timeseries)? | regressors | fd) $
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FSL_MOTION_SUFFIXES = (".par", ".rms")
_MASK_NAME = re.compile(r"mask$|^mask(?![a-z])", re.IGNORECASE)  # but not `masked_bold`


class UnusedFiles(NamedTuple):
    motion: list[Path]
    masks: list[Path]


def unused_files(data_path: Path, scans: list[Scan]) -> UnusedFiles:
    """Return the files that are named like motion or a mask, and that no scan takes.

    `scans` are only some of the dataset's. So if one of them takes `rp_run1.txt`, all other
    `rp_*.txt` count as taken too.
    """
    used = [path for scan in scans for path in scan.paths]
    used_kinds = {_kind_of(path) for path in used}
    unused = [path for path in _files_near(data_path, used) if _kind_of(path) not in used_kinds]
    return UnusedFiles(
        motion=[path for path in unused if not is_image(path)],
        masks=[path for path in unused if is_image(path)],
    )


def _files_near(data_path: Path, used: Iterable[Path]) -> list[Path]:
    """Return the motion files and masks anywhere in a folder, or else near a file and its scans.

    The folder that a table lies in may be a whole home directory.
    """
    if data_path.is_dir():
        searches = [(data_path, "**/*")]
    else:
        searches = [(data_path.parent, "*"), (data_path.parent, "*/*")]
        searches += [(folder, "*") for folder in sorted({path.parent for path in used})]
    paths = {
        path
        for folder, pattern in searches
        for path in visible_files(folder, pattern, is_wanted=lambda path: bool(_kind_of(path)))
    }
    return sorted(paths)


def _kind_of(path: Path) -> str:
    """Return what marks a file as motion or a mask, such as `rp_.txt`; or else an empty text."""
    suffix = path.suffix.lower()
    if suffix in _FSL_MOTION_SUFFIXES:
        return suffix
    if is_image(path):
        return "mask" if _MASK_NAME.search(stem(path)) else ""
    match = _MOTION_NAME.search(stem(path)) if suffix in TEXT_SUFFIXES else None
    return match[0].lower() + suffix if match else ""
