"""What happened to the samples: the rows of `quality.csv`, and the notes that count them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import pandas as pd

from graphfmri.data.brain.domain import Domain
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.scans.lost_volumes import HOW_TO_STATE_DROPPED
from graphfmri.data.study.scans.runs import MIN_VOLUMES, Run
from graphfmri.data.study.study import Sample, remaining
from graphfmri.errors import InputError, counted, list_with_count, list_with_dots, plural

_MOST_SAMPLES_NAMED = 5
_MOST_REGIONS_NAMED = 5


def quality_table(all_samples: list[Sample], dataset: Dataset) -> pd.DataFrame:
    """Return the table of `quality.csv`: a row for each sample, those left out included."""

    def each(field: str) -> list[object]:
        return [getattr(sample, field) for sample in all_samples]

    positions = [None if sample.position < 0 else sample.position for sample in all_samples]
    columns = {
        "sample": pd.array(positions, "Int64"),
        "subject": each("subject"),
        "file": each("file"),
    }
    if dataset.events:
        columns["condition"] = [sample.columns.get(dataset.events.column) for sample in all_samples]
    columns |= {
        "volumes": each("volumes"),
        "censored_volumes": each("censored"),
        "cropped_volumes": each("cropped"),
        "flat_regions": each("flat_regions"),
        "missing_regions": each("missing_regions"),
        "tr": pd.Series(each("tr"), dtype=float),
        "mean_fd": pd.Series(each("mean_fd"), dtype=float),
        "left_out": [str(sample.left_out or "") for sample in all_samples],
    }
    return pd.DataFrame(columns)


def require_remaining(samples: Collection[Sample]) -> list[Sample]:
    """Return the samples that are not left out. If there is none, refuse with the reasons."""
    usable = remaining(samples)
    if not usable:
        reasons = _left_out_notes(samples, with_names=True)
        raise InputError(" ".join(["No sample is left.", *reasons]))
    return usable


def data_notes(
    all_samples: list[Sample], runs: list[Run], domain: Domain, with_names: bool
) -> list[str]:
    """Return sentences that count what was left out, flat, missing, censored, cropped or ignored.

    `with_names`, they also name some of the samples that were left out.
    """
    samples = remaining(all_samples)
    notes = _left_out_notes(all_samples, with_names)
    notes += _global_signal_notes(runs)
    notes += _node_notes(samples, domain)
    notes += _volume_notes(samples)
    notes += _event_notes(samples, runs)
    return notes


def _left_out_notes(all_samples: Iterable[Sample], with_names: bool) -> list[str]:
    """Return a sentence for each reason for which samples were left out."""
    by_reason = defaultdict(list)
    for sample in all_samples:
        if sample.left_out:
            by_reason[str(sample.left_out)].append(sample)
    notes = []
    for reason, group in by_reason.items():
        names = list(dict.fromkeys(map(_short_name, group)))
        which = f" ({list_with_dots(names, _MOST_SAMPLES_NAMED)})" if with_names else ""
        notes.append(f"Left out {counted(len(group), 'sample')}{which}: {reason}.")
    return notes


def _short_name(sample: Sample) -> str:
    """Return the name of a sample's file, after the person's id unless it has that already."""
    name = Path(sample.file).name
    return name if sample.subject in name else f"{sample.subject} {name}".strip()


def _global_signal_notes(runs: list[Run]) -> Iterator[str]:
    """Yield a note if the global signal is known to have been regressed out."""
    answers = {run.without_global_signal for run in runs}
    if True in answers:
        yield f"The global signal was regressed out{' in some runs' if False in answers else ''}."


def _node_notes(samples: list[Sample], domain: Domain) -> Iterator[str]:
    """Yield notes on flat and missing nodes. Regions that every sample lacks are named."""
    nodes = plural(domain.noun)
    all_counted = counted(len(samples), "sample")
    flat = [sample.flat_regions for sample in samples if sample.flat_regions]
    if flat:
        edges = " They have no edges in those samples." if domain.keeps_series else ""
        yield (
            f"In {len(flat)} of {all_counted}, some {nodes} have a constant signal (at most "
            f"{max(flat)} in one sample).{edges}"
        )
    missing = [sample.missing_regions for sample in samples if sample.missing_regions]
    if missing:
        yield (
            f"In {len(missing)} of {all_counted}, some {nodes} have no data (at most "
            f"{max(missing)} in one sample)."
        )
    absent_in_all = frozenset.intersection(*(sample.absent for sample in samples))
    if absent_in_all and domain.noun == "region":
        names = [f"'{domain.names[region]}'" for region in sorted(absent_in_all)]
        yield f"No sample has a signal in {list_with_count(names, _MOST_REGIONS_NAMED)}."


def _volume_notes(samples: list[Sample]) -> Iterator[str]:
    """Yield notes on censored and cropped volumes."""
    censored = [sample.censored for sample in samples if sample.censored]
    if censored:
        all_counted = counted(len(samples), "sample")
        yield f"Censored {counted(sum(censored), 'volume')} in {len(censored)} of {all_counted}."
    # By origin, since a series is cropped once, before it is cut into windows.
    cropped = {sample.origin: sample.cropped for sample in samples if sample.cropped}
    if cropped:
        n_series = len({sample.origin for sample in samples})
        shortest = min(sample.volumes for sample in samples)
        yield (
            f"Cropped {len(cropped)} of {n_series} series, by up to {max(cropped.values())} "
            f"volumes (`dataset.length`). The shortest sample now has {shortest}. If a few short "
            "scans cause this, leave them out with `dataset.min_volumes`."
        )


def _event_notes(samples: list[Sample], runs: list[Run]) -> Iterator[str]:
    """Yield notes on events that were ignored, that may be misplaced, or that are too brief."""
    n_unused = sum(run.unused_events for run in runs)
    if n_unused:
        yield f"Ignored {counted(n_unused, 'event')} with no timing, condition or volume."
    unsure_runs = [run for run in runs if run.cuts and run.lost.start_is_assumed]
    if unsure_runs:
        yield (
            f"Nothing says whether the tool that wrote {counted(len(unsure_runs), 'run')} dropped "
            "volumes, so onsets count from the first that is there. The raw images in "
            f"`dataset.raw` would show it. {HOW_TO_STATE_DROPPED}"
        )
    segments = [segment for sample in samples for segment in sample.segments if segment.by_events]
    blocks = [block for segment in segments for block in segment.blocks]
    n_brief = sum(stop - start < MIN_VOLUMES for start, stop in blocks)
    if n_brief:
        yield (
            f"{n_brief} of {counted(len(blocks), 'block')} have under {MIN_VOLUMES} volumes, and "
            "add nothing to a graph."
        )
