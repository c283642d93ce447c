"""The same scan in two rows, found by its data and not by its file's name."""

from dataclasses import replace

from graphfmri.data.study.clean import Cleaning
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Sample, remaining
from graphfmri.errors import Problems


def check_duplicates(cleaning: Cleaning, selection: Selection, problems: Problems) -> Cleaning:
    """Add a problem for each scan that occurs twice, and return the cleaning with a note on each.

    A graph's data are never split, so nothing can leak there, and they get only the notes.
    """
    pairs = _duplicate_pairs(cleaning.samples)
    if selection.use != "unused":
        leak = "which would leak between training and test. Remove one, or correct its file."
        problems.add(*(f"{pair}, {leak}" for pair in pairs))
    return replace(cleaning, notes=[f"{pair}, so that scan counts twice." for pair in pairs])


def _duplicate_pairs(samples: list[Sample]) -> list[str]:
    """Return a clause for each row that repeats an earlier one. Cuts of one run are one row."""
    first_places: dict[str, str] = {}
    pairs = []
    for sample in remaining(samples):
        place = sample.place_and_file
        for scan_hash in sample.scans:
            first_place = first_places.setdefault(scan_hash, place)
            if first_place != place:
                pairs.append(f"{first_place} and {place} hold the same data")
    return list(dict.fromkeys(pairs))
