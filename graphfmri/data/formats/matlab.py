"""MATLAB files of v4, v5 and v7.3, as arrays of numbers, of text, or of such arrays.

Each version is first listed as a tree of `Value`s, whose large arrays stay unread. The tree is then
flattened, so that callers see only named arrays, as in a NumPy archive.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.file_access import require_readable_size
from graphfmri.data.formats.matlab_outline import outline_variables
from graphfmri.data.formats.unread import PartCount, UnreadArray

Value = UnreadArray | dict[str, "Value"]
"""An array, or a struct's fields."""

_EMPTY = UnreadArray.of(np.empty(0))


def list_matlab_arrays(path: Path) -> dict[str, UnreadArray]:
    """Return the file's arrays by name.

    A struct's fields are named `struct.field`. Those of a struct array are cell arrays.
    """
    from scipy.io.matlab import matfile_version

    with path.open("rb") as file:
        major_version = matfile_version(file)[0]
    list_variables = (_v4_variables, _v5_variables, _v73_variables)[major_version]
    return dict(_flattened(list_variables(path)))


def _v4_variables(path: Path) -> dict[str, Value]:
    """Return the variables, all read. With no compression or cells, the file's size bounds them."""
    from scipy.io import loadmat

    with path.open("rb") as file:
        return {name: _from_scipy(value) for name, value in loadmat(file).items()}


def _v5_variables(path: Path) -> dict[str, Value]:
    """Return the variables, with the numeric ones unread.

    The others are read now, since SciPy can read a cell array or struct only as a whole.
    """
    from scipy.io import loadmat

    # A variable without a name is MATLAB's own record of the file's objects.
    outlines = [outline for outline in outline_variables(path) if outline.name]
    containers = [outline for outline in outlines if not outline.is_numeric and outline.shape]
    n_values = sum(outline.n_values for outline in containers)
    require_readable_size(path, [n_values], "text, cell arrays and structs")
    with path.open("rb") as file:
        content = loadmat(file, variable_names=[outline.name for outline in containers])
    variables: dict[str, Value] = {}
    for outline in outlines:
        if outline.is_numeric:
            dtype_kind = "c" if outline.is_complex else "f"
            read = partial(_read_v5_array, path, outline.name)
            variables[outline.name] = UnreadArray(outline.shape, dtype_kind, read)
        elif outline.shape:
            variables[outline.name] = _from_scipy(content[outline.name])
    return variables


def _read_v5_array(path: Path, name: str) -> Array:
    from scipy.io import loadmat

    with path.open("rb") as file:
        variable = _from_scipy(loadmat(file, variable_names=[name])[name])
    assert isinstance(variable, UnreadArray)
    return variable.read()


def _from_scipy(value: Any) -> Value:
    """Return what `loadmat` gave for one variable, cell or field as an array or a struct."""
    if hasattr(value, "toarray"):  # a sparse array
        return UnreadArray(value.shape, value.dtype.kind, partial(_dense, value))
    if type(value) is not np.ndarray:  # such as a `table` or `string`, which only MATLAB can read
        return _EMPTY
    field_names = value.dtype.names
    if field_names:
        structs: list[Value] = [
            {name: _from_scipy(struct[name]) for name in field_names} for struct in value.flat
        ]
        return _cell_array(structs, value.shape)
    if value.dtype.kind == "O":
        return _cell_array([_from_scipy(cell) for cell in value.flat], value.shape)
    if value.dtype.kind == "U":  # MATLAB pads the rows of a text to one length
        return UnreadArray.of(np.char.strip(value))
    return UnreadArray.of(value)


def _dense(sparse: Any) -> Array:
    if sparse.format == "csc":
        sparse.check_format()  # SciPy would write wherever a damaged index points
    return sparse.toarray()


def _v73_variables(path: Path) -> dict[str, Value]:
    """Return the variables, with the numeric ones unread, also within cells and structs."""
    import h5py

    with h5py.File(path) as file:
        lister = _Hdf5Lister(path, PartCount(path))
        names = [name for name in file if not name.startswith("#")]  # `#refs#` stores the cells
        return {name: lister.value(file[name], depth=0) for name in names}


@dataclass
class _Hdf5Lister:
    """Lists a v7.3 file, which is HDF5: a struct is a group, and a cell array holds references."""

    path: Path
    parts: PartCount
    _listed: dict[Any, tuple[Value, int]] = field(default_factory=dict)
    """Each container that was met, with its number of parts: many cells can refer to one."""

    def value(self, item: Any, depth: int) -> Value:
        """Return the array or struct of a dataset or group that lies within `depth` others."""
        import h5py

        if item.attrs.get("MATLAB_empty") or "MATLAB_object_decode" in item.attrs:
            return _EMPTY
        is_group = isinstance(item, h5py.Group)
        if is_group and "MATLAB_sparse" in item.attrs:
            return UnreadArray(_sparse_shape(item), "f", partial(_read_hdf5, self.path, item.ref))
        if not is_group and item.dtype.kind != "O":
            return self._array(item)

        if item in self._listed:
            value, n_parts = self._listed[item]
            self.parts.add(n_parts, depth)
            return value
        n_parts_before = self.parts.n_parts
        value = self._struct(item, depth) if is_group else self._cells(item, depth)
        self._listed[item] = (value, self.parts.n_parts - n_parts_before)
        return value

    def _struct(self, group: Any, depth: int) -> Value:
        self.parts.add(len(group), depth)
        return {name: self.value(item, depth + 1) for name, item in group.items()}

    def _cells(self, dataset: Any, depth: int) -> Value:
        self.parts.add(math.prod(dataset.shape), depth)
        references = np.asarray(dataset).T
        cells = [self.value(dataset.file[reference], depth + 1) for reference in references.flat]
        return _cell_array(cells, references.shape)

    def _array(self, dataset: Any) -> UnreadArray:
        """Return a dataset of numbers or text. Text and single numbers are read at once."""
        shape = dataset.shape[::-1]  # MATLAB stores columns first
        if dataset.attrs.get("MATLAB_class") in (b"char", "char"):
            require_readable_size(self.path, shape, "a text")
            rows = np.atleast_2d(np.asarray(dataset).T)
            return UnreadArray.of(np.array(["".join(map(chr, row)).strip() for row in rows]))
        if math.prod(shape) <= 1:
            return UnreadArray.of(np.asarray(dataset).T)
        return UnreadArray(shape, dataset.dtype.kind, partial(_read_hdf5, self.path, dataset.ref))


def _sparse_shape(group: Any) -> tuple[int, int]:
    """Return a sparse array's shape. `jc` has the start of each column, and the last one's end."""
    return int(group.attrs["MATLAB_sparse"]), len(group["jc"]) - 1


def _read_hdf5(path: Path, reference: Any) -> Array:
    """Return an array of a v7.3 file, made dense, in the shape that MATLAB shows."""
    import h5py
    from scipy.sparse import csc_array

    with h5py.File(path) as file:
        item = file[reference]
        if not isinstance(item, h5py.Group):
            return np.asarray(item).T
        shape = _sparse_shape(item)
        if "data" not in item:  # all are 0
            return np.zeros(shape)
        values = np.ravel(item["data"])
        rows = np.ravel(item["ir"]).astype(int)
        column_starts = np.ravel(item["jc"]).astype(int)
        return _dense(csc_array((values, rows, column_starts), shape))


def _cell_array(cells: list[Value], shape: tuple[int, ...]) -> Value:
    """Return the simplest value that holds these cells.

    Structs become one struct of cell arrays, and single numbers or texts become a plain array.
    """
    if len(cells) == 1:
        return cells[0]
    arrays = tuple(cell for cell in cells if isinstance(cell, UnreadArray))
    if len(arrays) < len(cells):
        structs = [cell if isinstance(cell, dict) else {} for cell in cells]
        names = dict.fromkeys(name for struct in structs for name in struct)
        return {
            name: _cell_array([struct.get(name, _EMPTY) for struct in structs], shape)
            for name in names
        }
    if all(cell.size <= 1 and cell.dtype_kind != "O" for cell in arrays):
        blank = "" if any(cell.dtype_kind == "U" for cell in arrays) else np.nan
        singles = [cell.read().item() if cell.size else blank for cell in arrays]
        return UnreadArray.of(np.array(singles).reshape(shape))
    return UnreadArray(shape, "O", read=partial(_read_cells, arrays, shape), cells=arrays)


def _read_cells(cells: tuple[UnreadArray, ...], shape: tuple[int, ...]) -> Array:
    """Return an array of arrays. It is filled one by one, since NumPy would stack equal shapes."""
    array = np.empty(len(cells), object)
    for position, cell in enumerate(cells):
        array[position] = cell.read()
    return array.reshape(shape)


def _flattened(struct: dict[str, Value], prefix: str = "") -> Iterator[tuple[str, UnreadArray]]:
    """Yield each array within a struct, at any depth, under a name such as `run.series`."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
