"""The maps of a NeuroVault collection, kept in the layout of nilearn's cache."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from graphfmri.data.file_access import reading
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context, Listing, Scan, downloading
from graphfmri.data.sources.retries import GoneError, download_file, download_json
from graphfmri.data.table.columns import BLANKS, text_table
from graphfmri.errors import counted, list_with_dots
from graphfmri.runtime.folders import data_folder
from graphfmri.runtime.leftovers import temporary_folder

API = "https://neurovault.org/api/"

_LISTED = "listed_images.json"
_PUBLISHED_MAPS = {1964: 822}  # Chang et al. 2015
_MOST_TO_NAME = 5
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
        images = _complete_on_disk(folder)
        if images is None:
            with downloading(f"the rest of {name} ({len(_on_disk(folder))} images are here)"):
                images = _download(self.collection, folder)
        paths = [_files(folder, image)[0] for image in images.present]
        metadata = [_files(folder, image)[1] for image in images.present]

        description = name
        notes = []
        if images.gone:
            description += f", less {counted(len(images.gone), 'listed image')} without a file"
            notes.append(_note_on_gone(name, images, folder))
        if len(paths) < (published := _PUBLISHED_MAPS.get(self.collection, 0)):
            shortfall = f", which offers only {len(paths)} of the study's {published} maps"
            description += shortfall
            notes.append(
                f"This is {name}{shortfall}, so scores will differ from the published ones."
            )
        return Listing(
            text_table([_text_fields(_read_json(path)) for path in metadata]),
            list(map(str, paths)),
            name,
            description,
            lambda row: Scan(paths[row]),
            files=tuple(metadata),
            notes=tuple(notes),
            citations=(_CITATION,),
        )


@dataclass(frozen=True)
class _Images:
    """The sorted ids of a collection's images."""

    present: list[int]
    gone: list[int]
    """Those that NeuroVault lists, but has no file for."""


def _note_on_gone(name: str, images: _Images, folder: Path) -> str:
    n_listed = len(images.present) + len(images.gone)
    ids = list_with_dots(images.gone, _MOST_TO_NAME)
    return (
        f"Left out {len(images.gone)} of the {n_listed} images that {name} lists, since their "
        f"files are gone (id {ids}). To ask for them again, delete {folder.name}/{_LISTED} "
        "among the downloads."
    )


def _files(folder: Path, image: int) -> tuple[Path, Path]:
    return folder / f"image_{image}.nii.gz", folder / f"image_{image}_metadata.json"


def _on_disk(folder: Path) -> set[int]:
    ids = (int(path.name.split("_")[1]) for path in folder.glob("image_*_metadata.json"))
    return {image for image in ids if _files(folder, image)[0].is_file()}


def _complete_on_disk(folder: Path) -> _Images | None:
    """The images, if none is left to download."""
    on_disk = _on_disk(folder)
    if (folder / _LISTED).is_file():
        listed = _read_json(folder / _LISTED)
        present = [image for image in listed["ids"] if image in on_disk]
        lacking = [image for image in listed["ids"] if image not in on_disk]
        return _Images(present, lacking) if set(lacking) <= set(listed.get("gone", ())) else None
    # nilearn keeps no list. `number_of_images` also counts archives of results.
    summary = folder / "collection_metadata.json"
    stated = _read_json(summary).get("number_of_images") if summary.is_file() else None
    return _Images(sorted(on_disk), []) if stated and len(on_disk) >= stated else None


def _download(collection: int, folder: Path) -> _Images:
    """The images, after fetching those that are lacking. nilearn would skip any that fails."""
    address = f"{API}collections/{collection}/"
    summary = download_json(address)
    records = {record["id"]: record for record in _listed(f"{address}images/")}
    if not records:
        raise ValueError("it lists no images")
    _write_json(folder / "collection_metadata.json", summary)
    _write_json(folder / _LISTED, {"ids": sorted(records)})
    lacking = sorted(records.keys() - _on_disk(folder))
    gone = [image for image in lacking if not _download_image(records[image], folder)]
    if len(gone) == len(records):
        raise ValueError(f"none of the {len(records)} images that it lists has a file")
    _write_json(folder / _LISTED, {"ids": sorted(records), "gone": gone})
    return _Images(sorted(records.keys() - gone), gone)


def _download_image(record: dict[str, Any], folder: Path) -> bool:
    """Whether the image still has a file, which is then in the folder with its metadata."""
    if not record.get("file"):
        return False
    path, metadata = _files(folder, record["id"])
    try:
        download_file(record["file"], path)
    except GoneError:
        return False
    _write_json(metadata, record)
    return True


def _listed(address: str | None) -> Iterator[dict[str, Any]]:
    while address:
        page = download_json(address)
        yield from page["results"]
        address = page.get("next")


def _write_json(path: Path, content: dict[str, Any]) -> None:
    with temporary_folder(path.parent) as folder:
        (folder / path.name).write_text(json.dumps(content), encoding="utf-8")
        (folder / path.name).replace(path)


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
