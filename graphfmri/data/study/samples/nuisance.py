"""What can shift a sample's features without being its brain: the site, motion, acquisition."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.data.sources.dataset import NuisanceName
from graphfmri.data.study.samples.covariate_coding import label_keys
from graphfmri.data.study.study import Sample, Study
from graphfmri.data.table.columns import as_labels, id_key, label_key
from graphfmri.numerics.series.cleaning import stretches

VOLUMES, CENSORED, GAPS = "(1 / volumes)", "(censored share)", "(censored stretches)"
JOINS, TR, NO_TR, ABSENT = "(joins)", "(TR)", "(no TR)", "(absent regions)"
MOTION = "(motion)"
_MOST_BLANK_SHARE = 0.125
_NARROW = "Keep samples that are alike in that, with `dataset.where`"
_CROP = "Set `dataset.length` to `shortest` or a number of volumes"
_EQUAL_JOINS = "Give the samples equally many blocks or runs"
_FOR_A_SITE = (
    "Keep the sites in which the target varies, with `dataset.where`. If this column is no site, "
    "set `dataset.site: none`"
)


@dataclass(frozen=True, eq=False)
class Nuisance:
    name: str
    key: NuisanceName
    """What `dataset.nuisance` calls it."""
    columns: Arrays
    """Numbers or labels, as steps see them. The first is the main one."""
    remedy: str
    """What to do where it cannot be told from the target."""
    kept_by: str | None = None
    """The setting that leaves it in the data."""
    blank_regions: tuple[int, ...] = ()
    """Leaving these out of every sample removes it, at less cost than a regression."""

    @property
    def main(self) -> Array:
        return next(iter(self.columns.values()))

    @property
    def is_site(self) -> bool:
        return self.main.dtype.kind == "U"


def acquisition(samples: Sequence[Sample]) -> Arrays:
    """Noise falls with the number of volumes, so counts are taken for each volume."""
    volumes = np.array([max(sample.volumes, 1) for sample in samples])
    censored = np.array([sample.censored for sample in samples])
    gaps = [len(stretches(~np.asarray(s.kept))) if s.censored else 0 for s in samples]
    return {
        VOLUMES: 1 / volumes,
        CENSORED: censored / (censored + volumes),
        GAPS: gaps / volumes,
        JOINS: [sample.joins for sample in samples] / volumes,
        MOTION: np.array([sample.mean_fd for sample in samples], float),
        TR: np.array([sample.tr for sample in samples], float),
        NO_TR: np.array([sample.tr is None for sample in samples], float),
        ABSENT: np.array(
            [len(s.absent) or s.flat_regions + s.missing_regions for s in samples], float
        ),
    }


def site_labels(values: Iterable[object]) -> Array:
    """Samples that name no site may well share one."""
    labels = label_keys(values)
    return np.where(labels == "", "(none)", labels)


def site_names(study: Study) -> Array:
    """Each sample's site as the user wrote it, by the first column of sites; or empty texts."""
    if not study.sites:
        return np.full(len(study.samples), "")
    codes, names = as_labels(study.table[study.sites[0]], lambda value: id_key(label_key(value)))
    return np.array([*names, "(none)"])[codes]


def _absence_name(region: int) -> str:
    return f"(region {region + 1} absent)"


def absences(samples: Sequence[Sample], regions: Iterable[int]) -> Arrays:
    """Which samples lack each region."""
    return {
        _absence_name(region): np.array([region in s.absent for s in samples], float)
        for region in regions
    }


def measured_columns(study: Study, names: Sequence[str]) -> Arrays:
    """Return those of the named columns that are measured from the scans, and are no sites."""
    if not names:
        return {}
    regions = range(len(study.domain)) if study.domain.keeps_series else ()
    wanted = [region for region in regions if _absence_name(region) in names]
    columns = acquisition(study.samples) | absences(study.samples, wanted)
    return {name: columns[name] for name in names if name in columns}


def nuisances(study: Study) -> list[Nuisance]:
    """Those that vary outside the hold-out, sites first."""
    measured = acquisition(study.samples)
    training = [sample for sample in study.samples if not sample.held_out]

    def nuisance(name: str, key: NuisanceName, columns: Arrays, remedy: str) -> Nuisance:
        return Nuisance(name, key, columns, remedy, study.dataset.keeping(key))

    def measures(*names: str) -> Arrays:
        return {name: measured[name] for name in names}

    possible = [
        *(nuisance(n, "site", {n: site_labels(study.table[n])}, _FOR_A_SITE) for n in study.sites),
        nuisance("length", "length", measures(VOLUMES), _CROP),
        nuisance("censoring", "censoring", measures(CENSORED, GAPS), _NARROW),
        nuisance("TR", "tr", measures(TR, NO_TR), _NARROW),
        _missing_regions(study, measured[ABSENT]),
    ]
    if len({sample.joins for sample in training}) > 1:  # or else it is length once more
        possible.append(nuisance("joins", "joins", measures(JOINS), _EQUAL_JOINS))
    if of_motion := motion(study):
        possible.append(nuisance("motion", "motion", of_motion, _NARROW))
    return [
        n
        for n in possible
        if any(_varies(column[~study.held_out]) for column in n.columns.values())
    ]


def motion(study: Study) -> Arrays:
    """The column of head motion; or none, if it is unknown, constant or the target itself."""
    mean_fd = np.array([sample.mean_fd for sample in study.samples], float)
    known = np.isfinite(mean_fd) & ~study.held_out
    is_target = not study.classes and np.allclose(mean_fd[known], np.asarray(study.target)[known])
    return {MOTION: mean_fd} if _varies(mean_fd[known]) and not is_target else {}


def _missing_regions(study: Study, counts: Array) -> Nuisance:
    """How many regions each sample lacks, and which."""
    training = [sample for sample in study.samples if not sample.held_out]
    absent = sorted(frozenset().union(*(sample.absent for sample in training)))
    remedy = "Keep what all images cover, with `parcellation.mask`"
    if absent:
        named = ", ".join(study.domain.names[region] for region in absent[:5])
        remedy = f"Take those regions (such as {named}) out of every file, or out of the atlas"
    are_few = len(absent) <= _MOST_BLANK_SHARE * len(study.domain)
    return Nuisance(
        name="missing regions",
        key="coverage",
        columns={ABSENT: counts} | _common_absences(study),
        remedy=remedy,
        kept_by=study.dataset.keeping("coverage"),
        blank_regions=tuple(absent) if are_few else (),
    )


def _common_absences(study: Study) -> Arrays:
    """Two groups can lack equally many regions, but not the same ones."""
    lacking = defaultdict(list)
    for row in np.flatnonzero(~study.held_out).tolist():
        for region in study.samples[row].absent:
            lacking[region].append(row)
    # Regions that are always absent together need one column, and a single case teaches nothing.
    patterns = {tuple(rows): region for region, rows in sorted(lacking.items()) if len(rows) > 1}
    commonest = sorted(patterns, key=len, reverse=True)[: max((~study.held_out).sum() // 5, 1)]
    return absences(study.samples, [patterns[rows] for rows in commonest])


def _varies(column: Array) -> bool:
    """Whether the known values differ, and by more than rounding: 3 / 30 and 1 / 10 may not."""
    if column.dtype.kind == "U":
        return len(np.unique(column)) > 1
    known = column[np.isfinite(column)]
    return len(known) > 1 and bool(exceeds_rounding(known.var(), (known**2).mean()))
