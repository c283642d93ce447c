"""The atlases that a config can give by name, which nilearn downloads."""

import warnings
from pathlib import Path
from typing import Any

from graphfmri.errors import RunError
from graphfmri.runtime.folders import data_folder

RESOLUTIONS = {
    "basc": (7, 12, 20, 36, 64, 122, 197, 325, 444),
    "schaefer": tuple(range(100, 1001, 100)),
}
"""The numbers of regions that an atlas comes in, where there is a choice."""

CITATIONS = {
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

_AAL_CEREBRUM = 90  # its first regions; the other 26 are of the cerebellum


def download_atlas(name: str, resolution: int | None, version: str) -> tuple[Path, dict[int, str]]:
    """Return the path of the atlas's label image, and the name of each label that is a region.

    A copy in the data folder is used if there is one.
    """
    from nilearn import datasets

    fetcher, arguments = _nilearn_call(name, resolution, version)
    try:
        with warnings.catch_warnings(action="ignore"):  # such as on names that have no voxels
            fetched = getattr(datasets, fetcher)(data_dir=data_folder(), verbose=0, **arguments)
    except Exception as error:  # nilearn passes on whatever the network or an archive raises
        raise RunError(
            f"Cannot download the atlas {name} into {data_folder()}: {error}. Check the "
            "connection and run again, or give the path of a label image as `atlas`."
        ) from error
    table = fetched.lut[fetched.lut["index"] > 0].sort_values("index")
    if name == "aal":
        table = table[:_AAL_CEREBRUM]
    names_by_label = dict(zip(table["index"].tolist(), table["name"].tolist(), strict=True))
    return Path(fetched.get("filename") or fetched.maps), names_by_label


def _nilearn_call(name: str, resolution: int | None, version: str) -> tuple[str, dict[str, Any]]:
    """Return the name of nilearn's function for an atlas, and its arguments."""
    calls: dict[str, tuple[str, dict[str, Any]]] = {
        "aal": ("fetch_atlas_aal", {"version": "SPM12"}),
        "basc": (
            "fetch_atlas_basc_multiscale_2015",
            {"resolution": resolution, "version": version},
        ),
        "schaefer": ("fetch_atlas_schaefer_2018", {"n_rois": resolution, "resolution_mm": 2}),
        "harvard_oxford": ("fetch_atlas_harvard_oxford", {"atlas_name": "cortl-maxprob-thr25-2mm"}),
    }
    return calls[name]
