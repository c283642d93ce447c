"""Parcellated CIFTI files."""

from pathlib import Path
from typing import Any

from graphfmri.errors import InputError
from graphfmri.io.files import reading
from graphfmri.io.grid import Grid, plausible_tr


def read_cifti(path: Path) -> Grid:
    from nibabel import cifti2

    with reading(path, "a CIFTI file"):
        image: Any = cifti2.Cifti2Image.from_filename(path)
        rows, columns = map(image.header.get_axis, range(2))
        if not isinstance(columns, cifti2.ParcelsAxis):
            raise InputError(
                f"{path} holds vertices, not parcels. Parcellate it first, for example with "
                "`wb_command -cifti-parcellate`."
            )
        timed = isinstance(rows, cifti2.SeriesAxis) and rows.unit == "SECOND"
        return Grid(
            image.get_fdata(),
            column_names=columns.name.tolist(),
            regions_in_columns=True,
            tr=plausible_tr(float(rows.step)) if timed else None,
        )
