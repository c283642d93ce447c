"""One run of series: censored, denoised and divided by its events.

A censored volume keeps its row and is marked False in `kept`, so that filters and events can rely
on a regular grid of times. The cleaned series goes into the cache, and only its facts come back
from the worker.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import pandas as pd

from graphfmri.arrays import Array, Arrays
from graphfmri.data.file_access import hash_files
from graphfmri.data.sources.dataset import Dataset, Denoise, Denoising
from graphfmri.data.study.scans import sidecars
from graphfmri.data.study.scans.confounds import Confounds, mean_displacement, read_outliers
from graphfmri.data.study.scans.events import Cut, cut_run, require_known_lag
from graphfmri.data.study.scans.layout import Layout
from graphfmri.data.study.scans.lost_volumes import LostVolumes, unknown_times
from graphfmri.data.study.scans.scan_reader import Header, Reader
from graphfmri.errors import InputError, Problems
from graphfmri.limits import MAX_REGIONS
from graphfmri.numerics.series.cleaning import denoise, flat_regions, missing_regions
from graphfmri.numerics.series.identity import identity_of, sketch_of
from graphfmri.runtime.cache import key_of, pack_facts, unpack_facts

MIN_VOLUMES = 3
"""With fewer, every correlation is 1 or -1."""
_NEARLY_NO_MEAN = 0.05  # standard deviations; a scanner's own signal has dozens
_NYQUIST = 0.5  # cycles per volume
_COPIES_WHILE_CLEANING = 6
"""The peak memory of cleaning a run, as a multiple of its size."""


@dataclass(frozen=True)
class Run:
    """What cleaning found out about one run."""

    identity: str
    """A hash of the data as they came, which finds the same scan under another name."""
    tr: float | None
    denoising: str
    """A strategy's name, `custom` for the config's own options, or `all` for every confound."""
    content: str = ""
    """A hash of the cleaned data."""
    flat_regions: int = 0
    missing_regions: int = 0
    absent: Sequence[int] = ()
    """The flat and missing regions, if they are not voxels."""
    demeaned: bool = False
    """Whether its regions came with their means removed."""
    without_global_signal: bool | None = None
    """Whether its confounds included the global signal, if that is known."""
    mean_fd: float | None = None
    cuts: Sequence[Cut] = ()
    """The samples that its events make."""
    unused_events: int = 0
    """How many events had no timing, condition or volume."""
    lost: LostVolumes = field(default_factory=LostVolumes)
    unplaced_volumes: int = 0
    """How many another tool removed at unknown places."""
    sketch: str = ""
    """Like `identity`, but nearly always the same after rounding, scaling or demeaning."""
    left_out: str | None = None
    """Why it cannot be used, if so."""


@dataclass(frozen=True, eq=False)
class CleanedRun:
    """A run whose cleaned series is in the cache."""

    run: Run
    kept: Array
    """(n_volumes,) False at censored volumes."""
    entry: str
    """Its key in the cache."""
    hashes: dict[str, str]
    """The SHA-256 of each file that it was made from, by path."""


@dataclass(frozen=True)
class _Timing:
    """When a run's volumes were acquired."""

    tr: float | None
    start_time: float
    """The time of the file's first volume on the events' clock, in seconds."""
    lost: LostVolumes


@dataclass(frozen=True, eq=False)
class _DenoisingPlan:
    """What is to be removed from one run."""

    name: str
    """As in `Run.denoising`."""
    regressors: Array | None = None
    """(n_volumes, n_confounds)"""
    filters: Denoise = field(default_factory=Denoise)
    """Whether to detrend, and the cut-offs in cycles per volume, not in Hz."""


@dataclass(frozen=True, eq=False)
class Cleaner:
    """One readable file with all that is needed to clean it. A map or matrix is only read."""

    reader: Reader
    header: Header
    layout: Layout
    options: Dataset
    counts_dropped: bool = True
    """Whether events allow for the volumes that another tool dropped from the run's start."""

    def fetch(self) -> CleanedRun:
        """Return the run's facts, after cleaning it unless the cache has it."""
        scan = self.reader.scan
        timing = self._timing()
        if self.options.events and timing.tr:
            # Asked before the cache, whose key is the same for a default and a stated lag.
            require_known_lag(self.options.events, timing.tr)
        hashes = dict(self.header.hashes)
        if self.options.denoise == "compcor" and scan.confounds:
            hashes |= hash_files([scan.confounds.with_suffix(".json")])
        key = self._cache_key(timing, hashes)
        entry = self.reader.cache.fetch("runs", key, self._cache_entry)
        return CleanedRun(run=_unpacked_run(entry), kept=entry["kept"], entry=key, hashes=hashes)

    def clean(self) -> tuple[Run, Arrays]:
        """Return the run's facts and its arrays, which `stored` describes.

        A run that is left out has only `kept`.
        """
        scan = self.reader.scan
        as_read = self.layout.apply(self.reader.values(self.header.key))
        timing = self._timing()
        series, kept = self._on_original_grid(as_read)
        if len(series) < MIN_VOLUMES:
            raise InputError(
                f"only {len(series)} volumes of {series.shape[1]} regions, which is not a time "
                "series. Name a file that holds a whole run, or a single map."
            )
        motion = Confounds.read(scan.motion) if scan.motion else None
        n_unplaced = self._count_unplaced(len(series), motion, timing.lost)

        # Faults of the events and of the confounds are reported together.
        problems = Problems()
        with problems.collect():
            cuts, n_unused_events = self._cuts(len(series), timing)
        with problems.collect():
            confounds = self._confounds(len(kept))
            plan = self._plan_denoising(confounds, timing.tr)
            if confounds and plan.name != "none":
                kept = kept & confounds.kept(self.options.denoise or "simple")
        problems.raise_any()

        run = Run(
            identity=identity_of(as_read),
            sketch=sketch_of(as_read),
            tr=timing.tr,
            denoising=plan.name,
            mean_fd=mean_displacement(scan, confounds, motion),
            without_global_signal=self._removes_global_signal(confounds, plan),
            cuts=cuts,
            unused_events=n_unused_events,
            lost=timing.lost,
            unplaced_volumes=n_unplaced,
        )
        return _denoised(run, series, kept, plan)

    def _cache_key(self, timing: _Timing, hashes: dict[str, str]) -> str:
        """Return a key of all that `clean` depends on. Whatever it newly reads must be added."""
        scan = self.reader.scan
        companions = [scan.confounds, scan.motion, scan.outliers, *scan.event_files]
        return key_of(
            self.header.key,
            vars(self.layout),
            [hashes[str(path)] if path else None for path in companions],
            [digest for path, digest in hashes.items() if path not in self.header.hashes],
            timing,
            self.options.denoise,
            self.options.events,
            scan.events.to_dict("list") if isinstance(scan.events, pd.DataFrame) else None,
            list(scan.events) if isinstance(scan.events, dict) else None,  # the conditions' names
            sidecars.mean_displacement(scan),
        )

    def _cache_entry(self) -> Arrays:
        """Return what the cache holds of the run. Series of voxels are too large for it."""
        run, arrays = self.clean()
        run = replace(run, content=key_of(arrays))
        stored = arrays if self.reader.keeps_series else {"kept": arrays["kept"]}
        return stored | pack_facts(**asdict(run))

    def _timing(self) -> _Timing:
        """Return the timing. The TR is the config's, the table's, a sidecar's or the header's."""
        scan = self.reader.scan
        if self.options.events or not self.options.tr:
            sidecars.require_even_times(scan)
        tr = self.options.tr or sidecars.stated_tr(scan) or self.header.tr
        lost = LostVolumes.of(scan, tr)
        start_time = sidecars.start_time(scan)
        if tr and lost.dropped and self.counts_dropped:
            start_time += lost.dropped * tr
        return _Timing(tr=tr, start_time=start_time, lost=lost)

    def _count_unplaced(self, n_volumes: int, motion: Confounds | None, lost: LostVolumes) -> int:
        """Return how many volumes are lost at unknown places, or refuse if times are needed."""
        # XCP-D's outliers have put every volume back already.
        n_motion_rows = motion.n_volumes if motion and not self.reader.scan.outliers else None
        n_unplaced = lost.unplaced(n_volumes, n_motion_rows)
        needed_by = _option_needing_times(self.options)
        if n_unplaced and needed_by:
            raise unknown_times(n_unplaced, needed_by)
        return n_unplaced

    def _cuts(self, n_volumes: int, timing: _Timing) -> tuple[list[Cut], int]:
        """Return what `cut_run` does, or no cuts if the config asks for none."""
        events = self.reader.scan.events
        if not self.options.events:
            return [], 0
        if events is None:
            raise InputError(
                "no events file was found for it. Put STEM_events.tsv beside it, or set the "
                "table's `events` column, `events_files` or `raw`."
            )
        tr = _require_tr(timing.tr, "events")
        return cut_run(events, self.options.events, tr, n_volumes, timing.start_time)

    def _on_original_grid(self, series: Array) -> tuple[Array, Array]:
        """Return the series with a row for each acquired volume, and (n_volumes,) which are kept.

        XCP-D may have removed the volumes that it censored. They come back as rows of NaN.
        """
        path = self.reader.scan.outliers
        if path is None:
            return series, np.ones(len(series), bool)
        kept = ~read_outliers(path)
        if len(series) == len(kept):
            return series, kept
        if len(series) != kept.sum():
            raise InputError(
                f"{len(series)} volumes, but {path} keeps {kept.sum()} of {len(kept)}. Take both "
                "files from the same run of XCP-D."
            )
        whole = np.full((len(kept), series.shape[1]), np.nan)
        whole[kept] = series
        return whole, kept

    def _confounds(self, n_volumes: int) -> Confounds | None:
        """Return the run's confounds. Their rows need not match if they only give the motion."""
        path = self.reader.scan.confounds
        if not path:
            return None
        return Confounds.read(path, None if self.options.denoise == "none" else n_volumes)

    def _plan_denoising(self, confounds: Confounds | None, tr: float | None) -> _DenoisingPlan:
        """Return what `dataset.denoise`, or else the default for these confounds, comes to."""
        chosen = self.options.denoise or _default_denoising(confounds)
        if chosen == "none":
            return _DenoisingPlan("none")
        if confounds is None and (isinstance(chosen, str) or chosen.columns):
            raise InputError(
                "`dataset.denoise` needs a confounds file, and it has none. Set the table's "
                "`confounds` column or `confounds_files`, or `denoise: none`."
            )
        regressors = confounds.regressors(chosen) if confounds else None
        if isinstance(chosen, str):
            return _DenoisingPlan(chosen, regressors)
        name = "custom" if self.options.denoise else "all"
        return _DenoisingPlan(name, regressors, filters=_in_cycles_per_volume(chosen, tr))

    def _removes_global_signal(
        self, confounds: Confounds | None, plan: _DenoisingPlan
    ) -> bool | None:
        """Return whether the global signal is a regressor; None if no column names can tell."""
        if not (confounds and confounds.has_header) or plan.name == "none":
            return None
        return confounds.includes_global_signal(
            self.options.denoise or _default_denoising(confounds)
        )


def bytes_to_clean(n_values: int) -> int:
    """Return the peak memory of cleaning a run of n_volumes * n_nodes values."""
    return _COPIES_WHILE_CLEANING * n_values * np.dtype(float).itemsize


def _unpacked_run(entry: Arrays) -> Run:
    """Return the facts in a cache entry, where records and tuples became dictionaries and lists."""
    facts = unpack_facts(entry)
    facts["cuts"] = [
        Cut(blocks=[(start, stop) for start, stop in cut["blocks"]], columns=cut["columns"])
        for cut in facts["cuts"]
    ]
    facts["lost"] = LostVolumes(**facts["lost"])
    return Run(**facts)


def _option_needing_times(options: Dataset) -> str | None:
    """Return an option that needs to know when each volume was acquired, if one is set."""
    if options.events:
        return "`dataset.events`"
    denoising = options.denoise
    if isinstance(denoising, Denoise) and (denoising.high_pass or denoising.low_pass):
        return "the filters of `dataset.denoise`"
    return None


def absent_nodes(is_absent: Array) -> tuple[int, ...]:
    """Return the indices at which (n_nodes,) `is_absent` holds; or none, among too many nodes."""
    return tuple(np.flatnonzero(is_absent).tolist()) if len(is_absent) <= MAX_REGIONS else ()


def _denoised(run: Run, series: Array, kept: Array, plan: _DenoisingPlan) -> tuple[Run, Arrays]:
    """Return what `Cleaner.clean` does, from the series as read and the volumes kept so far."""
    # Regions without data are found first, or their NaNs would censor every volume.
    is_missing = missing_regions(series[kept]) if kept.any() else np.zeros(series.shape[1], bool)
    series = np.where(is_missing, 0, series)
    kept = kept & np.isfinite(series).all(axis=1)
    if series.any():  # AFNI writes zeros at the volumes that it censored
        kept &= series.any(axis=1)
    run = replace(run, missing_regions=int(is_missing.sum()))
    shortage = _too_few_volumes(kept, plan)
    if shortage:
        return replace(run, left_out=shortage), {"kept": kept}

    usable = ~flat_regions(series[kept])  # before filtering, whose residue would pass for signal
    run = replace(run, flat_regions=int((~usable & ~is_missing).sum()))
    if not usable.any():
        return replace(run, left_out="every region is flat or missing"), {"kept": kept}
    run = replace(run, absent=absent_nodes(~usable), demeaned=_is_demeaned(series[kept], usable))

    series[:, ~usable] = 0
    series[~kept] = 0
    cleaned = denoise(
        series,
        kept,
        plan.regressors,
        linear_trend=plan.filters.detrend,
        high_pass=plan.filters.high_pass,
        low_pass=plan.filters.low_pass,
    )
    removed_mean = series[kept].mean(axis=0) - cleaned[kept].mean(axis=0)
    return run, {"series": cleaned, "kept": kept, "usable": usable, "removed_mean": removed_mean}


def _too_few_volumes(kept: Array, plan: _DenoisingPlan) -> str | None:
    """Return why the run is too short, if it is. Each regressor costs a degree of freedom."""
    n_regressors = 0 if plan.regressors is None else plan.regressors.shape[1]
    if plan.filters.detrend:
        n_regressors += 1
    n_kept = kept.sum()
    if n_kept >= MIN_VOLUMES + n_regressors:
        return None
    reason = f"{n_kept} of {len(kept)} volumes are usable"
    return reason if n_kept < MIN_VOLUMES else f"{reason}, too few for {n_regressors} confounds"


def _is_demeaned(kept_volumes: Array, usable: Array) -> bool:
    """Return whether mean / SD is near 0, in root mean square over the usable regions."""
    means_in_sds = kept_volumes.mean(axis=0)[usable] / kept_volumes.std(axis=0)[usable]
    return bool(np.sqrt(np.mean(means_in_sds**2)) < _NEARLY_NO_MEAN)


def _default_denoising(confounds: Confounds | None) -> Denoising:
    """Return `simple` for named confounds like fMRIPrep's, and all columns for unnamed ones."""
    if confounds is None:
        return "none"
    return "simple" if confounds.has_header else Denoise(columns=["all"])


def _in_cycles_per_volume(options: Denoise, tr: float | None) -> Denoise:
    """Return the options with their cut-offs converted from Hz."""
    cutoffs = {}
    for name in ("high_pass", "low_pass"):
        hertz = getattr(options, name)
        if not hertz:
            continue
        seconds = _require_tr(tr, f"denoise.{name}")
        if hertz * seconds >= _NYQUIST:
            raise InputError(
                f"a TR of {seconds:g} s holds nothing above {_NYQUIST / seconds:.3g} Hz. Set "
                f"`dataset.denoise.{name}` below that, in Hz."
            )
        cutoffs[name] = hertz * seconds
    return options.model_copy(update=cutoffs)


def _require_tr(tr: float | None, option: str) -> float:
    """Return the TR, or refuse the `option` that needs it."""
    if tr is None:
        raise InputError(f"`dataset.{option}` needs its TR. Set `dataset.tr`, in seconds.")
    return tr
