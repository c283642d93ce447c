"""What a model relies on, as a table with region names and as images."""

import gzip
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.surface_points import HEMISPHERES
from graphfmri.data.formats.cifti import dense_scalar_bytes
from graphfmri.data.formats.hemisphere_files import overlay_bytes
from graphfmri.inference.relevance import Relevance
from graphfmri.report.tables.table_formats import as_csv
from graphfmri.report.text.feature_names import feature_frame


def map_frame(relevance: Relevance) -> pd.DataFrame:
    """One row for each output and feature, the strongest pattern of each output first."""
    layout = replace(relevance.layout, diagonal=False)  # a matrix's diagonal is no edge
    domain = relevance.arm.places
    features = feature_frame(layout, domain)
    of_edges = layout.of == "edges"
    regions = _headed(features, ["region"], of_edges)
    networks = _headed(features, ["network"] if domain.networks else [], of_edges)
    places = _headed(features, [] if domain.coordinates is None else ["x", "y", "z"], of_edges)
    first, second = layout.ends(len(domain))
    position = (first, second) if of_edges else (first,)
    frames = []
    for output, meaning in enumerate(relevance.outputs):
        values = {
            name: relevance.located(name, output)[:, *position].ravel().astype(np.float32)
            for name in relevance.values
        }
        frame = pd.DataFrame(
            {
                "output": meaning,
                "layer": features["layer"],
                **regions,
                **values,
                **networks,
                **places,
            }
        )
        frames.append(frame.sort_values("pattern", key=np.abs, ascending=False, kind="stable"))
    return pd.concat(frames, ignore_index=True)


def _headed(features: pd.DataFrame, names: list[str], of_edges: bool) -> dict[str, pd.Series]:
    """Return these columns of a `feature_frame`. A map's file calls an edge's ends a and b."""
    if not of_edges:
        return {name: features[name] for name in names}
    first_end = {f"{name}_a": features[name] for name in names}
    second_end = {f"{name}_b": features[f"other_{name}"] for name in names}
    return first_end | second_end


def map_images(relevance: Relevance, stem: str) -> dict[str, bytes]:
    """With one volume for each output and layer, outputs first.

    For edges, a region's value is the sum of the absolute values of its edges.
    """
    images, outputs = dict[str, bytes](), relevance.outputs
    names = [f"{output}, {layer}" for output in outputs for layer in relevance.layout.layers]
    for kind in ("pattern", "weight"):
        maps = [_by_region(relevance.located(kind, output)) for output in range(len(outputs))]
        images |= image_files(f"{stem}_{kind}", np.concatenate(maps), names, relevance.arm.places)
    return images


def _by_region(values: Array) -> Array:
    if values.ndim == 2:
        return values
    return np.abs(values).sum(axis=2) - np.abs(np.einsum("lii->li", values))


def node_files(stem: str, maps: Arrays, domain: Domain) -> dict[str, bytes]:
    """A table with a column for each map, and their images."""
    networks = {"network": domain.networks} if domain.networks else {}
    table = as_csv(pd.DataFrame({"region": domain.names, **networks, **maps})).encode()
    images = image_files(stem, np.array(list(maps.values())), list(maps), domain)
    return {f"{stem}.csv": table, **images}


def image_files(stem: str, values: Array, names: list[str], domain: Domain) -> dict[str, bytes]:
    """(n_maps, n_nodes) in the format of the study's own files, if its nodes have a place."""
    by_node = np.pad(np.nan_to_num(values), [(0, 0), (1, 0)]).astype(np.float32)
    if volume := domain.volume:
        volumes = by_node.T[volume.nodes]
        image = nibabel.Nifti1Image(volumes[..., 0] if len(values) == 1 else volumes, volume.affine)
        image.header.set_xyzt_units("mm")
        return {f"{stem}.nii.gz": gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)}
    if not (surface := domain.surface):
        return {}
    if surface.format == "cifti":
        content = dense_scalar_bytes(by_node[:, surface.nodes], names, surface.points)
        return {f"{stem}.dscalar.nii": content}
    as_gifti = surface.format == "gifti"
    endings = ("L.func.gii", "R.func.gii") if as_gifti else ("lh.mgz", "rh.mgz")
    return {
        f"{stem}.{endings[side]}": overlay_bytes(
            by_node[:, surface.on_mesh(name)], names, side, as_gifti
        )
        for side, name in enumerate(HEMISPHERES)
        if name in surface.points.meshes
    }
