"""The maps of a NeuroVault collection, through nilearn."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from graphfmri.errors import RunError
from graphfmri.io.columns import BLANKS, text_table
from graphfmri.io.files import reading
from graphfmri.runtime.folders import data_folder
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import Context, Listing, Scan, downloading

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
        images, expected = _on_disk(folder)
        if not expected or len(images) < expected:
            _download(self.collection, name)
            images, expected = _on_disk(folder)
        if not expected or len(images) < expected:
            raise RunError(
                f"{name} is incomplete: {folder} holds {len(images)} of its "
                f"{expected or 'unknown number of'} images. Check the collection's number and the "
                "connection, and run again."
            )
        paths, metadata = list(images), list(images.values())
        return Listing(
            text_table([_text_fields(_read_json(path)) for path in metadata]),
            list(map(str, paths)),
            name,
            name,
            lambda row: Scan(paths[row]),
            files=tuple(metadata),
            citations=(_CITATION,),
        )


def _on_disk(folder: Path) -> tuple[dict[Path, Path], int | None]:
    """Each downloaded image with its metadata, by id, and how many the collection has."""
    summary = folder / "collection_metadata.json"
    if not summary.is_file():
        return {}, None
    ids = sorted(int(path.name.split("_")[1]) for path in folder.glob("image_*_metadata.json"))
    images = {folder / f"image_{i}.nii.gz": folder / f"image_{i}_metadata.json" for i in ids}
    whole = {image: metadata for image, metadata in images.items() if image.is_file()}
    return whole, _read_json(summary).get("number_of_images")


def _download(collection: int, name: str) -> None:
    from nilearn import datasets

    with downloading(name):
        # In its default mode nilearn takes a partly downloaded collection for complete.
        datasets.fetch_neurovault_ids(
            [collection], mode="overwrite", data_dir=data_folder(), verbose=0
        )


def _read_json(path: Path) -> dict[str, Any]:
    with reading(path, "JSON"):
        return dict(json.loads(path.read_bytes()))


def _text_fields(metadata: dict[str, Any]) -> dict[str, str]:
    return {
        field: str(value).strip()
        for field, value in metadata.items()
        if isinstance(value, str | int | float) and str(value).strip().casefold() not in BLANKS
    }
