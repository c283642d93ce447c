"""What the signals were, and what was done to them: acquisition, denoising, events and lengths."""

from collections.abc import Iterator

from graphfmri.data.sources.dataset import Dataset, Denoise
from graphfmri.data.sources.sample_table import TableSource
from graphfmri.data.study.scans.confounds import STRATEGY_DESCRIPTIONS
from graphfmri.data.study.scans.runs import CleanedRun
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import Sample, Study
from graphfmri.options import Citation, Cite, Detail, Part, Setting
from graphfmri.report.text.methods.participants_text import for_members, samples_of
from graphfmri.report.text.methods.statements import (
    Lead,
    Statement,
    choice,
    count_of,
    fact,
    quoted,
    quoted_list,
    so_many,
    span,
)

_WANG = Citation(
    short="Wang et al. 2024",
    full="Wang HT et al. (2024). Continuous evaluation of denoising strategies in resting-state "
    "fMRI connectivity using fMRIPrep and Nilearn. PLOS Computational Biology 20, e1011942.",
)
_KINDS_IN_WORDS = {
    "map": "a map of activity",
    "matrix": "a connectivity matrix",
    "correlation": "a correlation matrix",
    "covariance": "a covariance matrix",
    "fisher_z": "a matrix of Fisher's z, turned back into correlations",
}


def describe_signals(selection: Selection, study: Study, cite: Cite) -> Iterator[Statement]:
    """Yield statements on all that lies between the files and the samples."""

    def describe_member(member: Selection) -> Iterator[Statement]:
        yield from _describe_arrays(member.dataset)
        runs = _runs_of(samples_of(member, selection, study.samples), study)
        if runs:
            yield from _describe_acquisition(runs)
        preprocessing = member.dataset.preprocessing_in_words(member.listing, cite)
        if preprocessing:
            yield Statement(preprocessing, topic="preprocessing")
        if runs:
            yield from _describe_denoising(member.dataset, runs, cite)
            yield from _describe_events(member.dataset, runs)
        else:
            kind = Setting("{}", _KINDS_IN_WORDS[member.dataset.kind or study.kind])
            yield choice("kind of data", "each sample was", kind, ", which we did not denoise")

    yield from for_members(selection, describe_member)
    if study.kind == "series":
        yield from _describe_censoring(study)
        yield from _describe_lengths(study)
        yield from _describe_flat_regions(study)


def _runs_of(samples: list[Sample], study: Study) -> list[CleanedRun]:
    """Return the runs that some of the study's samples are made of."""
    # Two people's identical files have one entry, but are two scans.
    scans = dict.fromkeys(
        (sample.subject, segment.entry) for sample in samples for segment in sample.segments
    )
    return [study.runs[entry] for _, entry in scans]


def _describe_arrays(dataset: Dataset) -> Iterator[Statement]:
    """Yield which part of each file was read, if the config chose one."""
    names = dataset.variables if isinstance(dataset, TableSource) else []
    if dataset.variable:
        names = [dataset.variable]
    if names:
        yield choice("array", "the signals were those stored as", Setting("{}", quoted_list(names)))
    if isinstance(dataset, TableSource) and dataset.triangle:
        triangle = Setting("the {} triangle", dataset.triangle)
        yield choice("triangle", "each sample's edges had been stored as", triangle, ", row by row")


def _describe_acquisition(runs: list[CleanedRun]) -> Iterator[Statement]:
    trs = [cleaned.run.tr for cleaned in runs if cleaned.run.tr]
    n_unknown = len(runs) - len(trs)
    yield fact(
        count_of("the", len(runs), "scan"),
        Detail("had {} volumes", span(len(cleaned.kept) for cleaned in runs)),
        Detail(", at a repetition time (TR) of {} s", span(trs)) if trs else None,
        Detail("(unknown in {})", so_many(n_unknown, "scan")) if trs and n_unknown else None,
    )
    n_copies = len(runs) - len({id(cleaned) for cleaned in runs})  # identical files share a run
    if n_copies:
        yield fact(
            Detail("of these scans, {} duplicated another", n_copies), ", and we kept the copies"
        )


def _describe_denoising(
    dataset: Dataset, runs: list[CleanedRun], cite: Cite
) -> Iterator[Statement]:
    """Yield each strategy that ran. By default it depends on a run's confounds file."""
    strategies = sorted({cleaned.run.denoising for cleaned in runs})
    for strategy in strategies:
        name, parts = _strategy_in_words(strategy, dataset, cite)
        if not parts:
            parts = ["we took the series as they came, without denoising them"]
        if len(strategies) == 1:
            yield choice("denoising", *parts, name=name)
        else:
            n_runs = sum(cleaned.run.denoising == strategy for cleaned in runs)
            yield fact(Detail("in {} of the scans,", n_runs), *parts)

    without_global_signal = {cleaned.run.without_global_signal for cleaned in runs} - {None}
    if without_global_signal == {False}:
        yield fact("the global signal was not regressed out")
    elif without_global_signal == {True}:
        yield fact("the global signal was among the regressors")
    elif without_global_signal:
        yield fact("the global signal was among the regressors in some scans")


def _strategy_in_words(strategy: str, dataset: Dataset, cite: Cite) -> tuple[str, list[Part]]:
    """Return the name and the clause of one value of `Run.denoising`; no clause if it is idle."""
    if strategy in STRATEGY_DESCRIPTIONS:
        name = f"nilearn's {quoted(strategy)} strategy"
        return name, [f"following {name} {cite(_WANG)}, {STRATEGY_DESCRIPTIONS[strategy]}"]
    if strategy == "none":
        return "no denoising", []
    options = dataset.denoise if isinstance(dataset.denoise, Denoise) else Denoise(columns=["all"])
    operations = []
    if options.detrend:
        operations.append(Setting("{}", "linear detrending"))
    if options.high_pass:
        operations.append(Setting("a Butterworth high-pass filter at {} Hz", options.high_pass))
    if options.low_pass:
        operations.append(Setting("a Butterworth low-pass filter at {} Hz", options.low_pass))
    if options.columns == ["all"]:
        operations.append(Setting("regression on {}", "all of its confound time series"))
    elif options.columns:
        operations.append(Setting("regression on the confounds {}", quoted_list(options.columns)))
    if not operations:
        return "no denoising", []
    parts: list[Part] = ["we denoised each scan by"]
    for place, operation in enumerate(operations):
        if place:
            parts.append("and" if place == len(operations) - 1 else ",")
        parts.append(operation)
    return "denoising", parts


def _describe_censoring(study: Study) -> Iterator[Statement]:
    n_censored = sum(sample.censored for sample in study.samples)
    if n_censored:
        yield fact(
            Detail("censored volumes ({} in all)", n_censored),
            "were interpolated before any filtering, and dropped afterwards",
        )


def _describe_flat_regions(study: Study) -> Iterator[Statement]:
    n_flat = [sample.flat_regions for sample in study.samples if sample.flat_regions]
    if n_flat and study.domain.keeps_series:  # regions, and not voxels or vertices
        yield fact(
            count_of("in", len(n_flat), "sample"),
            count_of(", up to", max(n_flat), "region"),
            "had a constant signal, and thus no connectivity",
        )


def _describe_events(dataset: Dataset, runs: list[CleanedRun]) -> Iterator[Statement]:
    events = dataset.events
    if not events:
        return
    gaps = f"labelled {quoted(events.gaps)}" if events.gaps else "left out"
    unit = "each block" if events.unit == "block" else "each condition of a scan"
    yield choice(
        "cutting by events",
        "we cut each scan into blocks by the",
        Setting("{} of its events", quoted(events.column)),
        ", with onsets",
        Setting("shifted by {} s", events.lag),
        "for the haemodynamic delay; the time between events was",
        Setting("{}", gaps),
        ", and",
        Setting("{} was one sample", unit),
    )
    if any(cleaned.run.lost.dropped for cleaned in runs):
        yield fact("onsets allowed for the volumes that had been dropped from the start of a scan")


def _describe_lengths(study: Study) -> Iterator[Statement]:
    """Yield joining, matching, cropping and windows, and the length that they left."""
    dataset = study.dataset
    if dataset.combine:
        yield choice(
            "joining",
            "the scans of one condition were centred, scaled alike and joined",
            Setting("within each {}", dataset.combine),
        )
    was_cropped = any(sample.cropped for sample in study.samples)
    matches_blocks = study.matching == "blocks" and (dataset.events or dataset.combine)
    if matches_blocks:
        yield fact(
            "so that length could not reveal the target, each subject's samples were matched in "
            f"the number and length of their {'blocks' if dataset.events else 'scans'}"
        )
    if dataset.length == "keep":
        yield choice("cropping", "we did not crop the series to equal lengths", name="no cropping")
    elif dataset.length == "shortest":
        yield choice(
            "cropping",
            "we cropped all series at their end to the length of the shortest",
            name="cropping to the shortest",
        )
    elif isinstance(dataset.length, int):
        volumes = Setting("{} usable volumes", dataset.length)
        yield choice("cropping", "we cropped every series to its first", volumes)
    elif was_cropped and not matches_blocks:
        yield choice(
            "cropping",
            "so that length could not reveal the target, we cropped each subject's series at their "
            "end to the length of that subject's shortest",
            name="cropping within subjects",
        )
    if dataset.window:
        yield choice(
            "windows",
            "as samples we took consecutive, non-overlapping windows of",
            Setting("{} s", dataset.window),
        )
    is_length_stated = isinstance(dataset.length, int) and not dataset.window
    if not is_length_stated and (
        was_cropped or dataset.window or dataset.events or dataset.combine
    ):
        length = Detail("{} usable volumes", span(study.volumes.tolist()))
        yield fact(
            length, lead=Lead(one="a sample then had", joint=", which left each sample with")
        )


def describe_reading(study: Study, reads_activity: bool) -> Iterator[Statement]:
    """Yield how a variant's features took their input from a series."""
    if study.kind != "series":
        return
    if reads_activity and study.dataset.events:
        yield fact(
            "to measure activity, each scan's series were detrended and z-scored, and then "
            "averaged over a sample's volumes"
        )
    elif reads_activity:
        yield fact("a sample's activity was its mean over volumes")
    elif study.dataset.events:
        yield fact("a sample's blocks were detrended one by one, and concatenated")
