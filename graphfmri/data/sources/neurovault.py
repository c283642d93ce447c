"""The maps of a NeuroVault collection, kept in the layout of nilearn's cache.

A collection's folder has an image and a file of metadata for each map. Beside those we keep the
ids that the server listed, so that a download that stopped halfway is not taken for the whole
collection, and a complete one needs no connection.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import PositiveInt

from graphfmri.data.file_access import reading
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context, Listing, Scan, downloading
from graphfmri.data.sources.retries import GoneError, download_file, download_json
from graphfmri.data.table.columns import BLANKS, text_table
from graphfmri.errors import counted, list_with_dots
from graphfmri.options import Citation, Cite, Phrase, phrase
from graphfmri.runtime.folders import data_folder
from graphfmri.runtime.leftovers import temporary_folder

API = "https://neurovault.org/api/"

_LISTED = "listed_images.json"
"""Holds the `ids` that the server listed and, after a complete download, those that are `gone`."""
_MOST_TO_NAME = 5
_NEUROVAULT = Citation(
    short="Gorgolewski et al. 2015",
    full="Gorgolewski KJ et al. (2015). NeuroVault.org: a web-based repository for collecting and "
    "sharing unthresholded statistical maps of the human brain. Frontiers in Neuroinformatics "
    "9, 8.",
)


class _Paper(NamedTuple):
    """The study that a collection's maps come from."""

    citation: Citation
    n_maps: int
    """How many maps it analysed."""


_PAPERS = {
    1964: _Paper(
        Citation(
            short="Chang et al. 2015",
            full="Chang LJ, Gianaros PJ, Manuck SB, Krishnan A, Wager TD (2015). A sensitive and "
            "specific neural signature for picture-induced negative affect. PLoS Biology 13, "
            "e1002180.",
        ),
        n_maps=822,
    )
}
"""By the collection's number."""


class NeurovaultSource(Dataset):
    """The maps of a NeuroVault collection; their metadata fields are the columns."""

    source: Literal["neurovault"] = "neurovault"
    collection: PositiveInt
    """The number in the collection's address."""

    def list_scans(self, context: Context) -> Listing:
        name = f"NeuroVault collection {self.collection}"
        folder = data_folder() / "neurovault" / f"collection_{self.collection}"
        images = _images_if_complete(folder)
        if images is None:
            with downloading(f"the rest of {name} ({len(_ids_on_disk(folder))} images are here)"):
                images = _download(self.collection, folder)
        paths = [_image_file(folder, image_id) for image_id in images.present]
        metadata_files = [_metadata_file(folder, image_id) for image_id in images.present]

        paper = _PAPERS.get(self.collection)
        description = f"{name} ({paper.citation.short})" if paper else name
        notes = []
        if images.gone:
            description += f", less {counted(len(images.gone), 'listed image')} without a file"
            notes.append(_note_on_gone(name, images, folder))
        n_published = paper.n_maps if paper else 0
        if len(paths) < n_published:
            shortfall = f", which offers only {len(paths)} of the study's {n_published} maps"
            description += shortfall
            notes.append(
                f"This is {name}{shortfall}, so scores will differ from the published ones."
            )
        return Listing(
            table=text_table([_text_fields(_read_json(path)) for path in metadata_files]),
            row_names=list(map(str, paths)),
            table_name=name,
            description=description,
            scan=lambda row: Scan(paths[row]),
            files=tuple(metadata_files),
            notes=tuple(notes),
        )

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        name = f"NeuroVault collection {self.collection}"
        paper = _PAPERS.get(self.collection)
        if paper is None:
            return phrase(name, f"the maps of {name} {cite(_NEUROVAULT)}")
        n_maps = len(listing.table)
        return phrase(
            name,
            f"the maps of a published study {cite(paper.citation)},",
            f"from {name} {cite(_NEUROVAULT)}",
            f", which offered {n_maps} of its {paper.n_maps}" if n_maps < paper.n_maps else None,
        )


@dataclass(frozen=True)
class _Images:
    """The sorted ids of a collection's images."""

    present: list[int]
    """The images that are on disk."""
    gone: list[int]
    """The images that NeuroVault lists, but has no file for."""


def _note_on_gone(name: str, images: _Images, folder: Path) -> str:
    n_listed = len(images.present) + len(images.gone)
    ids = list_with_dots(images.gone, _MOST_TO_NAME)
    return (
        f"Left out {len(images.gone)} of the {n_listed} images that {name} lists, since their "
        f"files are gone (id {ids}). To ask for them again, delete {folder.name}/{_LISTED} "
        "among the downloads."
    )


def _image_file(folder: Path, image_id: int) -> Path:
    return folder / f"image_{image_id}.nii.gz"


def _metadata_file(folder: Path, image_id: int) -> Path:
    return folder / f"image_{image_id}_metadata.json"


def _ids_on_disk(folder: Path) -> set[int]:
    """Return the ids of the images that have both their files in the folder."""
    ids = (int(path.name.split("_")[1]) for path in folder.glob("image_*_metadata.json"))
    return {image_id for image_id in ids if _image_file(folder, image_id).is_file()}


def _images_if_complete(folder: Path) -> _Images | None:
    """Return the collection's images, or None if some may be left to download."""
    on_disk = _ids_on_disk(folder)
    if (folder / _LISTED).is_file():
        listed = _read_json(folder / _LISTED)
        present = [image_id for image_id in listed["ids"] if image_id in on_disk]
        absent = [image_id for image_id in listed["ids"] if image_id not in on_disk]
        if set(absent) <= set(listed.get("gone", ())):
            return _Images(present=present, gone=absent)
        return None
    # nilearn keeps no list. `number_of_images` also counts archives of results, so it can show
    # that a download is complete, but not that it is incomplete.
    summary = folder / "collection_metadata.json"
    n_stated = _read_json(summary).get("number_of_images") if summary.is_file() else None
    if n_stated and len(on_disk) >= n_stated:
        return _Images(present=sorted(on_disk), gone=[])
    return None


def _download(collection: int, folder: Path) -> _Images:
    """Download the images that the folder lacks, and return all the collection's images.

    nilearn's own downloader is not used, since it skips any image that fails.
    """
    address = f"{API}collections/{collection}/"
    summary = download_json(address)
    records = {record["id"]: record for record in _records_of_all_pages(f"{address}images/")}
    if not records:
        raise ValueError("it lists no images")
    _write_json(folder / "collection_metadata.json", summary)
    _write_json(folder / _LISTED, {"ids": sorted(records)})
    gone = []
    for image_id in sorted(records.keys() - _ids_on_disk(folder)):
        if not _download_image(records[image_id], folder):
            gone.append(image_id)
    if len(gone) == len(records):
        raise ValueError(f"none of the {len(records)} images that it lists has a file")
    _write_json(folder / _LISTED, {"ids": sorted(records), "gone": gone})
    return _Images(present=sorted(records.keys() - gone), gone=gone)


def _download_image(record: dict[str, Any], folder: Path) -> bool:
    """Put an image and its metadata in the folder. Return False if the server has no file."""
    if not record.get("file"):
        return False
    try:
        download_file(record["file"], _image_file(folder, record["id"]))
    except GoneError:
        return False
    _write_json(_metadata_file(folder, record["id"]), record)
    return True


def _records_of_all_pages(address: str | None) -> Iterator[dict[str, Any]]:
    while address:
        page = download_json(address)
        yield from page["results"]
        address = page.get("next")


def _write_json(path: Path, content: dict[str, Any]) -> None:
    """Write the file whole or not at all."""
    with temporary_folder(path.parent) as folder:
        unfinished = folder / path.name
        unfinished.write_text(json.dumps(content), encoding="utf-8")
        unfinished.replace(path)


def _read_json(path: Path) -> dict[str, Any]:
    with reading(path, "JSON"):
        return dict(json.loads(path.read_bytes()))


def _text_fields(metadata: dict[str, Any]) -> dict[str, str]:
    """Return an image's row of the table: the fields that hold one value, as text."""
    cells = {}
    for field, value in metadata.items():
        text = str(value).strip()
        if isinstance(value, str | int | float) and text.casefold() not in {*BLANKS, "none"}:
            cells[field] = text
    return cells
