"""Finding the files that belong to a scan by their BIDS-style names."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from graphfmri.datasets.columns import label_key

CONFOUNDS_ENDINGS = ("desc-confounds_timeseries.tsv", "desc-confounds_regressors.tsv")

_Parts = frozenset[tuple[str, str]]
_EXTENSION = re.compile(r"(\.[a-z]+series|\.p[a-z]+)?(\.nii(\.gz)?)$|\.\w+$", re.IGNORECASE)


def stem(path: Path) -> str:
    return _EXTENSION.sub("", path.name)


def entities(path: Path) -> dict[str, str]:
    """The `key-value` parts of a file's name."""
    return dict(part.split("-", 1) for part in stem(path).split("_") if "-" in part)


def own_sidecar(path: Path) -> tuple[Path, ...]:
    sidecar = path.with_name(f"{stem(path)}.json")
    return (sidecar,) if sidecar.is_file() else ()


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

    def events(self, scan: Path) -> Path | None:
        return self.first(scan, "events.tsv", "events.csv")

    def _index(self, folder: Path, ending: str) -> dict[_Parts, Path]:
        if (folder, ending) not in self._indexes:
            self._indexes[folder, ending] = {
                _parts(path.name.removesuffix(ending)): path
                for path in sorted(folder.glob(f"*{ending}"))
                if path.name == ending or path.name.endswith(f"_{ending}")
            }
        return self._indexes[folder, ending]


def _parts(name: str) -> _Parts:
    """Entities by their key, with run-01 equal to run-1, and other words by their position."""
    parts = set()
    for position, part in enumerate(filter(None, name.split("_"))):
        key, dash, value = part.partition("-")
        if not dash:
            key, value = str(position), part
        parts.add((key, label_key(value) if key in ("run", "echo") else value))
    return frozenset(parts)
