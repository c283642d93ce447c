"""Finding the files that belong to a scan by their BIDS-style names."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from graphfmri.io.columns import label_key
from graphfmri.io.surfaces import is_surface
from graphfmri.sources.dataset import Dataset
from graphfmri.sources.listing import Scan

FMRIPREP_BOLD, XCPD_BOLD = "desc-preproc_bold", "desc-denoised_bold"
PROCESSING = (
    *("space", "res", "den", "atlas", "seg", "stat", "meas", "desc", "echo", "rec", "part"),
    *("reg", "filt", "feature", "setting", "hash"),
)
"""Entities that say how a recording was processed."""

_CONFOUNDS_ENDINGS = ("desc-confounds_timeseries.tsv", "desc-confounds_regressors.tsv")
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


def is_from_giga_connectome(path: Path) -> bool:
    own = entities(path)
    return is_parcellated(path) and (
        "meas" in own or bool(re.match("denoise[A-Z]", own.get("desc", "")))
    )


class Companions:
    """Applies BIDS inheritance: a file belongs to every scan whose name holds all its parts."""

    def __init__(self) -> None:
        self._indexes: dict[tuple[Path, str], dict[_Parts, Path]] = {}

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

    def scan(
        self,
        path: Path,
        options: Dataset,
        tr: float | None = None,
        events: Path | dict[str, Path] | None = None,
        confounds: Path | None = None,
    ) -> Scan:
        """The file at `path` with the files beside it, for whatever is not given."""
        from_fmriprep = is_from_fmriprep(path)
        from_xcpd = is_parcellated(path) or stem(path).endswith(XCPD_BOLD)
        if confounds is None and (from_fmriprep or options.denoise):
            confounds = self.first(path, *_CONFOUNDS_ENDINGS)
        return Scan(
            path,
            tr,
            _existing(path, f"{stem(path)}.json", f"{_without_atlas(stem(path))}.json"),
            (events or self.first(path, "events.tsv", "events.csv")) if options.events else None,
            confounds,
            motion=self.first(path, "desc-filtered_motion.tsv", "motion.tsv")
            if from_xcpd
            else None,
            outliers=self.first(path, "outliers.tsv") if from_xcpd else None,
            mask=_brain_mask(path) if from_fmriprep and not is_surface(path) else None,
        )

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


def _without_atlas(name: str) -> str:
    """giga_connectome writes one sidecar for all atlases."""
    return re.sub(r"_(seg|atlas)-[^_]*", "", name)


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
