"""MATLAB files, v5 and v7.3."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np


def matlab_arrays(path: Path) -> Iterator[tuple[str, Any]]:
    from scipy.io.matlab import loadmat, matfile_version

    with path.open("rb") as file:
        if matfile_version(file)[0] < 2:
            yield from _fields(loadmat(file, simplify_cells=True))
            return
    import h5py

    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            item = file[name]
            is_text = item.attrs.get("MATLAB_class") in (b"char", "char")
            if isinstance(item, h5py.Dataset) and not name.startswith("#") and not is_text:
                yield name.replace("/", "."), np.asarray(item).T  # MATLAB stores columns first


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, value
