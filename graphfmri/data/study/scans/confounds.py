"""Confounds files: which columns to regress out and which volumes to censor."""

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
_MAX_DISPLACEMENT_MM, _MAX_STD_DVARS, _SHORTEST_STRETCH = 0.5, 1.5, 5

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
    has_header: bool

    @classmethod
    def read(cls, path: Path, n_volumes: int | None = None) -> "Confounds":
        grid = read_text_grid(path, every_column=True)
        if n_volumes not in (None, len(grid.values)):
            raise InputError(
                f"{path} has {len(grid.values)} rows, but its run has {n_volumes} volumes. They "
                "must match row for row; if volumes were dropped, drop the same rows."
            )
        names = grid.column_names or [str(n + 1) for n in range(grid.values.shape[1])]
        columns: dict[str, Array] = {}
        for key, values in zip(map(column_key, names), grid.values.T, strict=True):
            columns[f"{key}.{len(columns) + 1}" if key in columns else key] = values
        return cls(path, columns, grid.column_names is not None)

    @property
    def n_volumes(self) -> int:
        return len(next(iter(self.columns.values())))

    def mean_displacement(self) -> float | None:
        """The mean framewise displacement: the filtered one if there is one, as XCP-D uses it."""
        names = [f"{_DISPLACEMENT}_filtered", _DISPLACEMENT, "framewisedisplacement"]
        if _ONLY_DISPLACEMENT.search(self.path.name):
            names += self.columns
        values = next((self.columns[name] for name in names if name in self.columns), None)
        if values is None:
            return None
        known = values[np.isfinite(values)]
        return float(known.mean()) if known.size else None

    def includes_global_signal(self, denoising: Denoising) -> bool:
        return any(_GLOBAL_SIGNAL.fullmatch(column_key(name)) for name in self._names(denoising))

    def regressors(self, denoising: Denoising) -> Array | None:
        names = self._names(denoising)
        if not names:
            return None
        values = np.column_stack([self._column(name, denoising) for name in names])
        values[0] = np.where(np.isnan(values[0]), values[1], values[0])  # derivatives start as n/a
        for volume, column in np.argwhere(~np.isfinite(values))[:1]:
            raise InputError(
                f"{self.path}: `{names[column]}` has no value at volume {volume + 1}. Fill it in, "
                "or choose other columns under `dataset.denoise`."
            )
        return values

    def kept(self, denoising: Denoising) -> Array:
        """False at volumes before the steady state, and at those that `scrubbing` removes."""
        kept = np.ones(self.n_volumes, bool)
        if denoising == "scrubbing":
            moved = self._column(_DISPLACEMENT, denoising) > _MAX_DISPLACEMENT_MM
            jumped = self._column("std_dvars", denoising) > _MAX_STD_DVARS
            kept = scrub(moved | jumped, _SHORTEST_STRETCH)
        for name in self._starting("non_steady_state"):
            kept &= self.columns[name] != 1
        return kept

    def _names(self, denoising: Denoising) -> list[str]:
        if isinstance(denoising, Denoise):
            return list(self.columns) if denoising.columns == ["all"] else denoising.columns
        extra = {
            "simple": lambda: _TISSUES,
            "scrubbing": lambda: _expanded(_TISSUES),
            "compcor": self._combined_components,
        }
        return [*_expanded(_MOTION), *extra[denoising](), *self._starting("cosine")]

    def _combined_components(self) -> list[str]:
        sidecar = self.path.with_suffix(".json")
        with reading(sidecar, "fMRIPrep's description of the confounds"):
            described = json.loads(sidecar.read_bytes())
            names = [
                name
                for name in self._starting("a_comp_cor")
                if described.get(name, {}).get("Mask") == "combined"
            ]
        if not names:
            raise InputError(
                f"{sidecar} lists no aCompCor component of the combined mask. Choose another "
                "`dataset.denoise`."
            )
        return names

    def _starting(self, prefix: str) -> list[str]:
        return [name for name in self.columns if name.startswith(prefix)]

    def _column(self, name: str, denoising: Denoising) -> Array:
        if column_key(name) in self.columns:
            return self.columns[column_key(name)]
        if isinstance(denoising, Denoise):
            raise InputError(f"{self.path} has no column '{name}'. {suggest(name, self.columns)}")
        raise InputError(
            f"{self.path} has no column '{name}', which `denoise: {denoising}` expects from "
            "fMRIPrep. Name your own, as in `denoise: {columns: [csf, wm]}` or `{columns: all}`."
        )


def mean_displacement(scan: Scan, *tables: Confounds | None) -> float | None:
    """A scan's mean framewise displacement, from the first table that has it or else a sidecar."""
    means = (table.mean_displacement() for table in tables if table)
    mean = next((mean for mean in means if mean is not None), None)
    return sidecars.mean_displacement(scan) if mean is None else mean


def read_outliers(path: Path) -> Array:
    """XCP-D's flags: True at each volume that it censored."""
    columns = Confounds.read(path).columns
    names = ["denoising", f"{_DISPLACEMENT}_filtered", _DISPLACEMENT, *columns]
    flags = next(columns[name] for name in names if name in columns)
    if not np.isin(flags, (0, 1)).all():
        raise InputError(f"{path} should hold 0 or 1 for each volume. Copy it again from XCP-D.")
    return flags == 1


def _expanded(names: list[str]) -> list[str]:
    return [name + expansion for name in names for expansion in _EXPANSIONS]
