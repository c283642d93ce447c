"""Finding the files that belong to a scan, and the tool that wrote it, by BIDS-style names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from graphfmri.data.formats.surface_files import is_surface
from graphfmri.data.sources.bids_names import (
    FMRIPREP_BOLD,
    RECORDING,
    XCPD_BOLD,
    entities,
    is_from_fmriprep,
    is_parcellated,
    stem,
)
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Scan, ToolRecords
from graphfmri.data.table.columns import label_key

FMRIPREP = "fMRIPrep"
XCPD = "XCP-D"
HALFPIPE = "HALFpipe"
GIGA_CONNECTOME = "giga_connectome"
CPAC = "C-PAC"
TOOLS = (FMRIPREP, XCPD, HALFPIPE, GIGA_CONNECTOME, CPAC)
"""The tools whose ways of dropping and censoring volumes are known."""
_TOOLS_THAT_CENSOR = (XCPD, HALFPIPE, GIGA_CONNECTOME, CPAC)

# In each list of endings, the first that a scan has is taken.
_CONFOUNDS_ENDINGS = ("desc-confounds_timeseries.tsv", "desc-confounds_regressors.tsv")
_MOTION_ENDINGS = (
    *("desc-filtered_motion.tsv", "motion.tsv"),  # XCP-D's
    *("desc-FDPower_motion.1D", "framewise-displacement-power.1D"),  # C-PAC's
    *_CONFOUNDS_ENDINGS,
)
_XCPD_SUMMARY = re.compile(r"_(desc-linc_qc|desc-qc_bold)\.[tc]sv$")
"""XCP-D's table of a run's quality measures."""
_XCPD_NEIGHBOUR = re.compile(rf"{_XCPD_SUMMARY.pattern}|_{XCPD_BOLD}\.")
"""Files that show XCP-D to have written the series beside them, whatever that is called."""
_XCPD_NAME = re.compile(
    r"(desc-(denoised|timeseries|connectivity)_bold|stat-mean_timeseries"
    r"|stat-pearson[a-z]*_(desc-\w+_)?(relmat|boldmap)|measure-pearsoncorrelation_conmat)$"
)
"""The ends of the stems of XCP-D's images, series and matrices, over its releases."""
_MOTION_MASK = re.compile(
    r"_[^_]*(motion_mask|bold_mask(?=\.mat)|censor|scrub|tmask|outliers)[^_]*\.(mat|tsv|csv|txt|1D)$"
)
"""A list of volumes to censor: `sub-1_desc-filtered_motion_mask.mat`, but not `sub-1_mask.nii`."""

_Parts = frozenset[tuple[str, str]]
"""The parts of a file's name, as `_parts` gives them."""


class Companions:
    """Finds a scan's sidecars, events, confounds and the like.

    It follows BIDS inheritance: a file belongs to every scan whose name holds all its parts. So
    `task-faces_events.tsv` belongs to `sub-01_task-faces_run-1_bold.nii`, and
    `task-faces_run-2_events.tsv` does not.

    What a folder holds is remembered, so use one instance for all the scans of a dataset.
    """

    def __init__(self) -> None:
        self._by_parts: dict[tuple[Path, str], dict[_Parts, Path]] = {}
        self._by_recording: dict[tuple[Path, re.Pattern[str]], dict[_Parts, Path]] = {}

    def all(self, scan: Path, ending: str, folders: Sequence[Path] = ()) -> list[Path]:
        """Return the scan's files with this ending in `folders`, or else in its own folder.

        They come folder by folder, and within a folder the most specific name comes first.
        """
        parts = sorted(_parts(stem(scan)))
        companions = []
        for folder in folders or [scan.parent]:
            files = self._files_by_parts(folder, ending)
            # A folder can hold thousands of files, but a name has few subsets of its parts.
            for n_parts in sorted(set(map(len, files)), reverse=True):
                subsets = map(frozenset, combinations(parts, n_parts))
                companions += [files[subset] for subset in subsets if subset in files]
        return companions

    def first(self, scan: Path, *endings: str, folders: Sequence[Path] = ()) -> Path | None:
        """Return the foremost of the scan's files with the first of these endings that it has."""
        for ending in endings:
            companions = self.all(scan, ending, folders)
            if companions:
                return companions[0]
        return None

    def tool_of(self, path: Path) -> str | None:
        """Return the tool that the file's name or its neighbours point to, or None."""
        tool = _tool_by_name(path)
        if tool is None and self._of_same_recording(path, _XCPD_NEIGHBOUR):
            return XCPD
        return tool

    def scan(
        self,
        path: Path,
        options: Dataset,
        *,
        tr: float | None = None,
        events: Path | dict[str, Path] | None = None,
        confounds: Path | None = None,
        tool: str | None = None,
        folders: Sequence[Path] = (),
    ) -> Scan:
        """Return the scan at `path`. Whatever is not given is looked for beside it.

        `tool` is the one that wrote it, and `folders` are those whose sidecars it inherits.
        """
        from_fmriprep = is_from_fmriprep(path)
        if confounds is None and (from_fmriprep or options.denoise):
            confounds = self.first(path, *_CONFOUNDS_ENDINGS)
        if not options.events:
            events = None
        elif not events:
            events = self.first(path, "events.tsv", "events.csv")
        scan = Scan(
            path,
            tr=tr,
            sidecars=_files_beside(path, f"{stem(path)}.json"),
            events=events,
            confounds=confounds,
            mask=_brain_mask(path) if from_fmriprep and not is_surface(path) else None,
        )
        is_postprocessed = is_parcellated(path) or stem(path).endswith(XCPD_BOLD) or tool == CPAC
        if not is_postprocessed:
            return scan
        return self._with_tool_records(scan, path, options, tool or self.tool_of(path), folders)

    def _with_tool_records(
        self, scan: Scan, path: Path, options: Dataset, tool: str | None, folders: Sequence[Path]
    ) -> Scan:
        """Return the scan with what its tool recorded of motion, and of dropped volumes."""
        # A matrix shares its series' sidecar, and giga_connectome writes one for all atlases.
        inherited = self.all(path, "timeseries.json", folders)
        sidecars = tuple(dict.fromkeys([*scan.sidecars, *inherited]))
        outliers = self.first(path, "outliers.tsv")
        # The summary counts the dummy volumes, which matter only to the onsets of events.
        summary = self._of_same_recording(path, _XCPD_SUMMARY) if options.events else None
        motion_mask = None
        if tool not in _TOOLS_THAT_CENSOR and not outliers:
            motion_mask = self._of_same_recording(path, _MOTION_MASK)
        return replace(
            scan,
            sidecars=sidecars,
            motion=self.first(path, *_MOTION_ENDINGS),
            outliers=outliers,
            records=ToolRecords(tool, sidecars=sidecars, summary=summary, motion_mask=motion_mask),
        )

    def _of_same_recording(self, scan: Path, pattern: re.Pattern[str]) -> Path | None:
        """Return a file beside the scan with such a name, of the same recording in any space."""
        key = (scan.parent, pattern)
        if key not in self._by_recording:
            # Reversed, so that of several files of one recording the first by name is kept.
            paths = sorted(scan.parent.glob("sub-*"), reverse=True)
            self._by_recording[key] = {
                _recording(path): path for path in paths if pattern.search(path.name)
            }
        return self._by_recording[key].get(_recording(scan))

    def _files_by_parts(self, folder: Path, ending: str) -> dict[_Parts, Path]:
        """Return the folder's files with this ending, by the parts that come before it."""
        key = (folder, ending)
        if key not in self._by_parts:
            self._by_parts[key] = {
                _parts(path.name.removesuffix(ending)): path
                for path in sorted(folder.glob(f"*{ending}"))
                if path.name == ending or path.name.endswith(f"_{ending}")
            }
        return self._by_parts[key]


def _tool_by_name(path: Path) -> str | None:
    """Return the tool that names its files so, or None for a name that any tool might give.

    `sub-1_seg-A_stat-mean_timeseries.tsv` is XCP-D's, but `sub-1_seg-A_timeseries.tsv` is anyone's.
    """
    parts = entities(path)
    desc = parts.get("desc", "")
    if "feature" in parts:
        return HALFPIPE
    is_cpac_series = path.suffix == ".1D" and desc.startswith("Mean")
    if "reg" in parts or is_cpac_series or path.name.endswith("_correlations.tsv"):
        return CPAC
    is_giga_matrix = parts.get("meas") == "PearsonCorrelation"
    names_giga_strategy = re.match("denoise[A-Z]", desc)  # as in desc-denoiseSimple
    if is_parcellated(path) and (is_giga_matrix or names_giga_strategy):
        return GIGA_CONNECTOME
    if is_from_fmriprep(path):
        return FMRIPREP
    return XCPD if _XCPD_NAME.search(stem(path)) else None


def _files_beside(path: Path, *names: str) -> tuple[Path, ...]:
    """Return the files of these names that exist in the folder of `path`."""
    return tuple(filter(Path.is_file, map(path.with_name, names)))


def _brain_mask(path: Path) -> Path | None:
    """Return the mask that fMRIPrep wrote for this run, in the same space, if it is there."""
    name = stem(path).replace(FMRIPREP_BOLD, "desc-brain_mask")
    masks = _files_beside(path, f"{name}.nii.gz", f"{name}.nii")
    return masks[0] if masks else None


def _recording(path: Path) -> _Parts:
    """Return the parts of a name that say what was recorded, and not how it was processed."""
    return frozenset((key, value) for key, value in _parts(stem(path)) if key in RECORDING)


def _parts(name: str) -> _Parts:
    """Return a name's entities under their keys, and its other words under their positions.

    `anna_run-01` gives ("0", "anna") and ("run", "1"), so that `run-01` equals `run-1`.
    """
    parts = set()
    for position, part in enumerate(filter(None, name.split("_"))):
        key, dash, value = part.partition("-")
        if not dash:
            parts.add((str(position), part))
        elif key in ("run", "echo"):
            parts.add((key, label_key(value)))
        else:
            parts.add((key, value))
    return frozenset(parts)
