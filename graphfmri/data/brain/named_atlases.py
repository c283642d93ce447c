"""The atlases that a config can give by name, which nilearn holds or downloads."""

import warnings
from pathlib import Path
from typing import Any, Literal, NamedTuple

from graphfmri.errors import RunError
from graphfmri.runtime.folders import data_folder


class NamedAtlas(NamedTuple):
    """What is known of an atlas before it is loaded."""

    kind: Literal["labels", "maps", "spheres"]
    resolutions: tuple[int, ...] = ()
    """The numbers of regions that it comes in, where there is a choice."""


NAMED_ATLASES = {
    "aal": NamedAtlas("labels"),
    "basc": NamedAtlas("labels", resolutions=(7, 12, 20, 36, 64, 122, 197, 325, 444)),
    "schaefer": NamedAtlas("labels", resolutions=tuple(range(100, 1001, 100))),
    "harvard_oxford": NamedAtlas("labels"),
    "difumo": NamedAtlas("maps", resolutions=(64, 128, 256, 512, 1024)),
    "msdl": NamedAtlas("maps"),
    "power": NamedAtlas("spheres"),
    "seitzman": NamedAtlas("spheres"),
    "dosenbach": NamedAtlas("spheres"),
}

_AAL_CEREBRUM = 90  # its first regions; the other 26 are of the cerebellum


def download_labels(name: str, resolution: int | None, version: str) -> tuple[Path, dict[int, str]]:
    """Return the path of the atlas's label image, and the name of each label that is a region."""
    fetched = _download(name, resolution, version)
    table = fetched.lut[fetched.lut["index"] > 0].sort_values("index")
    if name == "aal":
        table = table[:_AAL_CEREBRUM]
    names_by_label = dict(zip(table["index"].tolist(), table["name"].tolist(), strict=True))
    return Path(fetched.get("filename") or fetched.maps), names_by_label


def download_maps(name: str, resolution: int | None) -> tuple[Path, Path]:
    """Return the paths of the atlas's 4D image, and of its table of names."""
    image = Path(_download(name, resolution).maps)
    if name == "difumo":
        return image, image.parents[1] / f"labels_{resolution}_dictionary.csv"
    return image, image.with_name("msdl_rois_labels.csv")


def _download(name: str, resolution: int | None, version: str = "sym") -> Any:
    """Return nilearn's record of the atlas. A copy in the data folder is used if there is one."""
    from nilearn import datasets

    fetcher, arguments = _nilearn_call(name, resolution, version)
    try:
        with warnings.catch_warnings(action="ignore"):  # such as on names that have no voxels
            return getattr(datasets, fetcher)(data_dir=data_folder(), verbose=0, **arguments)
    except Exception as error:  # nilearn passes on whatever the network or an archive raises
        raise RunError(
            f"Cannot download the atlas {name} into {data_folder()}: {error}. Check the "
            "connection and run again, or give the path of its image in place of its name. For "
            "networks, that is `networks: {atlas: IMAGE, names: TABLE}`."
        ) from error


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
        "difumo": ("fetch_atlas_difumo", {"dimension": resolution, "resolution_mm": 2}),
        "msdl": ("fetch_atlas_msdl", {}),
    }
    return calls[name]
