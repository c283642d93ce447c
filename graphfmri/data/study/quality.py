"""What happened to the data: the rows of `quality.csv`, console notes and methods sentences."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from graphfmri.data.brain.domain import Domain
from graphfmri.data.sources.dataset import Dataset, Denoise
from graphfmri.data.study.scans.confounds import STRATEGY_DESCRIPTIONS
from graphfmri.data.study.scans.lost_volumes import STATE_DROPPED
from graphfmri.data.study.scans.runs import MIN_VOLUMES, Run
from graphfmri.data.study.study import Matching, Sample, remaining
from graphfmri.errors import InputError, counted, plural

_DENOISING_CITATION = (
    "Wang HT et al. (2024). Continuous evaluation of denoising strategies in resting-state fMRI "
    "connectivity using fMRIPrep and Nilearn. PLOS Computational Biology 20, e1011942."
)
_NAMED_IN_A_NOTE = 5


def quality_table(everything: list[Sample], dataset: Dataset) -> pd.DataFrame:
    def each(name: str) -> list[object]:
        return [getattr(sample, name) for sample in everything]

    positions = [None if c.position < 0 else c.position for c in everything]
    columns = {
        "sample": pd.array(positions, "Int64"),
        "subject": each("subject"),
        "file": each("file"),
    }
    if dataset.events:
        columns["condition"] = [c.columns.get(dataset.events.column) for c in everything]
    return pd.DataFrame(
        columns
        | {
            "volumes": each("volumes"),
            "censored_volumes": each("censored"),
            "cropped_volumes": each("cropped"),
            "flat_regions": each("flat_regions"),
            "missing_regions": each("missing_regions"),
            "tr": pd.Series(each("tr"), dtype=float),
            "mean_fd": pd.Series(each("mean_fd"), dtype=float),
            "left_out": [str(sample.left_out or "") for sample in everything],
        }
    )


def usable(samples: Collection[Sample]) -> list[Sample]:
    if left := remaining(samples):
        return left
    raise InputError(" ".join(["No sample is left.", *_left_out_notes(samples)]))


def _left_out_notes(everything: Iterable[Sample], with_names: bool = True) -> list[str]:
    by_reason = defaultdict(list)
    for sample in everything:
        if sample.left_out:
            by_reason[str(sample.left_out)].append(sample)
    notes = []
    for reason, group in by_reason.items():
        names = list(dict.fromkeys(map(_short_name, group)))
        more = ", ..." if len(names) > _NAMED_IN_A_NOTE else ""
        listed = ", ".join(names[:_NAMED_IN_A_NOTE]) + more
        which = f" ({listed})" if with_names else ""
        notes.append(f"Left out {counted(len(group), 'sample')}{which}: {reason}.")
    return notes


def data_notes(
    everything: list[Sample], runs: list[Run], domain: Domain, with_names: bool
) -> list[str]:
    """Counts of what happened to the samples, perhaps with the names of some that were left out."""
    samples = remaining(everything)
    notes = _left_out_notes(everything, with_names)
    notes += _global_signal(runs) if any(run.without_global_signal for run in runs) else []
    of_all = f"of {counted(len(samples), 'sample')}"
    if flat := [sample.flat_regions for sample in samples if sample.flat_regions]:
        what = (
            f"Flat {plural(domain.noun)}, whose edges are 0"
            if domain.keeps_series
            else f"Flat {plural(domain.noun)}"
        )
        notes.append(f"{what}: up to {max(flat)} in {len(flat)} {of_all}.")
    if missing := [sample.missing_regions for sample in samples if sample.missing_regions]:
        what = plural(domain.noun).capitalize()
        notes.append(f"{what} without data: up to {max(missing)} in {len(missing)} {of_all}.")
    if censored := [sample.censored for sample in samples if sample.censored]:
        notes.append(f"Censored {counted(sum(censored), 'volume')} in {len(censored)} {of_all}.")
    if cropped := {sample.origin: sample.cropped for sample in samples if sample.cropped}:
        notes.append(
            f"Cropped {len(cropped)} of {len({sample.origin for sample in samples})} series, by up "
            f"to {max(cropped.values())} volumes (`dataset.length`). The shortest sample now has "
            f"{min(sample.volumes for sample in samples)}; `dataset.min_volumes` leaves out short "
            "ones before they can crop the others."
        )
    if unused := sum(run.unused_events for run in runs):
        notes.append(f"Ignored {counted(unused, 'event')} with no timing, condition or volume.")
    if assumed := sum(bool(run.cuts) and run.lost.start_is_assumed for run in runs):
        notes.append(
            f"Nothing says whether the tool that wrote {counted(assumed, 'run')} dropped volumes, "
            "so onsets count from the first that is there. The raw images in `dataset.raw` would "
            f"show it. {STATE_DROPPED}"
        )
    segments = [segment for sample in samples for segment in sample.segments if segment.by_events]
    blocks = [block for segment in segments for block in segment.blocks]
    if brief := sum(stop - start < MIN_VOLUMES for start, stop in blocks):
        notes.append(
            f"{brief} of {counted(len(blocks), 'block')} have under {MIN_VOLUMES} volumes, and add "
            "nothing to a graph."
        )
    return notes


def methods_sentences(
    dataset: Dataset, runs: list[Run], samples: list[Sample], matching: Matching
) -> list[str]:
    sentences = [_denoising(name, dataset) for name in sorted({run.denoising for run in runs})]
    sentences += _global_signal(runs)
    if any(sample.censored for sample in samples):
        sentences.append(
            "Censored volumes were interpolated before any filtering and dropped afterwards."
        )
    if events := dataset.events:
        lag = f", shifted by {events.lag:g} s" if events.lag else ""
        gaps = f", with the remaining time labelled '{events.gaps}'" if events.gaps else ""
        unit = "block" if events.unit == "block" else "condition of a run"
        sentences.append(
            f"Runs were cut by their events{lag}{gaps}; each {unit} was one sample. For graphs, "
            "blocks were detrended one by one and concatenated; activity was their mean after "
            "detrending and z-scoring the run."
        )
        if any(run.lost.dropped for run in runs):
            sentences.append("Onsets allowed for the volumes dropped from the start of each run.")
    if dataset.combine:
        sentences.append(
            f"Each {dataset.combine}'s runs of one condition were centred, scaled alike and joined."
        )
    in_blocks = matching == "blocks" and (dataset.events or dataset.combine)
    if in_blocks:
        pieces = "blocks" if dataset.events else "runs"
        sentences.append(
            f"Each person's samples were matched in the number and length of their {pieces}."
        )
    if any(sample.cropped for sample in samples) and not (in_blocks and dataset.length == "match"):
        common = dataset.length != "match"
        limit = "a common number of usable volumes" if common else "each person's shortest sample"
        sentences.append(f"Series were cropped at their end to {limit}.")
    if dataset.window:
        sentences.append(f"Series were cut into consecutive windows of {dataset.window:g} s.")
    return [sentence for sentence in sentences if sentence]


def denoising_citations(runs: list[Run]) -> list[str]:
    standard = any(run.denoising in STRATEGY_DESCRIPTIONS for run in runs)
    return [_DENOISING_CITATION] if standard else []


def _denoising(name: str, dataset: Dataset) -> str:
    if name in STRATEGY_DESCRIPTIONS:
        return f"Following nilearn's '{name}' strategy, {STRATEGY_DESCRIPTIONS[name]}."
    if name == "none":
        return ""
    options = dataset.denoise if isinstance(dataset.denoise, Denoise) else Denoise(columns=["all"])
    columns = "all its confounds" if options.columns == ["all"] else ", ".join(options.columns)
    steps = {
        "linear detrending": options.detrend,
        f"a Butterworth high-pass filter at {options.high_pass} Hz": options.high_pass,
        f"a Butterworth low-pass filter at {options.low_pass} Hz": options.low_pass,
        f"regression on {columns}": options.columns,
    }
    done = [step for step, applied in steps.items() if applied]
    return f"Each run was cleaned by {'; '.join(done)}." if done else ""


def _global_signal(runs: list[Run]) -> list[str]:
    removed = {run.without_global_signal for run in runs} - {None}
    extent = " in some runs" if len(removed) > 1 else ""
    return [f"The global signal was {'' if any(removed) else 'not '}regressed out{extent}."] * bool(
        removed
    )


def _short_name(sample: Sample) -> str:
    name = Path(sample.file).name
    return name if sample.subject in name else f"{sample.subject} {name}".strip()
