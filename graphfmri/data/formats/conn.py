"""The regional series and matrices of the CONN toolbox."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array, Arrays

_NO_REGION = re.compile(
    r"Gr[ae]y Matter|White Matter|CSF|realignment|scrubbing|Q[AC]_.*|Effect of .*"
)


def is_connectivity_result(file: object) -> bool:
    """Whether it is named as CONN's `Z`: Fisher's z of correlations, or else betas."""
    return isinstance(file, Path) and bool(re.fullmatch(r"resultsROI_.*\.mat", file.name))


def is_undenoised_series(file: object) -> bool:
    """Whether it is named as the series of CONN's setup step. Denoised ones have a `Condition`."""
    name = file.name if isinstance(file, Path) else ""
    return bool(re.fullmatch(r"ROI_Subject\d+_Session\d+\.mat", name))


def is_conn(arrays: Mapping[str, Array]) -> bool:
    """Whether these are the arrays of one of CONN's files of series or of matrices."""
    names = arrays.get("names")
    if names is None or names.dtype.kind != "U":
        return False
    data = arrays.get("data")
    if data is not None and data.dtype.kind == "O" and data.size == names.size:
        # A cell array of people, with their names, holds matrices and not single columns.
        return 2 * sum(cell.ndim == 2 and cell.shape[1] == 1 for cell in data.flat) > data.size
    return "Z" in arrays and "names2" in arrays


def conn_regions(arrays: Mapping[str, Array]) -> Arrays:
    """The one array of a file that is about its regions, and their names."""
    names = arrays["names"].ravel()
    if "Z" in arrays:
        targets = arrays["names2"].ravel().tolist()  # the sources, and often more
        return {"Z": arrays["Z"][:, [targets.index(name) for name in names]], "names": names}
    cells, places = arrays["data"].ravel(), arrays.get("xyz", np.empty(0))
    regions = np.array([not _NO_REGION.fullmatch(name) for name in names])
    if places.dtype.kind == "O" and places.size == names.size:  # covariates are nowhere
        regions &= [place.size == 3 and np.isfinite(place).all() for place in places.flat]
    # Any further columns of a region are its principal components.
    series = np.column_stack([cell[:, 0] for cell in cells[regions]]).astype(float)
    if "conditionweights" in arrays:
        series[_first_cell(arrays["conditionweights"]).ravel() <= 0] = np.nan
    return {"data": series, "names": names[regions]}


def _first_cell(array: Array) -> Array:
    return array.flat[0] if array.dtype.kind == "O" else array
