"""A data frame as plain arrays, for the cache. It may be shared, so pickles will not do."""

from typing import Any

import numpy as np
import pandas as pd

from graphfmri.arrays import Array, Arrays

Described = list[dict[str, Any]]
"""Each column's `heading` and `dtype`, and the `cells` that its array points to, if it does."""


def pack_frame(frame: pd.DataFrame, name: str) -> tuple[Described, Arrays]:
    """Return a description for JSON, and arrays whose names begin with `name`."""
    described = []
    arrays = {f"{name} index": frame.index.to_numpy(int)}
    for number, (heading, column) in enumerate(frame.items()):
        description: dict[str, Any] = {"heading": heading, "dtype": str(column.dtype)}
        if isinstance(column.dtype, np.dtype) and column.dtype != object:
            values = column.to_numpy()
        else:
            values, description["cells"] = _positions_and_cells(column)
        described.append(description)
        arrays[f"{name} {number}"] = values
    return described, arrays


def unpack_frame(described: Described, arrays: Arrays, name: str) -> pd.DataFrame:
    """Return the frame that `pack_frame` was given."""
    columns = {}
    for number, description in enumerate(described):
        values = arrays[f"{name} {number}"]
        if "cells" in description:
            cells = pd.Series(description["cells"], dtype=description["dtype"])
            columns[description["heading"]] = cells.take(values).reset_index(drop=True)
        else:
            columns[description["heading"]] = pd.Series(values)
    return pd.DataFrame(columns).set_axis(arrays[f"{name} index"])


def _positions_and_cells(column: pd.Series) -> tuple[Array, list[Any]]:
    """Return (n_rows,) each row's position in a list of cells, and that list as JSON holds it."""
    is_mixed = column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) != "string"
    if is_mixed:  # 1, 1.0 and True must not become one cell
        positions = np.arange(len(column))
        cells = column.tolist()
    else:
        positions, distinct = pd.factorize(column, use_na_sentinel=False)
        cells = distinct.tolist()
    return positions.astype(np.int32), [_plain_cell(cell) for cell in cells]


def _plain_cell(cell: object) -> object:
    """Return a cell as JSON can hold it. A column's type turns None back into pandas's NA."""
    if cell is pd.NA:
        return None
    return cell.item() if isinstance(cell, np.generic) else cell
