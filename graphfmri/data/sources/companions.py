"""Finding the files that belong to a scan by their BIDS-style names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Scan, ToolRecords
from graphfmri.data.table.columns import label_key

FMRIPREP = "fMRIPrep"
XCPD = "XCP-D"
HALFPIPE = "HALFpipe"
GIGA_CONNECTOME = "giga_connectome"
CPAC = "C-PAC"
TOOLS = (FMRIPREP, XCPD, HALFPIPE, GIGA_CONNECTOME, CPAC)
"""Those whose ways of dropping and censoring volumes are known."""

FMRIPREP_BOLD, XCPD_BOLD = "desc-preproc_bold", "desc-denoised_bold"
PROCESSING = (
    *("space", "res", "den", "atlas", "seg", "stat", "meas", "desc", "echo", "rec", "part"),
    *("reg", "filt", "feature", "setting", "hash"),
)
"""Entities that say how a recording was processed."""
RECORDING = ("sub", "ses", "task", "acq", "ce", "dir", "run", "scan")
"""The entities that tell one recording from another. Any other can make copies of one."""

_CONFOUNDS_ENDINGS = ("desc-confounds_timeseries.tsv", "desc-confounds_regressors.tsv")
_MOTION_ENDINGS = (
    *("desc-filtered_motion.tsv", "motion.tsv"),  # XCP-D's
    *("desc-FDPower_motion.1D", "framewise-displacement-power.1D"),  # C-PAC's
    *_CONFOUNDS_ENDINGS,
)
_XCPD_SUMMARY = re.compile(r"_(desc-linc_qc|desc-qc_bold)\.[tc]sv$")
_XCPD_NEIGHBOUR = re.compile(rf"{_XCPD_SUMMARY.pattern}|_{XCPD_BOLD}\.")
_XCPD_NAME = re.compile(
    r"(desc-(denoised|timeseries|connectivity)_bold|stat-mean_timeseries"
    r"|stat-pearson[a-z]*_(desc-\w+_)?(relmat|boldmap)|measure-pearsoncorrelation_conmat)$"
)
_MOTION_MASK = re.compile(
    r"_[^_]*(motion_mask|bold_mask(?=\.mat)|censor|scrub|tmask|outliers)[^_]*\.(mat|tsv|csv|txt|1D)$"
)
_Parts = frozenset[tuple[str, str]]
_EXTENSION = re.compile(
    r"(\.[a-z]+series|\.p[a-z]+|\.dscalar|\.dlabel)?(\.(nii|img|hdr)(\.gz)?)$"
    r"|(\.func|\.shape|\.label|\.surf)\.gii$|\.\w+$",
    re.IGNORECASE,
)


def stem(path: Path) -> str:
    return _EXTENSION.sub("", path.name)


def entities(path: Path) -> dict[str, str]:
    """The `key-value` parts of a file's name."""
    return dict(part.split("-", 1) for part in stem(path).split("_") if "-" in part)


def is_parcellated(path: Path) -> bool:
    return bool(entities(path).keys() & {"atlas", "seg"})


def is_from_fmriprep(path: Path) -> bool:
    """Its runs on the surface have no `desc`."""
    own, name = entities(path), stem(path)
    on_surface = is_surface(path) and name.endswith("_bold") and "space" in own
    return name.endswith(FMRIPREP_BOLD) or (on_surface and "desc" not in own)


def _tool_by_name(path: Path) -> str | None:
    """The tool that names its files so, or None for a name that any tool might give."""
    parts = entities(path)
    description = parts.get("desc", "")
    if "feature" in parts:
        return HALFPIPE
    is_cpac_series = path.suffix == ".1D" and description.startswith("Mean")
    if "reg" in parts or is_cpac_series or path.name.endswith("_correlations.tsv"):
        return CPAC
    is_giga_matrix = parts.get("meas") == "PearsonCorrelation"
    if is_parcellated(path) and (is_giga_matrix or re.match("denoise[A-Z]", description)):
        return GIGA_CONNECTOME
    if is_from_fmriprep(path):
        return FMRIPREP
    return XCPD if _XCPD_NAME.search(stem(path)) else None


class Companions:
    """Applies BIDS inheritance: a file belongs to every scan whose name holds all its parts."""

    def __init__(self) -> None:
        self._indexes: dict[tuple[Path, str], dict[_Parts, Path]] = {}
        self._by_recording: dict[tuple[Path, re.Pattern[str]], dict[_Parts, Path]] = {}

    def all(self, scan: Path, ending: str, folders: Sequence[Path] = ()) -> list[Path]:
        """The scan's files with this ending, nearest folder and most specific name first."""
        parts = sorted(_parts(stem(scan)))
        found = []
        for folder in folders or [scan.parent]:
            index = self._index(folder, ending)
            for size in sorted({len(key) for key in index}, reverse=True):
                subsets = map(frozenset, combinations(parts, size))
                found += [index[subset] for subset in subsets if subset in index]
        return found

    def first(self, scan: Path, *endings: str, folders: Sequence[Path] = ()) -> Path | None:
        return next((path for ending in endings for path in self.all(scan, ending, folders)), None)

    def tool_of(self, path: Path) -> str | None:
        """The tool that the file's name or its neighbours point to, if any."""
        return _tool_by_name(path) or (XCPD if self._of_same_run(path, _XCPD_NEIGHBOUR) else None)

    def scan(
        self,
        path: Path,
        options: Dataset,
        tr: float | None = None,
        events: Path | dict[str, Path] | None = None,
        confounds: Path | None = None,
        tool: str | None = None,
        folders: Sequence[Path] = (),
    ) -> Scan:
        """The file at `path` with the files beside it, for whatever is not given.

        `tool` is the one that wrote it, and `folders` are those whose sidecars it inherits.
        """
        from_fmriprep = is_from_fmriprep(path)
        if confounds is None and (from_fmriprep or options.denoise):
            confounds = self.first(path, *_CONFOUNDS_ENDINGS)
        scan = Scan(
            path,
            tr,
            _existing(path, f"{stem(path)}.json"),
            (events or self.first(path, "events.tsv", "events.csv")) if options.events else None,
            confounds,
            mask=_brain_mask(path) if from_fmriprep and not is_surface(path) else None,
        )
        if not (is_parcellated(path) or stem(path).endswith(XCPD_BOLD) or tool == CPAC):
            return scan
        tool = tool or self.tool_of(path)
        # A matrix shares its series' sidecar, and giga_connectome writes one for all atlases.
        inherited = self.all(path, "timeseries.json", folders)
        sidecars = tuple(dict.fromkeys([*scan.sidecars, *inherited]))
        outliers = self.first(path, "outliers.tsv")
        censors_itself = tool in (XCPD, HALFPIPE, GIGA_CONNECTOME, CPAC)
        records = ToolRecords(
            tool,
            sidecars,
            summary=self._of_same_run(path, _XCPD_SUMMARY) if options.events else None,
            motion_mask=None
            if censors_itself or outliers
            else self._of_same_run(path, _MOTION_MASK),
        )
        motion = self.first(path, *_MOTION_ENDINGS)
        return replace(scan, sidecars=sidecars, motion=motion, outliers=outliers, records=records)

    def _of_same_run(self, scan: Path, pattern: re.Pattern[str]) -> Path | None:
        """A file beside the scan with such a name, about the same recording in any space."""
        if (scan.parent, pattern) not in self._by_recording:
            paths = sorted(scan.parent.glob("sub-*"), reverse=True)
            self._by_recording[scan.parent, pattern] = {
                _recording(path): path for path in paths if pattern.search(path.name)
            }
        return self._by_recording[scan.parent, pattern].get(_recording(scan))

    def _index(self, folder: Path, ending: str) -> dict[_Parts, Path]:
        if (folder, ending) not in self._indexes:
            self._indexes[folder, ending] = {
                _parts(path.name.removesuffix(ending)): path
                for path in sorted(folder.glob(f"*{ending}"))
                if path.name == ending or path.name.endswith(f"_{ending}")
            }
        return self._indexes[folder, ending]


def _existing(path: Path, *names: str) -> tuple[Path, ...]:
    return tuple(other for other in map(path.with_name, dict.fromkeys(names)) if other.is_file())


def _recording(path: Path) -> _Parts:
    return frozenset((key, value) for key, value in _parts(stem(path)) if key in RECORDING)


def _brain_mask(path: Path) -> Path | None:
    name = stem(path).replace(FMRIPREP_BOLD, "desc-brain_mask")
    return next(iter(_existing(path, f"{name}.nii.gz", f"{name}.nii")), None)


def _parts(name: str) -> _Parts:
    """Entities by their key, with run-01 equal to run-1, and other words by their position."""
    parts = set()
    for position, part in enumerate(filter(None, name.split("_"))):
        key, dash, value = part.partition("-")
        if not dash:
            key, value = str(position), part
        parts.add((key, label_key(value) if key in ("run", "echo") else value))
    return frozenset(parts)
