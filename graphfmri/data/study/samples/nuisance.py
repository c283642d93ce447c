"""What can shift a sample's features without being its brain: the site, motion, acquisition.

This module only measures them. Whether one is tied to the target, and so is removed, is decided
with the design of the folds.
"""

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

# The names of measured columns. Saved models hold them, so they are part of the file format.
VOLUMES = "(1 / volumes)"
CENSORED = "(censored share)"
CENSORED_STRETCHES = "(censored stretches)"
JOINS = "(joins)"
TR = "(TR)"
NO_TR = "(no TR)"
ABSENT = "(absent regions)"
MOTION = "(motion)"

_NO_SITE = "(none)"
_MOST_BLANK_SHARE = 0.125
"""Up to this share of the regions is blanked in all samples, rather than regressed on."""
_SAMPLES_PER_ABSENCE_COLUMN = 5
"""Each such column costs a degree of freedom, so a small study gets only the commonest."""
_MOST_REGIONS_NAMED = 5

# Remedies for a nuisance that cannot be told from the target.
_NARROW = "Keep samples that are alike in that, with `dataset.where`"
_CROP = "Set `dataset.length` to `shortest` or a number of volumes"
_EQUAL_JOINS = "Give the samples equally many blocks or runs"
_FOR_A_SITE = (
    "Keep the sites in which the target varies, with `dataset.where`. If this column is no site, "
    "set `dataset.site: none`"
)


@dataclass(frozen=True, eq=False)
class Nuisance:
    """One thing besides the brain that differs between a study's samples."""

    name: str
    """What messages call it; for a site, its column."""
    key: NuisanceName
    """What `dataset.nuisance` calls it."""
    columns: Arrays
    """Each (n_samples,) numbers or labels, as steps see them. The first is the main one."""
    remedy: str
    """What to do where it cannot be told from the target."""
    kept_by: str | None = None
    """The setting that leaves it in the data."""
    blank_regions: tuple[int, ...] = ()
    """Leaving these out of every sample removes it, at less cost than a regression."""

    @property
    def main(self) -> Array:
        """(n_samples,) the first of its columns."""
        return next(iter(self.columns.values()))

    @property
    def is_site(self) -> bool:
        """Whether it is a column of sites, which alone holds labels."""
        return self.main.dtype.kind == "U"


def acquisition(samples: Sequence[Sample]) -> Arrays:
    """Return the (n_samples,) measures of how each sample was acquired, by name; NaN if unknown.

    The variance of an estimate goes with 1 / volumes, so length enters as that, and counts are
    taken per usable volume.
    """
    n_volumes = np.array([max(sample.volumes, 1) for sample in samples])
    n_censored = np.array([sample.censored for sample in samples])
    n_stretches = np.array([_n_censored_stretches(sample) for sample in samples])
    n_joins = np.array([sample.joins for sample in samples])
    # Among voxels or vertices, the absent ones are counted but not listed.
    n_absent = [
        len(sample.absent) or sample.flat_regions + sample.missing_regions for sample in samples
    ]
    return {
        VOLUMES: 1 / n_volumes,
        CENSORED: n_censored / (n_censored + n_volumes),
        CENSORED_STRETCHES: n_stretches / n_volumes,
        JOINS: n_joins / n_volumes,
        MOTION: np.array([sample.mean_fd for sample in samples], float),
        TR: np.array([sample.tr for sample in samples], float),
        NO_TR: np.array([sample.tr is None for sample in samples], float),
        ABSENT: np.array(n_absent, float),
    }


def _n_censored_stretches(sample: Sample) -> int:
    return len(stretches(~np.asarray(sample.kept))) if sample.censored else 0


def site_labels(values: Iterable[object]) -> Array:
    """Return (n_values,) one spelling for each site. Samples that name none count as one site."""
    labels = label_keys(values)
    return np.where(labels == "", _NO_SITE, labels)


def site_names(study: Study) -> Array:
    """Return (n_samples,) each sample's finest site as the user wrote it; or empty texts."""
    if not study.sites:
        return np.full(len(study.samples), "")
    codes, names = as_labels(study.table[study.sites[0]], lambda value: id_key(label_key(value)))
    return np.array([*names, _NO_SITE])[codes]  # an empty cell has the code -1


def _absence_name(region: int) -> str:
    return f"(region {region + 1} absent)"


def absences(samples: Sequence[Sample], regions: Iterable[int]) -> Arrays:
    """Return a (n_samples,) column for each region, with 1 at the samples that lack it."""
    return {
        _absence_name(region): np.array([region in sample.absent for sample in samples], float)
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
    """Return the nuisances that vary outside the hold-out, sites first."""
    measured = acquisition(study.samples)

    def nuisance(name: str, key: NuisanceName, columns: Arrays, remedy: str) -> Nuisance:
        kept_by = study.dataset.setting_that_keeps(key)
        return Nuisance(name=name, key=key, columns=columns, remedy=remedy, kept_by=kept_by)

    def measures(*names: str) -> Arrays:
        return {name: measured[name] for name in names}

    possible = [
        nuisance(column, "site", {column: site_labels(study.table[column])}, _FOR_A_SITE)
        for column in study.sites
    ]
    possible += [
        nuisance("length", "length", measures(VOLUMES), _CROP),
        nuisance("censoring", "censoring", measures(CENSORED, CENSORED_STRETCHES), _NARROW),
        nuisance("TR", "tr", measures(TR, NO_TR), _NARROW),
        _missing_regions(study, measured[ABSENT]),
    ]
    numbers_of_joins = {sample.joins for sample in study.samples if not sample.held_out}
    if len(numbers_of_joins) > 1:  # or else joins per volume are the length once more
        possible.append(nuisance("joins", "joins", measures(JOINS), _EQUAL_JOINS))
    motion_columns = motion(study)
    if motion_columns:
        possible.append(nuisance("motion", "motion", motion_columns, _NARROW))

    def varies_in_training(nuisance: Nuisance) -> bool:
        return any(_varies(column[~study.held_out]) for column in nuisance.columns.values())

    return list(filter(varies_in_training, possible))


def motion(study: Study) -> Arrays:
    """Return the (n_samples,) column of motion, unless it is unknown, constant or the target."""
    mean_fd = np.array([sample.mean_fd for sample in study.samples], float)
    known = np.isfinite(mean_fd) & ~study.held_out
    is_target = not study.classes and np.allclose(mean_fd[known], np.asarray(study.target)[known])
    return {MOTION: mean_fd} if _varies(mean_fd[known]) and not is_target else {}


def _missing_regions(study: Study, counts: Array) -> Nuisance:
    """Return the nuisance of absent regions: the (n_samples,) `counts` of them, and which."""
    training = [sample for sample in study.samples if not sample.held_out]
    absent = sorted(frozenset().union(*(sample.absent for sample in training)))
    remedy = "Keep what all images cover, with `parcellation.mask`"
    if absent:
        named = ", ".join(study.domain.names[region] for region in absent[:_MOST_REGIONS_NAMED])
        remedy = f"Take those regions (such as {named}) out of every file, or out of the atlas"
    are_few = len(absent) <= _MOST_BLANK_SHARE * len(study.domain)
    return Nuisance(
        name="missing regions",
        key="coverage",
        columns={ABSENT: counts} | _common_absences(study),
        remedy=remedy,
        kept_by=study.dataset.setting_that_keeps("coverage"),
        blank_regions=tuple(absent) if are_few else (),
    )


def _common_absences(study: Study) -> Arrays:
    """Return `absences` for the regions that training samples most often lack.

    A count alone would miss two groups that lack equally many regions, but not the same ones.
    """
    training_rows = np.flatnonzero(~study.held_out).tolist()
    rows_lacking = defaultdict(list)
    for row in training_rows:
        for region in study.samples[row].absent:
            rows_lacking[region].append(row)
    # Regions that are always absent together need one column, and a single case teaches nothing.
    region_by_rows = {
        tuple(rows): region for region, rows in sorted(rows_lacking.items()) if len(rows) > 1
    }
    most_columns = max(len(training_rows) // _SAMPLES_PER_ABSENCE_COLUMN, 1)
    commonest = sorted(region_by_rows, key=len, reverse=True)[:most_columns]
    return absences(study.samples, [region_by_rows[rows] for rows in commonest])


def _varies(column: Array) -> bool:
    """Return whether the known values differ by more than rounding, as 3 / 30 and 1 / 10 may."""
    if column.dtype.kind == "U":
        return len(np.unique(column)) > 1
    known = column[np.isfinite(column)]
    return len(known) > 1 and bool(exceeds_rounding(known.var(), (known**2).mean()))
