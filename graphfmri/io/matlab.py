"""MATLAB files, v5 and v7.3, as arrays of numbers, of text, or of such arrays."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri.arrays import Array


def matlab_arrays(path: Path) -> Iterator[tuple[str, Array]]:
    """A struct's fields are named `struct.field`. Those of a struct array are cell arrays."""
    from scipy.io.matlab import loadmat, matfile_version

    with path.open("rb") as file:
        if matfile_version(file)[0] < 2:
            content = loadmat(file)
            yield from _fields({k: _from_v5(v) for k, v in content.items() if k[:2] != "__"})
            return
    import h5py

    with h5py.File(path) as file:
        yield from _fields({k: _from_v73(v) for k, v in file.items() if not k.startswith("#")})


def _from_v5(value: Any) -> Any:
    if hasattr(value, "toarray"):
        return value.toarray()
    if type(value) is not np.ndarray:  # such as a `table` or `string`, which only MATLAB can read
        return np.empty(0)
    if value.dtype.names:
        structs = [{name: _from_v5(one[name]) for name in value.dtype.names} for one in value.flat]
        return structs[0] if len(structs) == 1 else _cell_array(structs, value.shape)
    if value.dtype.kind == "O":
        return _cell_array([_from_v5(cell) for cell in value.flat], value.shape)
    return np.char.strip(value) if value.dtype.kind == "U" else value


def _from_v73(item: Any) -> Any:
    import h5py

    if isinstance(item, h5py.Group):
        return {name: _from_v73(field) for name, field in item.items()}
    if item.attrs.get("MATLAB_empty") or "MATLAB_object_decode" in item.attrs:
        return np.empty(0)
    value = np.asarray(item).T  # MATLAB stores columns first
    if value.dtype.kind == "O":
        return _cell_array([_from_v73(item.file[cell]) for cell in value.flat], value.shape)
    if item.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array(["".join(map(chr, row)).strip() for row in np.atleast_2d(value)])
    return value


def _cell_array(cells: list[Any], shape: tuple[int, ...]) -> Any:
    if any(isinstance(cell, dict) for cell in cells):
        structs = [cell if isinstance(cell, dict) else {} for cell in cells]
        names = dict.fromkeys(name for struct in structs for name in struct)
        return {n: _cell_array([s.get(n, np.empty(0)) for s in structs], shape) for n in names}
    if len(cells) == 1:
        return cells[0]
    if all(cell.size <= 1 and cell.dtype.kind != "O" for cell in cells):
        words = any(cell.dtype.kind == "U" for cell in cells)
        singles = [cell.item() if cell.size else "" if words else np.nan for cell in cells]
        return np.array(singles).reshape(shape)
    array = np.empty(len(cells), object)
    for position, cell in enumerate(cells):
        array[position] = cell
    return array.reshape(shape)


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
