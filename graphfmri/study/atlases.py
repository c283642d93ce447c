"""The atlas that a `parcellation` section names."""

import csv
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.config.datasets import Parcellation
from graphfmri.errors import InputError, RunError
from graphfmri.io.files import reading
from graphfmri.io.nifti import read_volume
from graphfmri.limits import MAX_REGIONS
from graphfmri.runtime.cache import Cache, file_hash, key_of
from graphfmri.runtime.folders import data_folder
from graphfmri.signals.atlas import Atlas
from graphfmri.signals.labels import atlas_from_labels, mask_regions, split_regions

_AAL_CEREBRUM = 90

# nilearn's fetcher for each named atlas, and its arguments.
_FETCHERS: dict[str, Callable[[Parcellation], tuple[str, dict[str, Any]]]] = {
    "aal": lambda options: ("fetch_atlas_aal", {"version": "SPM12"}),
    "basc": lambda options: (
        "fetch_atlas_basc_multiscale_2015",
        {"resolution": options.resolution, "version": options.version},
    ),
    "schaefer": lambda options: (
        "fetch_atlas_schaefer_2018",
        {"n_rois": options.resolution, "resolution_mm": 2},
    ),
    "harvard_oxford": lambda options: (
        "fetch_atlas_harvard_oxford",
        {"atlas_name": "cortl-maxprob-thr25-2mm"},
    ),
}

ATLAS_CITATIONS = {
    "aal": "Tzourio-Mazoyer N et al. (2002). Automated anatomical labeling of activations in SPM "
    "using a macroscopic anatomical parcellation of the MNI MRI single-subject brain. NeuroImage "
    "15, 273-289.",
    "basc": "Bellec P et al. (2010). Multi-level bootstrap analysis of stable clusters in "
    "resting-state fMRI. NeuroImage 51, 1126-1139.",
    "schaefer": "Schaefer A et al. (2018). Local-global parcellation of the human cerebral cortex "
    "from intrinsic functional connectivity MRI. Cerebral Cortex 28, 3095-3114.",
    "harvard_oxford": "Desikan RS et al. (2006). An automated labeling system for subdividing the "
    "human cerebral cortex on MRI scans into gyral based regions of interest. NeuroImage 31, "
    "968-980.",
}


def load_atlas(parcellation: Parcellation, cache: Cache) -> Atlas:
    """The atlas, downloaded if need be, then split and masked."""
    options = {name: _by_content(value) for name, value in parcellation}
    key = key_of(options, str(data_folder()))
    return Atlas(**cache.fetch("atlases", key, lambda: vars(_build(parcellation))))


def _by_content(option: object) -> object:
    if not isinstance(option, Path):
        return option
    with reading(option, "a file"):
        return file_hash(option)


def _build(options: Parcellation) -> Atlas:
    if isinstance(options.atlas, Path):
        labels, affine = _read_labels(options.atlas)
        names = _read_names(options.names, labels) if options.names else None
    else:
        path, names = _download(options)
        labels, affine = _read_labels(path)
        labels = np.where(np.isin(labels, list(names)), labels, 0)
    atlas = atlas_from_labels(labels, affine, names)
    if options.split:
        atlas = split_regions(atlas)
    if not 2 <= len(atlas.labels) <= MAX_REGIONS:
        raise InputError(
            f"The atlas {options.atlas} has {len(atlas.labels)} regions. Use a label image with "
            f"2 to {MAX_REGIONS}; a binary image belongs under `parcellation.mask`."
        )
    if options.mask:
        mask, mask_affine = read_volume(options.mask)
        atlas = mask_regions(atlas, mask != 0, mask_affine)
        if not atlas.volume.any():
            raise InputError(f"{options.mask} does not overlap the atlas. Use a mask in its space.")
    return atlas


def _read_labels(path: Path) -> tuple[Array, Array]:
    values, affine = read_volume(path)
    labels = np.rint(values).astype(np.int64)
    if np.abs(values - labels).max() > 0.01 or labels.min() < 0 or not labels.any():
        raise InputError(
            f"{path} is not a label image: it should hold 0 for the background and a positive "
            "whole number for each region. If it was resampled, use nearest-neighbour resampling."
        )
    return labels, affine


def _read_names(path: Path, labels: Array) -> dict[int, str]:
    with reading(path, "UTF-8 text"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    rows = csv.DictReader(lines[1:], "".join(lines[:1]).lower().split("\t"), delimiter="\t")
    try:
        names = {int(row.get("index") or row["label"]): row["name"].strip() for row in rows}
    except (KeyError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path}, line {rows.line_num + 1}: expected tab-separated columns `index` (the "
            "region's value in the image) and `name`, under a header that says so."
        ) from error
    if unnamed := sorted(set(np.unique(labels).tolist()) - {0, *names}):
        raise InputError(f"{path} has no name for the label {unnamed[0]}. Add a row for it.")
    return names


def _download(options: Parcellation) -> tuple[Path, dict[int, str]]:
    from nilearn import datasets

    fetcher, arguments = _FETCHERS[str(options.atlas)](options)
    try:
        with warnings.catch_warnings(action="ignore"):  # such as on names that have no voxels
            fetched = getattr(datasets, fetcher)(data_dir=data_folder(), verbose=0, **arguments)
    except Exception as error:  # nilearn passes on whatever the network or an archive raises
        raise RunError(
            f"Cannot download the atlas {options.atlas} into {data_folder()}: {error}. Check the "
            "connection and run again, or give the path of a label image as `atlas`."
        ) from error
    table = fetched.lut[fetched.lut["index"] > 0].sort_values("index")
    if options.atlas == "aal":
        table = table[:_AAL_CEREBRUM]
    names = dict(zip(table["index"].tolist(), table["name"].tolist(), strict=True))
    return Path(fetched.get("filename") or fetched.maps), names
