"""Samples on their way into a study."""

from dataclasses import dataclass

from graphfmri.arrays import Array
from graphfmri.study.samples import Segment
from graphfmri.study.study import StoredSample


@dataclass(eq=False)
class Candidate:
    """A row of the dataset, a cut of it, or several combined. It may yet be left out."""

    place: str
    position: int
    subject: str
    columns: dict[str, str | None]
    file: str = ""
    left_out: str | None = None
    flat_regions: int = 0
    missing_regions: int = 0
    mean_fd: float | None = None
    stored: StoredSample | None = None
    origin: int = 0

    # Series only.
    segments: tuple[Segment, ...] = ()
    tr: float | None = None
    kept: Array | None = None
    """For the volumes from `start` on, after cropping."""
    start: int = 0
    cropped: int = 0

    @property
    def volumes(self) -> int:
        return 0 if self.kept is None else int(self.kept.sum())

    @property
    def censored(self) -> int:
        return 0 if self.kept is None else len(self.kept) - self.volumes


def remaining(candidates: list[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if candidate.left_out is None]
