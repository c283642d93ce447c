"""CIFTI files: parcellated ones whole, and dense ones in pieces."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.brain.geometry.surface_points import Points
from graphfmri.data.file_access import reading, require_readable_size
from graphfmri.data.formats.grid import Grid, plausible_tr
from graphfmri.errors import InputError

_PREFIX, _EXTENSION_CODE = "CIFTI_STRUCTURE_", 32
_VALUES_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class Cifti:
    path: Path
    nifti: Any
    matrix: Any

    @classmethod
    def open(cls, path: Path) -> "Cifti":
        """By its header alone, since some versions of nibabel refuse a `pixdim` of 0."""
        from nibabel import Nifti2Header

        with reading(path, "a CIFTI file"), path.open("rb") as file:
            header: Any = Nifti2Header.from_fileobj(file, check=False)
            codes = header.extensions.get_codes()
            if _EXTENSION_CODE not in codes:
                raise ValueError("its header does not describe its rows and columns")
            shape = list(map(int, header.get_data_shape()[4:]))
            require_readable_size(path, shape, "a matrix", bytes_per_value=0)  # read in pieces
            n_bytes = math.prod(shape) * header.get_data_dtype().itemsize
            if header.get_data_offset() + n_bytes > path.stat().st_size:
                raise EOFError("it ends early")
            return cls(
                path, header, header.extensions[codes.index(_EXTENSION_CODE)].get_content().matrix
            )

    @property
    def shape(self) -> tuple[int, ...]:
        """Its maps or volumes, and its parcels or points."""
        return tuple(map(int, self.nifti.get_data_shape()[4:]))

    @property
    def tr(self) -> float | None:
        rows = self.matrix.get_index_map(0)
        if (rows.series_unit or "").upper() != "SECOND":
            return None
        return plausible_tr(rows.series_step * 10.0**rows.series_exponent)

    @property
    def maps(self) -> list[Any]:
        """Those that have a name, which a series' volumes do not."""
        return list(self.matrix.get_index_map(0).named_maps)

    @property
    def map_names(self) -> list[str]:
        return [str(named_map.map_name or "") for named_map in self.maps]

    def points(self) -> Points:
        """Return the vertex or voxel of each column.

        nibabel's `from_index_mapping` takes 20 times as long, and ignores the affine's unit.
        """
        columns = self.matrix.get_index_map(1)
        models = sorted(columns.brain_models, key=lambda model: model.index_offset)
        if not models:
            raise InputError(
                f"{self.path} holds no vertices. Name it as its kind, as in .ptseries.nii."
            )
        grid, affine = np.ones(3, int), np.eye(4)
        if volume := columns.volume:
            transform = volume.transformation_matrix_voxel_indices_ijk_to_xyz
            grid, affine = np.array(volume.volume_dimensions), np.array(transform.matrix, float)
            affine[:3] *= 10.0 ** (transform.meter_exponent + 3)
        require_readable_size(self.path, grid.tolist(), "a volume")
        for model in models:
            require_readable_size(self.path, [model.surface_number_of_vertices or 0], "a mesh")
        numbers = [
            np.array(list(model.vertex_indices))
            if model.surface_number_of_vertices
            else np.ravel_multi_index(np.array(list(model.voxel_indices_ijk)).T, grid)
            for model in models
        ]
        return Points(
            np.array([model.brain_structure.removeprefix(_PREFIX) for model in models]),
            np.array([model.surface_number_of_vertices or 0 for model in models]),
            np.repeat(np.arange(len(models)), list(map(len, numbers))),
            np.concatenate(numbers),
            grid,
            affine,
        )

    def blocks(self) -> Iterator[Array]:
        """(n_points, n_volumes) for a few points at a time, which is how they lie in the file."""
        dtype, (n_volumes, n_points) = self.nifti.get_data_dtype(), self.shape
        slope, intercept = self.nifti.get_slope_inter()
        step = max(_VALUES_AT_ONCE // n_volumes, 1)
        with reading(self.path, "a CIFTI file"), self.path.open("rb") as file:
            file.seek(self.nifti.get_data_offset())
            for start in range(0, n_points, step):
                block = np.empty((min(step, n_points - start), n_volumes), dtype)
                if file.readinto(block.reshape(-1).view(np.uint8).data) < block.nbytes:
                    raise EOFError("it ends early")
                yield block if (slope or 1, intercept or 0) == (1, 0) else block * slope + intercept


def read_cifti(path: Path) -> Grid:
    """Return a parcellated series, matrix or set of maps."""
    cifti = Cifti.open(path)
    if not (names := [parcel.name for parcel in cifti.matrix.get_index_map(1).parcels]):
        raise InputError(
            f"{path} holds vertices, not parcels. Samples can be .dtseries.nii or .dscalar.nii, "
            "with a .dlabel.nii as `parcellation.atlas`."
        )
    values = np.vstack(list(cifti.blocks())).T.astype(float)
    map_names = cifti.map_names or None
    return Grid(values, names, regions_in_columns=True, tr=cifti.tr, map_names=map_names)


def dense_scalar_bytes(values: Array, names: list[str], points: Points) -> bytes:
    """A `.dscalar.nii` of (n_maps, n_points)."""
    from nibabel import cifti2

    voxels = np.full((len(points), 3), -1)
    voxels[points.are_voxels] = points.voxels
    has_voxels = points.are_voxels.any()
    columns = cifti2.BrainModelAxis(
        np.char.add(_PREFIX, points.structures)[points.structure],
        voxels,
        np.where(points.are_voxels, -1, points.number),
        points.affine if has_voxels else None,
        tuple(points.grid.tolist()) if has_voxels else None,
        {_PREFIX + name: size for name, size in points.meshes.items()},
    )
    image = cifti2.Cifti2Image(values, (cifti2.ScalarAxis(names), columns))
    image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
    return image.to_bytes()
