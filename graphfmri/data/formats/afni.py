"""The matrices of AFNI's 3dNetCorr."""

import re
from pathlib import Path

import numpy as np

from graphfmri.data.file_access import reading
from graphfmri.data.formats.grid import Grid
from graphfmri.errors import InputError, suggest

_FIRST_LINE = re.compile(rb"#\s*\d+\s*#\s*Number of network ROIs")


def is_netcc(path: Path) -> bool:
    with reading(path, "text"), path.open("rb") as file:
        return bool(_FIRST_LINE.match(file.read(100)))


def read_netcc(path: Path, variable: str | None) -> Grid:
    """`variable` is the name above a matrix, such as `PC`; by default the correlations."""
    with reading(path, "a .netcc file"):
        size, _, *lines = filter(str.strip, path.read_text(encoding="utf-8").splitlines())
        n_regions = int(size.split("#")[1])
        titles = {line.strip("# \t"): n for n, line in enumerate(lines) if line.startswith("#")}
        titles.pop("WITH_ROI_LABELS", None)
        if (name := variable or "CC") not in titles:
            raise InputError(f"{path} has no matrix '{name}'. {suggest(name, titles)}")
        values = np.loadtxt(lines[titles[name] + 1 :][:n_regions]).reshape(n_regions, n_regions)
        names = next(line for line in lines if not line.startswith("#")).split()
    kind = "fisher_z" if name == "FZ" else "matrix"
    return Grid(values, names if len(names) == n_regions else None, kind=kind)
