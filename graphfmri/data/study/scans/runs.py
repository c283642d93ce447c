"""One run of series: censored, denoised and cut by its events."""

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
    without_global_signal: bool | None = None
    """Whether its confounds included the global signal, if that is known."""
    mean_fd: float | None = None
    cuts: Sequence[Cut] = ()
    unused_events: int = 0
    lost: LostVolumes = field(default_factory=LostVolumes)
    unplaced_volumes: int = 0
    """How many another tool removed at unknown places."""
    sketch: str = ""
    left_out: str | None = None


@dataclass(frozen=True, eq=False)
class CleanedRun:
    run: Run
    kept: Array
    entry: str
    hashes: dict[str, str]


@dataclass(frozen=True, eq=False)
class Cleaner:
    """Cleans one run, or finds it cleaned in the cache."""

    reader: Reader
    header: Header
    layout: Layout
    options: Dataset
    counts_dropped: bool = True
    """Whether events allow for the volumes that another tool dropped from the run's start."""

    def fetch(self) -> CleanedRun:
        scan, options = self.reader.scan, self.options
        tr, start_time, lost = self._timing()
        if options.events and tr:
            # Asked before the cache, whose key is the same for a default and a stated lag.
            require_known_lag(options.events, tr)
        hashes = dict(self.header.hashes)
        if options.denoise == "compcor" and scan.confounds:
            hashes |= hash_files([scan.confounds.with_suffix(".json")])
        files = [scan.confounds, scan.motion, scan.outliers, *scan.event_files]
        events = scan.events.to_dict("list") if isinstance(scan.events, pd.DataFrame) else None
        conditions = list(scan.events) if isinstance(scan.events, dict) else None
        key = key_of(
            self.header.key,
            vars(self.layout),
            [hashes[str(path)] if path else None for path in files],
            [digest for path, digest in hashes.items() if path not in self.header.hashes],
            [tr, start_time, vars(lost), options.denoise, options.events, events, conditions],
            sidecars.mean_displacement(scan),
        )
        entry = self.reader.cache.fetch("runs", key, self._entry)
        facts = unpack_facts(entry)
        facts["cuts"] = [Cut([(a, b) for a, b in c["blocks"]], c["columns"]) for c in facts["cuts"]]
        facts["lost"] = LostVolumes(**facts["lost"])
        return CleanedRun(Run(**facts), entry["kept"], key, hashes)

    def clean(self) -> tuple[Run, Arrays]:
        """The run's facts; and its `series`, `kept` volumes, `usable` regions and `baseline`."""
        scan, options = self.reader.scan, self.options
        series = self.layout.apply(self.reader.values(self.header.key))
        tr, start_time, lost = self._timing()
        identity, sketch = identity_of(series), sketch_of(series)
        series, kept = self._on_original_grid(series)
        if len(series) < MIN_VOLUMES:
            raise InputError(
                f"only {len(series)} volumes of {series.shape[1]} regions, which is not a time "
                "series. Name a file that holds a whole run, or a single map."
            )
        motion = Confounds.read(scan.motion) if scan.motion else None
        # XCP-D's outliers have put every volume back already.
        n_motion_rows = motion.n_volumes if motion and not scan.outliers else None
        unplaced = lost.unplaced(len(series), n_motion_rows)
        if unplaced and (needed_by := _needing_times(options)):
            raise unknown_times(unplaced, needed_by)
        problems = Problems()
        cuts: list[Cut] = []
        unused = 0
        with problems.collect():
            if options.events:
                if scan.events is None:
                    raise InputError(
                        "no events file was found for it. Put STEM_events.tsv beside it, or set "
                        "the table's `events` column, `events_files` or `raw`."
                    )
                cuts, unused = cut_run(
                    scan.events, options.events, _required(tr, "events"), len(series), start_time
                )
        with problems.collect():
            confounds = self._confounds(len(kept))
            name, regressors, filters = self._plan_denoising(confounds, tr)
            if confounds and name != "none":
                kept = kept & confounds.kept(options.denoise or "simple")
        problems.raise_any()
        run = Run(
            identity,
            tr,
            name,
            mean_fd=mean_displacement(scan, confounds, motion),
            cuts=cuts,
            unused_events=unused,
            lost=lost,
            unplaced_volumes=unplaced,
            sketch=sketch,
        )
        if confounds and confounds.has_header and name != "none":
            removed = confounds.includes_global_signal(
                options.denoise or _default_denoising(confounds)
            )
            run = replace(run, without_global_signal=removed)
        return _cleaned(run, series, kept, regressors, filters)

    def _entry(self) -> Arrays:
        run, arrays = self.clean()
        stored = arrays if self.reader.keeps_series else {"kept": arrays["kept"]}
        return stored | pack_facts(**asdict(replace(run, content=key_of(arrays))))

    def _timing(self) -> tuple[float | None, float, LostVolumes]:
        """The TR, the time of the file's first volume on the events' clock, and what it lacks."""
        scan = self.reader.scan
        if self.options.events or not self.options.tr:
            sidecars.require_even_times(scan)
        tr = self.options.tr or sidecars.stated_tr(scan) or self.header.tr
        lost = LostVolumes.of(scan, tr)
        start_time = sidecars.start_time(scan)
        if tr and lost.dropped and self.counts_dropped:
            start_time += lost.dropped * tr
        return tr, start_time, lost

    def _on_original_grid(self, series: Array) -> tuple[Array, Array]:
        """The series with a row for every volume that was acquired, and which are kept."""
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
        path, is_used = self.reader.scan.confounds, self.options.denoise != "none"
        return Confounds.read(path, n_volumes if is_used else None) if path else None

    def _plan_denoising(
        self, confounds: Confounds | None, tr: float | None
    ) -> tuple[str, Array | None, Denoise]:
        """Its name, the regressors, and the filters in cycles per volume."""
        chosen = self.options.denoise or _default_denoising(confounds)
        if chosen == "none":
            return "none", None, Denoise()
        if confounds is None and (isinstance(chosen, str) or chosen.columns):
            raise InputError(
                "`dataset.denoise` needs a confounds file, and it has none. Set the table's "
                "`confounds` column or `confounds_files`, or `denoise: none`."
            )
        regressors = confounds.regressors(chosen) if confounds else None
        if isinstance(chosen, str):
            return chosen, regressors, Denoise()
        return "custom" if self.options.denoise else "all", regressors, _per_volume(chosen, tr)


def _needing_times(options: Dataset) -> str | None:
    """An option that needs to know when each volume was acquired, if one is set."""
    if options.events:
        return "`dataset.events`"
    if isinstance(options.denoise, Denoise) and (
        options.denoise.high_pass or options.denoise.low_pass
    ):
        return "the filters of `dataset.denoise`"
    return None


def absent_nodes(absent: Array) -> tuple[int, ...]:
    return tuple(np.flatnonzero(absent).tolist()) if len(absent) <= MAX_REGIONS else ()


def _cleaned(
    run: Run, series: Array, kept: Array, regressors: Array | None, filters: Denoise
) -> tuple[Run, Arrays]:
    missing = missing_regions(series[kept]) if kept.any() else np.zeros(series.shape[1], bool)
    series = np.where(missing, 0, series)
    kept = kept & np.isfinite(series).all(axis=1)
    if series.any():  # AFNI writes zeros at the volumes that it censored
        kept &= series.any(axis=1)
    run = replace(run, missing_regions=int(missing.sum()))
    n_terms = filters.detrend + (0 if regressors is None else regressors.shape[1])
    if kept.sum() < MIN_VOLUMES + n_terms:
        too_few = f", too few for {n_terms} confounds" if kept.sum() >= MIN_VOLUMES else ""
        reason = f"{kept.sum()} of {len(kept)} volumes are usable{too_few}"
        return replace(run, left_out=reason), {"kept": kept}
    usable = ~flat_regions(series[kept])  # before filtering, whose residue would pass for signal
    run = replace(run, flat_regions=int((~usable & ~missing).sum()))
    if not usable.any():
        return replace(run, left_out="every region is flat or missing"), {"kept": kept}
    offsets = series[kept].mean(axis=0)[usable] / series[kept].std(axis=0)[usable]
    demeaned = bool(np.sqrt(np.mean(offsets**2)) < _NEARLY_NO_MEAN)
    run = replace(run, absent=absent_nodes(~usable), demeaned=demeaned)
    series[:, ~usable] = 0
    series[~kept] = 0
    cleaned = denoise(
        series,
        kept,
        regressors,
        linear_trend=filters.detrend,
        high_pass=filters.high_pass,
        low_pass=filters.low_pass,
    )
    baseline = series[kept].mean(axis=0) - cleaned[kept].mean(axis=0)
    return run, {"series": cleaned, "kept": kept, "usable": usable, "baseline": baseline}


def _default_denoising(confounds: Confounds | None) -> Denoising:
    if confounds is None:
        return "none"
    return "simple" if confounds.has_header else Denoise(columns=["all"])


def _per_volume(options: Denoise, tr: float | None) -> Denoise:
    cutoffs = {}
    for name in ("high_pass", "low_pass"):
        if hertz := getattr(options, name):
            seconds = _required(tr, f"denoise.{name}")
            if hertz * seconds >= 0.5:
                raise InputError(
                    f"a TR of {seconds:g} s holds nothing above {0.5 / seconds:.3g} Hz. Set "
                    f"`dataset.denoise.{name}` below that, in Hz."
                )
            cutoffs[name] = hertz * seconds
    return options.model_copy(update=cutoffs)


def _required(tr: float | None, option: str) -> float:
    if tr is None:
        raise InputError(f"`dataset.{option}` needs its TR. Set `dataset.tr`, in seconds.")
    return tr
