"""The matrices of AFNI's 3dNetCorr."""

import re
from pathlib import Path

import numpy as np

from graphfmri.data.file_access import reading
from graphfmri.data.formats.grid import Grid
from graphfmri.errors import InputError, suggest

_FIRST_LINE = re.compile(rb"#\s*\d+\s*#\s*Number of network ROIs")


def is_netcc(path: Path) -> bool:
    """Return whether the file begins as 3dNetCorr's do, whatever its extension."""
    with reading(path, "text"), path.open("rb") as file:
        return bool(_FIRST_LINE.match(file.read(100)))


def read_netcc(path: Path, variable: str | None) -> Grid:
    """Return the matrix under the title `variable`, such as `PC`, or else the correlations, `CC`.

    The file has the number of regions, the number of matrices, a line of the regions' names or
    labels, and then each matrix under a line such as `# CC`.
    """
    title = variable or "CC"
    with reading(path, "a .netcc file"):
        size_line, _, *lines = filter(str.strip, path.read_text(encoding="utf-8").splitlines())
        n_regions = int(size_line.split("#")[1])
        position_of_title = {
            line.strip("# \t"): position
            for position, line in enumerate(lines)
            if line.startswith("#")
        }
        position_of_title.pop("WITH_ROI_LABELS", None)  # which heads the names, and no matrix
        if title not in position_of_title:
            raise InputError(f"{path} has no matrix '{title}'. {suggest(title, position_of_title)}")
        start = position_of_title[title] + 1
        values = np.loadtxt(lines[start : start + n_regions]).reshape(n_regions, n_regions)
        names = next(line for line in lines if not line.startswith("#")).split()
    return Grid(
        values,
        column_names=names if len(names) == n_regions else None,
        kind="fisher_z" if title == "FZ" else "matrix",
    )
