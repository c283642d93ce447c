"""What a model relies on, as a table with region names and as images."""

import gzip

import nibabel
import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.inference.relevance import Relevance
from graphfmri.signals.labels import Volume


def map_frame(relevance: Relevance) -> pd.DataFrame:
    """One row for each output and feature, the strongest pattern of each output first."""
    names = np.array(relevance.arm.study.domain.names, dtype=object)
    layout, frames = relevance.columns, []
    for output, meaning in enumerate(relevance.outputs):
        maps = {name: relevance.located(name, output) for name in relevance.values}
        places = (
            np.triu_indices(len(names), 1) if layout.of == "edges" else (np.arange(len(names)),)
        )
        columns = ["region_a", "region_b"] if layout.of == "edges" else ["region"]
        frame = pd.DataFrame(
            {
                "output": meaning,
                "layer": np.repeat(layout.layers, len(places[0])),
                **{
                    column: np.tile(names[place], len(layout.layers))
                    for column, place in zip(columns, places, strict=True)
                },
                **{name: m[:, *places].ravel().astype(np.float32) for name, m in maps.items()},
            }
        )
        if networks := relevance.arm.study.domain.networks:
            for column, place in zip(columns, places, strict=True):
                own = np.array(networks, dtype=object)[place]
                frame[column.replace("region", "network")] = np.tile(own, len(layout.layers))
        if (points := relevance.arm.study.domain.coordinates) is not None:
            for column, place in zip(columns, places, strict=True):
                axes = [column.replace("region", axis) for axis in "xyz"]
                frame[axes] = np.tile(points[place].round(1), (len(layout.layers), 1))
        frames.append(frame.sort_values("pattern", key=np.abs, ascending=False, kind="stable"))
    return pd.concat(frames, ignore_index=True)


def map_images(relevance: Relevance, volume: Volume) -> dict[str, bytes]:
    """Gzipped NIfTI by name, with one volume for each output and layer, outputs first.

    For edges, a region's value is the sum of the absolute values of its edges.
    """
    images = {}
    for name in ("pattern", "weight"):
        maps = [relevance.located(name, output) for output in range(len(relevance.outputs))]
        images[name] = image_bytes(np.concatenate([_by_region(found) for found in maps]), volume)
    return images


def _by_region(values: Array) -> Array:
    if values.ndim == 2:
        return values
    return np.abs(values).sum(axis=2) - np.abs(np.einsum("lii->li", values))


def image_bytes(values: Array, volume: Volume) -> bytes:
    with_background = np.vstack([np.zeros(len(values)), values.T]).astype(np.float32)
    volumes = with_background[volume.nodes]
    image = nibabel.Nifti1Image(volumes[..., 0] if len(values) == 1 else volumes, volume.affine)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
