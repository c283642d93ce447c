"""The maps of a NeuroVault collection, kept in the layout of nilearn's cache."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from graphfmri.io.columns import BLANKS, text_table
from graphfmri.io.files import reading
from graphfmri.runtime.folders import data_folder
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import Context, Listing, Scan, downloading

API = "https://neurovault.org/api/"

_LISTED = "listed_images.json"
_PUBLISHED_MAPS = {1964: 822}  # Chang et al. 2015
_TIMEOUT = 60
_CITATION = (
    "Gorgolewski KJ et al. (2015). NeuroVault.org: a web-based repository for collecting and "
    "sharing unthresholded statistical maps of the human brain. Frontiers in Neuroinformatics 9, 8."
)


class NeurovaultSource(Dataset):
    """The maps of a NeuroVault collection; their metadata fields are the columns."""

    source: Literal["neurovault"] = "neurovault"
    collection: PositiveInt
    """The number in the collection's address."""

    def list_scans(self, context: Context) -> Listing:
        name = f"NeuroVault collection {self.collection}"
        folder = data_folder() / "neurovault" / f"collection_{self.collection}"
        ids = _complete_on_disk(folder)
        if ids is None:
            with downloading(f"the rest of {name} ({len(_on_disk(folder))} images are here)"):
                ids = _download(self.collection, folder)
        paths = [_files(folder, image)[0] for image in ids]
        metadata = [_files(folder, image)[1] for image in ids]
        published, shortfall = _PUBLISHED_MAPS.get(self.collection, 0), ""
        if len(ids) < published:
            shortfall = f", which offers only {len(ids)} of the study's {published} maps"
        return Listing(
            text_table([_text_fields(_read_json(path)) for path in metadata]),
            list(map(str, paths)),
            name,
            name + shortfall,
            lambda row: Scan(paths[row]),
            files=tuple(metadata),
            notes=(f"This is {name}{shortfall}, so scores will differ from the published ones.",)
            if shortfall
            else (),
            citations=(_CITATION,),
        )


def _files(folder: Path, image: int) -> tuple[Path, Path]:
    return folder / f"image_{image}.nii.gz", folder / f"image_{image}_metadata.json"


def _on_disk(folder: Path) -> set[int]:
    ids = (int(path.name.split("_")[1]) for path in folder.glob("image_*_metadata.json"))
    return {image for image in ids if _files(folder, image)[0].is_file()}


def _complete_on_disk(folder: Path) -> list[int] | None:
    """The images' ids if none is lacking. `number_of_images` also counts archives of results."""
    present, summary = _on_disk(folder), folder / "collection_metadata.json"
    if (folder / _LISTED).is_file():
        listed = _read_json(folder / _LISTED)["ids"]
        return listed if present.issuperset(listed) else None
    stated = _read_json(summary).get("number_of_images") if summary.is_file() else None
    return sorted(present) if stated and len(present) >= stated else None


def _download(collection: int, folder: Path) -> list[int]:
    """Only what is lacking. nilearn would skip failed images, or else fetch all again."""
    import pooch

    address, present = f"{API}collections/{collection}/", _on_disk(folder)
    summary, images = _get(address), {image["id"]: image for image in _listed(f"{address}images/")}
    if not images:
        raise ValueError("it lists no images")
    folder.mkdir(parents=True, exist_ok=True)
    _write_json(folder / "collection_metadata.json", summary)
    _write_json(folder / _LISTED, {"ids": sorted(images)})
    pooch.get_logger().setLevel("WARNING")
    for image in sorted(images.keys() - present):
        path, metadata = _files(folder, image)
        pooch.retrieve(images[image]["file"], None, path.name, folder)
        _write_json(metadata, images[image])
    return sorted(images)


def _listed(address: str | None) -> Iterator[dict[str, Any]]:
    while address:
        page = _get(address)
        yield from page["results"]
        address = page.get("next")


def _get(address: str) -> dict[str, Any]:
    import requests

    reply = requests.get(address, timeout=_TIMEOUT)
    reply.raise_for_status()
    return dict(reply.json())


def _write_json(path: Path, content: dict[str, Any]) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(content), encoding="utf-8")
    partial.replace(path)


def _read_json(path: Path) -> dict[str, Any]:
    with reading(path, "JSON"):
        return dict(json.loads(path.read_bytes()))


def _text_fields(metadata: dict[str, Any]) -> dict[str, str]:
    return {
        field: str(value).strip()
        for field, value in metadata.items()
        if isinstance(value, str | int | float)
        and str(value).strip().casefold() not in {*BLANKS, "none"}
    }
