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
    """Return whether it is named as CONN's files of `Z`: Fisher's z of correlations, or betas."""
    return isinstance(file, Path) and bool(re.fullmatch(r"resultsROI_.*\.mat", file.name))


def is_undenoised_series(file: object) -> bool:
    """Return whether it is named as the series of CONN's setup step, which are not denoised.

    Accepted: `ROI_Subject001_Session001.mat`. Refused: `ROI_Subject001_Condition001.mat`.
    """
    name = file.name if isinstance(file, Path) else ""
    return bool(re.fullmatch(r"ROI_Subject\d+_Session\d+\.mat", name))


def is_conn(arrays: Mapping[str, Array]) -> bool:
    """Return whether these are the arrays of one of CONN's files of series or of matrices.

    Accepted: `names` with a cell array `data` of one column each; `names`, `names2` and `Z`.
    Refused: `names` of people with a cell array `data` of one matrix each.
    """
    names = arrays.get("names")
    if names is None or names.dtype.kind != "U":
        return False
    data = arrays.get("data")
    if data is not None and data.dtype.kind == "O" and data.size == names.size:
        n_single_columns = sum(cell.ndim == 2 and cell.shape[1] == 1 for cell in data.flat)
        return 2 * n_single_columns > data.size
    return "Z" in arrays and "names2" in arrays


def conn_regions(arrays: Mapping[str, Array]) -> Arrays:
    """Return the `names`, with `Z` (n_regions, n_regions) or `data` (n_volumes, n_regions).

    CONN lists tissues and covariates among the regions of a series, and those are left out. Volumes
    outside the file's condition are NaN.
    """
    names = arrays["names"].ravel()
    if "Z" in arrays:
        column_names = arrays["names2"].ravel().tolist()  # those of the rows, and often more
        columns = [column_names.index(name) for name in names]
        return {"Z": arrays["Z"][:, columns], "names": names}
    cells = arrays["data"].ravel()
    centres = arrays.get("xyz", np.empty(0))
    is_region = np.array([not _NO_REGION.fullmatch(name) for name in names])
    if centres.dtype.kind == "O" and centres.size == names.size:  # a covariate has no centre
        is_region &= [centre.size == 3 and np.isfinite(centre).all() for centre in centres.flat]
    # Any further columns of a region are its principal components.
    series = np.column_stack([cell[:, 0] for cell in cells[is_region]]).astype(float)
    if "conditionweights" in arrays:
        series[_first_cell(arrays["conditionweights"]).ravel() <= 0] = np.nan
    return {"data": series, "names": names[is_region]}


def _first_cell(array: Array) -> Array:
    return array.flat[0] if array.dtype.kind == "O" else array
