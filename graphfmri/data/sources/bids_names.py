"""What a BIDS-style file name says. An entity is one of its `key-value` parts, such as `run-1`."""

import re
from pathlib import Path

from graphfmri.data.formats.surface_files import is_surface

FMRIPREP_BOLD = "desc-preproc_bold"
"""The end of the stem of fMRIPrep's preprocessed volumes."""
XCPD_BOLD = "desc-denoised_bold"
"""The end of the stem of XCP-D's denoised images."""
PROCESSING = (
    *("space", "res", "den", "atlas", "seg", "stat", "meas", "desc", "echo", "rec", "part"),
    *("reg", "filt", "feature", "setting", "hash"),
)
"""The entities that say how a recording was processed."""
RECORDING = ("sub", "ses", "task", "acq", "ce", "dir", "run", "scan")
"""The entities that tell one recording from another. Any other can make copies of one."""

_EXTENSION = re.compile(
    r"(\.[a-z]+series|\.p[a-z]+|\.dscalar|\.dlabel)?(\.(nii|img|hdr)(\.gz)?)$"  # CIFTI and volumes
    r"|(\.func|\.shape|\.label|\.surf)\.gii$|\.\w+$",  # GIFTI, and any single extension
    re.IGNORECASE,
)


def stem(path: Path) -> str:
    """Return a file's name less its whole extension, be that `.tsv` or `.dtseries.nii`."""
    return _EXTENSION.sub("", path.name)


def entities(path: Path) -> dict[str, str]:
    """Return the entities of a file's name: `{sub: 01, run: 1}` of `sub-01_run-1_bold.nii`."""
    return dict(part.split("-", 1) for part in stem(path).split("_") if "-" in part)


def is_parcellated(path: Path) -> bool:
    """Whether the name gives an atlas, as `atlas-Glasser` and `seg-Glasser` do."""
    return bool(entities(path).keys() & {"atlas", "seg"})


def is_from_fmriprep(path: Path) -> bool:
    """Whether the file is named like one of fMRIPrep's preprocessed runs.

    Its runs on the surface have no `desc`. So `sub-1_space-fsLR_bold.dtseries.nii` is one, and
    `sub-1_space-fsLR_desc-denoised_bold.dtseries.nii` is not.
    """
    name = stem(path)
    if name.endswith(FMRIPREP_BOLD):
        return True
    keys = entities(path)
    return is_surface(path) and name.endswith("_bold") and "space" in keys and "desc" not in keys
