"""Sentences for the methods paragraph, on what was really done to the signals."""

from collections.abc import Iterator

from graphfmri.data.sources.dataset import Dataset, Denoise, Events
from graphfmri.data.study.scans.confounds import STRATEGY_DESCRIPTIONS
from graphfmri.data.study.scans.runs import Run
from graphfmri.data.study.study import Matching, Sample

_DENOISING_CITATION = (
    "Wang HT et al. (2024). Continuous evaluation of denoising strategies in resting-state fMRI "
    "connectivity using fMRIPrep and Nilearn. PLOS Computational Biology 20, e1011942."
)


def methods_sentences(
    dataset: Dataset, runs: list[Run], samples: list[Sample], matching: Matching
) -> list[str]:
    """Return sentences on denoising, censoring, events and lengths, in that order."""
    sentences = []
    for strategy in sorted({run.denoising for run in runs}):
        sentences += _denoising_sentences(strategy, dataset)
    sentences += global_signal_sentences(runs)
    if any(sample.censored for sample in samples):
        sentences.append(
            "Censored volumes were interpolated before any filtering and dropped afterwards."
        )
    if dataset.events:
        sentences += _event_sentences(dataset.events, runs)
    sentences += _length_sentences(dataset, samples, matching)
    return sentences


def denoising_citations(runs: list[Run]) -> list[str]:
    """Return the source of nilearn's strategies, if any run was denoised by one."""
    follows_nilearn = any(run.denoising in STRATEGY_DESCRIPTIONS for run in runs)
    return [_DENOISING_CITATION] if follows_nilearn else []


def global_signal_sentences(runs: list[Run]) -> list[str]:
    """Return a sentence on whether the global signal was regressed out, if that is known."""
    answers = {run.without_global_signal for run in runs} - {None}
    if not answers:
        return []
    if answers == {False}:
        return ["The global signal was not regressed out."]
    if answers == {True}:
        return ["The global signal was regressed out."]
    return ["The global signal was regressed out in some runs."]


def _denoising_sentences(strategy: str, dataset: Dataset) -> list[str]:
    """Return a sentence on one value of `Run.denoising`, unless it did nothing."""
    if strategy in STRATEGY_DESCRIPTIONS:
        return [f"Following nilearn's '{strategy}' strategy, {STRATEGY_DESCRIPTIONS[strategy]}."]
    if strategy == "none":
        return []
    options = dataset.denoise if isinstance(dataset.denoise, Denoise) else Denoise(columns=["all"])
    operations = []
    if options.detrend:
        operations.append("linear detrending")
    if options.high_pass:
        operations.append(f"a Butterworth high-pass filter at {options.high_pass} Hz")
    if options.low_pass:
        operations.append(f"a Butterworth low-pass filter at {options.low_pass} Hz")
    if options.columns:
        columns = "all its confounds" if options.columns == ["all"] else ", ".join(options.columns)
        operations.append(f"regression on {columns}")
    return [f"Each run was cleaned by {'; '.join(operations)}."] if operations else []


def _event_sentences(events: Events, runs: list[Run]) -> Iterator[str]:
    lag = f", shifted by {events.lag:g} s" if events.lag else ""
    between = f", with the remaining time labelled '{events.gaps}'" if events.gaps else ""
    unit = "block" if events.unit == "block" else "condition of a run"
    yield (
        f"Runs were cut by their events{lag}{between}; each {unit} was one sample. For graphs, "
        "blocks were detrended one by one and concatenated; activity was their mean after "
        "detrending and z-scoring the run."
    )
    if any(run.lost.dropped for run in runs):
        yield "Onsets allowed for the volumes dropped from the start of each run."


def _length_sentences(dataset: Dataset, samples: list[Sample], matching: Matching) -> Iterator[str]:
    """Yield sentences on joining, matching, cropping and windows."""
    if dataset.combine:
        yield (
            f"Each {dataset.combine}'s runs of one condition were centred, scaled alike and joined."
        )
    matches_blocks = matching == "blocks" and (dataset.events or dataset.combine)
    if matches_blocks:
        pieces = "blocks" if dataset.events else "runs"
        yield f"Each person's samples were matched in the number and length of their {pieces}."
    if any(sample.cropped for sample in samples):
        if dataset.length != "match":
            yield "Series were cropped at their end to a common number of usable volumes."
        elif not matches_blocks:
            yield "Series were cropped at their end to each person's shortest sample."
    if dataset.window:
        yield f"Series were cut into consecutive windows of {dataset.window:g} s."
