"""What a model relies on, as a table with region names and as images."""

import gzip
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.geometry.extraction import VoxelRegions
from graphfmri.data.brain.geometry.surface_points import HEMISPHERES
from graphfmri.data.formats.cifti import dense_scalar_bytes
from graphfmri.data.formats.hemisphere_files import overlay_bytes
from graphfmri.inference.feature_places import counts_in_means
from graphfmri.inference.relevance import Relevance
from graphfmri.report.tables.csv_format import as_csv
from graphfmri.report.text.display_names import output_meanings
from graphfmri.report.text.feature_names import derived_column, feature_frame


def map_frame(relevance: Relevance) -> pd.DataFrame:
    """Return a row for each output and feature, the strongest pattern of each output first."""
    layout = replace(relevance.layout, diagonal=False)  # a matrix's diagonal is no edge
    domain = relevance.arm.places
    of_edges = layout.of == "edges"
    features = feature_frame(layout, domain)
    regions = _node_columns(features, ["region"], of_edges)
    networks = _node_columns(features, ["network"], of_edges) if domain.networks else {}
    coordinates = {}
    if domain.coordinates is not None:
        coordinates = _node_columns(features, ["x", "y", "z"], of_edges)

    is_listed = np.tile(counts_in_means(relevance.layout, len(domain)), len(layout.layers))
    meanings = pd.Categorical(_meanings(relevance))
    frames = []
    for output in range(len(meanings)):
        values = {
            name: of_outputs[output, is_listed].astype(np.float32)
            for name, of_outputs in relevance.values.items()
        }
        frame = pd.DataFrame(
            {
                "output": meanings[[output]].repeat(len(features)),
                "layer": features["layer"],
                **regions,
                **values,
                **networks,
                **derived_column(domain),
                **coordinates,
            },
            copy=False,
        )
        frames.append(frame.sort_values("pattern", key=np.abs, ascending=False, kind="stable"))
    return pd.concat(frames, ignore_index=True)


def _node_columns(features: pd.DataFrame, names: list[str], of_edges: bool) -> dict[str, pd.Series]:
    """Return these columns of a `feature_frame`. A map's file calls an edge's ends a and b."""
    if not of_edges:
        return {name: features[name] for name in names}
    first_end = {f"{name}_a": features[name] for name in names}
    second_end = {f"{name}_b": features[f"other_{name}"] for name in names}
    return first_end | second_end


def map_images(relevance: Relevance, stem: str) -> dict[str, bytes]:
    """Return images of the pattern and the weights: a map for each layer of each output."""
    domain = relevance.arm.places
    if not (domain.volume or domain.surface):
        return {}
    outputs = _meanings(relevance)
    names = [f"{output}, {layer}" for output in outputs for layer in relevance.layout.layers]
    images: dict[str, bytes] = {}
    for quantity in ("pattern", "weight"):
        maps = [_by_node(relevance.located(quantity, output)) for output in range(len(outputs))]
        images |= image_files(f"{stem}_{quantity}", np.concatenate(maps), names, domain)
    return images


def _by_node(values: Array) -> Array:
    """Return (n_layers, n_nodes). From edges, a node gets the sum of its edges' absolute values."""
    if values.ndim == 2:
        return values
    diagonals = np.diagonal(values, axis1=1, axis2=2)
    return np.abs(values).sum(axis=2) - np.abs(diagonals)


def node_files(stem: str, maps: Arrays, domain: Domain) -> dict[str, bytes]:
    """Return a table with a column for each (n_nodes,) map, and their images."""
    networks = {"network": domain.networks} if domain.networks else {}
    table = as_csv(
        pd.DataFrame({"region": domain.names, **networks, **derived_column(domain), **maps})
    )
    images = image_files(stem, np.array(list(maps.values())), list(maps), domain)
    return {f"{stem}.csv": table, **images}


def image_files(stem: str, values: Array, names: list[str], domain: Domain) -> dict[str, bytes]:
    """Return (n_maps, n_nodes) values as images, in the format of the study's own files.

    There are none unless the nodes have voxels or vertices. NaN is written as 0.
    """
    values = np.nan_to_num(values)
    if domain.volume:
        return {f"{stem}.nii.gz": _nifti_bytes(values, domain.volume)}
    surface = domain.surface
    if not surface:
        return {}
    # A surface numbers its nodes from 1, and 0 is the background.
    by_label = np.pad(values, [(0, 0), (1, 0)]).astype(np.float32)
    if surface.format == "cifti":
        content = dense_scalar_bytes(by_label[:, surface.nodes], names, surface.points)
        return {f"{stem}.dscalar.nii": content}

    as_gifti = surface.format == "gifti"
    endings = ("L.func.gii", "R.func.gii") if as_gifti else ("lh.mgz", "rh.mgz")
    files = {}
    for side, hemisphere in enumerate(HEMISPHERES):
        if hemisphere in surface.points.meshes:
            by_vertex = by_label[:, surface.on_mesh(hemisphere)]
            files[f"{stem}.{endings[side]}"] = overlay_bytes(by_vertex, names, side, as_gifti)
    return files


def _nifti_bytes(values: Array, volume: VoxelRegions) -> bytes:
    """Return (n_maps, n_nodes) values as a gzipped image, which is 3D for a single map."""
    voxels = np.stack([volume.paint(one_map) for one_map in values], axis=-1)  # (x, y, z, n_maps)
    if len(values) == 1:
        voxels = voxels[..., 0]
    image = nibabel.Nifti1Image(voxels, volume.affine)
    image.header.set_xyzt_units("mm")
    # With no time stamp, the same maps give the same bytes.
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)


def _meanings(relevance: Relevance) -> list[str]:
    """Return what each output speaks for, in the data's own names and not the config's labels."""
    arm = relevance.arm
    return output_meanings(arm.model, arm.study.classes, str(arm.study.target_name))
