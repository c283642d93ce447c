"""Confounds files: which columns to regress out and which volumes to censor.

The strategies `simple`, `scrubbing` and `compcor` are nilearn's, on fMRIPrep's names for columns.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.file_access import reading
from graphfmri.data.formats.text_matrices import read_text_grid
from graphfmri.data.sources.dataset import Denoise, Denoising
from graphfmri.data.sources.listing import Scan
from graphfmri.data.study.scans import sidecars
from graphfmri.data.table.columns import column_key
from graphfmri.errors import InputError, suggest
from graphfmri.numerics.series.cleaning import scrub

_DISPLACEMENT = "framewise_displacement"
_ONLY_DISPLACEMENT = re.compile(r"FDPower|displacement-power")  # C-PAC's files have no header
_GLOBAL_SIGNAL = re.compile(r"global(_?signal)?|gs")
_MOTION = [f"{motion}_{axis}" for motion in ("trans", "rot") for axis in "xyz"]
_TISSUES = ["csf", "white_matter"]
_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
"""With these, 6 motion parameters become 24, and 2 tissues 8."""

# The limits of `scrubbing`, which the methods paragraph states.
_MAX_DISPLACEMENT_MM = 0.5
_MAX_STD_DVARS = 1.5
_SHORTEST_STRETCH = 5

STRATEGY_DESCRIPTIONS = {
    "simple": "24 motion parameters, the white-matter and CSF signals and cosine drifts were "
    "regressed out of each run",
    "scrubbing": "24 motion parameters, 8 white-matter and CSF terms and cosine drifts were "
    f"regressed out of each run; volumes with a framewise displacement over {_MAX_DISPLACEMENT_MM} "
    f"mm or a standardised DVARS over {_MAX_STD_DVARS} were censored, as were stretches of fewer "
    f"than {_SHORTEST_STRETCH} volumes between them",
    "compcor": "24 motion parameters, the anatomical CompCor components and cosine drifts were "
    "regressed out of each run",
}


@dataclass(frozen=True, eq=False)
class Confounds:
    """The columns of a confounds file. One without a header has the columns 1, 2, and so on."""

    path: Path
    columns: dict[str, Array]
    """Each (n_volumes,), by the `column_key` of its name."""
    has_header: bool

    @classmethod
    def read(cls, path: Path, n_volumes: int | None = None) -> "Confounds":
        """Return a file's columns. With `n_volumes`, it must have that many rows."""
        grid = read_text_grid(path, every_column=True)
        if n_volumes not in (None, len(grid.values)):
            raise InputError(
                f"{path} has {len(grid.values)} rows, but its run has {n_volumes} volumes. They "
                "must match row for row; if volumes were dropped, drop the same rows."
            )
        names = grid.column_names or [str(index + 1) for index in range(grid.values.shape[1])]
        columns: dict[str, Array] = {}
        for key, values in zip(map(column_key, names), grid.values.T, strict=True):
            # A repeated name gets its column's number, so that `all` still takes both.
            unique_key = f"{key}.{len(columns) + 1}" if key in columns else key
            columns[unique_key] = values
        return cls(path, columns, has_header=grid.column_names is not None)

    @property
    def n_volumes(self) -> int:
        return len(next(iter(self.columns.values())))

    def mean_displacement(self) -> float | None:
        """Return the mean framewise displacement; the filtered one if any, as XCP-D uses that."""
        names = [f"{_DISPLACEMENT}_filtered", _DISPLACEMENT, "framewisedisplacement"]
        if _ONLY_DISPLACEMENT.search(self.path.name):
            names += self.columns
        values = next((self.columns[name] for name in names if name in self.columns), None)
        if values is None:
            return None
        known = values[np.isfinite(values)]
        return float(known.mean()) if known.size else None

    def includes_global_signal(self, denoising: Denoising) -> bool:
        """Return whether the global signal is among the columns that `denoising` regresses out."""
        return any(
            _GLOBAL_SIGNAL.fullmatch(column_key(name)) for name in self._regressor_names(denoising)
        )

    def regressors(self, denoising: Denoising) -> Array | None:
        """Return the (n_volumes, n_confounds) columns to regress out, or None if there are none."""
        names = self._regressor_names(denoising)
        if not names:
            return None
        values = np.column_stack([self._column(name, denoising) for name in names])
        values[0] = np.where(np.isnan(values[0]), values[1], values[0])  # derivatives start as n/a
        empty_cells = np.argwhere(~np.isfinite(values))
        if len(empty_cells):
            volume, column = empty_cells[0]
            raise InputError(
                f"{self.path}: `{names[column]}` has no value at volume {volume + 1}. Fill it in, "
                "or choose other columns under `dataset.denoise`."
            )
        return values

    def kept(self, denoising: Denoising) -> Array:
        """Return (n_volumes,) False before the steady state, and where `scrubbing` censors."""
        kept = np.ones(self.n_volumes, bool)
        if denoising == "scrubbing":
            moved = self._column(_DISPLACEMENT, denoising) > _MAX_DISPLACEMENT_MM
            jumped = self._column("std_dvars", denoising) > _MAX_STD_DVARS
            kept = scrub(moved | jumped, _SHORTEST_STRETCH)
        for name in self._names_starting("non_steady_state"):
            kept &= self.columns[name] != 1
        return kept

    def _regressor_names(self, denoising: Denoising) -> list[str]:
        if isinstance(denoising, Denoise):
            return list(self.columns) if denoising.columns == ["all"] else denoising.columns
        if denoising == "compcor":
            physiological = self._combined_components()
        elif denoising == "scrubbing":
            physiological = _expanded(_TISSUES)
        else:
            physiological = _TISSUES
        return [*_expanded(_MOTION), *physiological, *self._names_starting("cosine")]

    def _combined_components(self) -> list[str]:
        """Return the names of the aCompCor components of white matter and CSF together."""
        sidecar = self.path.with_suffix(".json")
        with reading(sidecar, "fMRIPrep's description of the confounds"):
            described = json.loads(sidecar.read_bytes())
            names = [
                name
                for name in self._names_starting("a_comp_cor")
                if described.get(name, {}).get("Mask") == "combined"
            ]
        if not names:
            raise InputError(
                f"{sidecar} lists no aCompCor component of the combined mask. Choose another "
                "`dataset.denoise`."
            )
        return names

    def _names_starting(self, prefix: str) -> list[str]:
        return [name for name in self.columns if name.startswith(prefix)]

    def _column(self, name: str, denoising: Denoising) -> Array:
        """Return a (n_volumes,) column, or refuse the `denoising` that asks for it."""
        if column_key(name) in self.columns:
            return self.columns[column_key(name)]
        if isinstance(denoising, Denoise):
            raise InputError(f"{self.path} has no column '{name}'. {suggest(name, self.columns)}")
        raise InputError(
            f"{self.path} has no column '{name}', which `denoise: {denoising}` expects from "
            "fMRIPrep. Name your own, as in `denoise: {columns: [csf, wm]}` or `{columns: all}`."
        )


def mean_displacement(scan: Scan, *tables: Confounds | None) -> float | None:
    """Return a scan's mean framewise displacement, from the first table with one or a sidecar."""
    means = (table.mean_displacement() for table in tables if table)
    mean = next((mean for mean in means if mean is not None), None)
    return sidecars.mean_displacement(scan) if mean is None else mean


def read_outliers(path: Path) -> Array:
    """Return (n_volumes,) True at each volume that XCP-D censored."""
    columns = Confounds.read(path).columns
    # Failing these names, the flags are the first column.
    names = ["denoising", f"{_DISPLACEMENT}_filtered", _DISPLACEMENT, *columns]
    flags = next(columns[name] for name in names if name in columns)
    if not np.isin(flags, (0, 1)).all():
        raise InputError(f"{path} should hold 0 or 1 for each volume. Copy it again from XCP-D.")
    return flags == 1


def _expanded(names: list[str]) -> list[str]:
    return [name + expansion for name in names for expansion in _EXPANSIONS]
