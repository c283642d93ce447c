"""CIFTI files: parcellated ones whole, and dense ones in chunks.

A CIFTI file is a NIfTI-2 file whose fifth and sixth axes form a matrix. Its rows are volumes or
maps, and its columns are parcels or points (vertices and voxels). XML in an extension of the header
describes both.
"""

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

_STRUCTURE_PREFIX = "CIFTI_STRUCTURE_"
_EXTENSION_CODE = 32  # NIfTI's number for the extension with CIFTI's XML
_ROWS = 0
_COLUMNS = 1
_VALUES_AT_ONCE = 100_000  # so that a dense run never lies in memory


@dataclass(frozen=True, eq=False)
class Cifti:
    """A CIFTI file's header. Its values are read only by `chunks`."""

    path: Path
    nifti_header: Any
    matrix: Any
    """nibabel's `Cifti2Matrix`, which describes the rows and the columns."""

    @classmethod
    def open(cls, path: Path) -> "Cifti":
        """Return the file's header, or refuse a file that is shorter than that says.

        `nibabel.load` is not used, since some versions of it refuse a `pixdim` of 0.
        """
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
            extension = header.extensions[codes.index(_EXTENSION_CODE)]
            return cls(path, nifti_header=header, matrix=extension.get_content().matrix)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of its maps or volumes, and the number of its parcels or points."""
        return tuple(map(int, self.nifti_header.get_data_shape()[4:]))

    @property
    def tr(self) -> float | None:
        """The seconds between volumes, or None if it is no series or states no plausible step."""
        rows = self.matrix.get_index_map(_ROWS)
        if (rows.series_unit or "").upper() != "SECOND":
            return None
        return plausible_tr(rows.series_step * 10.0**rows.series_exponent)

    @property
    def maps(self) -> list[Any]:
        """nibabel's record of each named map. A series has none."""
        return list(self.matrix.get_index_map(_ROWS).named_maps)

    @property
    def map_names(self) -> list[str]:
        return [str(named_map.map_name or "") for named_map in self.maps]

    def points(self) -> Points:
        """Return the vertex or voxel of each column.

        nibabel's `from_index_mapping` takes 20 times as long, and ignores the affine's unit.
        """
        columns = self.matrix.get_index_map(_COLUMNS)
        # A brain model is the run of columns of one structure, such as the left cortex.
        models = sorted(columns.brain_models, key=lambda model: model.index_offset)
        if not models:
            raise InputError(
                f"{self.path} holds no vertices. Name it as its kind, as in .ptseries.nii."
            )
        grid, affine = _voxel_grid(columns.volume)
        require_readable_size(self.path, grid.tolist(), "a volume")
        mesh_sizes = [model.surface_number_of_vertices or 0 for model in models]
        for mesh_size in mesh_sizes:
            require_readable_size(self.path, [mesh_size], "a mesh")
        names = [model.brain_structure.removeprefix(_STRUCTURE_PREFIX) for model in models]
        numbers = [_point_numbers(model, grid) for model in models]
        return Points(
            structures=np.array(names),
            mesh_sizes=np.array(mesh_sizes),
            structure=np.repeat(np.arange(len(models)), list(map(len, numbers))),
            number=np.concatenate(numbers),
            grid=grid,
            affine=affine,
        )

    def chunks(self) -> Iterator[Array]:
        """Yield (n_points, n_volumes) values for a few points at a time, as the file has them."""
        dtype = self.nifti_header.get_data_dtype()
        n_volumes, n_points = self.shape
        slope, intercept = self.nifti_header.get_slope_inter()
        is_scaled = (slope or 1, intercept or 0) != (1, 0)
        points_at_once = max(_VALUES_AT_ONCE // n_volumes, 1)
        with reading(self.path, "a CIFTI file"), self.path.open("rb") as file:
            file.seek(self.nifti_header.get_data_offset())
            for start in range(0, n_points, points_at_once):
                chunk = np.empty((min(points_at_once, n_points - start), n_volumes), dtype)
                n_bytes_read = file.readinto(chunk.reshape(-1).view(np.uint8).data)
                if n_bytes_read < chunk.nbytes:
                    raise EOFError("it ends early")
                yield chunk * slope + intercept if is_scaled else chunk


def _voxel_grid(volume: Any) -> tuple[Array, Array]:
    """Return the (3,) shape of the voxels' grid and its (4, 4) affine, in millimetres."""
    if not volume:  # a file of the cortex alone
        return np.ones(3, int), np.eye(4)
    transform = volume.transformation_matrix_voxel_indices_ijk_to_xyz
    affine = np.array(transform.matrix, float)
    affine[:3] *= 10.0 ** (transform.meter_exponent + 3)  # its unit is 10^exponent metres
    return np.array(volume.volume_dimensions), affine


def _point_numbers(model: Any, grid: Array) -> Array:
    """Return (n_points,) a structure's vertices, or else its voxels' flat positions in the grid."""
    if model.surface_number_of_vertices:
        return np.array(list(model.vertex_indices))
    return np.asarray(np.ravel_multi_index(np.array(list(model.voxel_indices_ijk)).T, tuple(grid)))


def read_cifti(path: Path) -> Grid:
    """Return a parcellated series, matrix or set of maps, with a column for each parcel."""
    cifti = Cifti.open(path)
    names = [parcel.name for parcel in cifti.matrix.get_index_map(_COLUMNS).parcels]
    if not names:
        raise InputError(
            f"{path} holds vertices, not parcels. Samples can be .dtseries.nii or .dscalar.nii, "
            "with a .dlabel.nii as `parcellation.atlas`."
        )
    values = np.vstack(list(cifti.chunks())).T.astype(float)
    return Grid(
        values,
        column_names=names,
        regions_in_columns=True,
        tr=cifti.tr,
        map_names=cifti.map_names or None,
    )


def dense_scalar_bytes(values: Array, names: list[str], points: Points) -> bytes:
    """Return the content of a `.dscalar.nii` that holds these (n_maps, n_points) values."""
    from nibabel import cifti2

    voxels = np.full((len(points), 3), -1)
    voxels[points.are_voxels] = points.voxels
    has_voxels = points.are_voxels.any()
    columns = cifti2.BrainModelAxis(
        name=np.char.add(_STRUCTURE_PREFIX, points.structures)[points.structure],
        voxel=voxels,
        vertex=np.where(points.are_voxels, -1, points.number),
        affine=points.affine if has_voxels else None,
        volume_shape=tuple(points.grid.tolist()) if has_voxels else None,
        nvertices={_STRUCTURE_PREFIX + name: size for name, size in points.meshes.items()},
    )
    image = cifti2.Cifti2Image(values, (cifti2.ScalarAxis(names), columns))
    image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
    return image.to_bytes()
