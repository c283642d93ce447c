"""What can shift a sample's features without being its brain: the site and the acquisition."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.io.columns import as_labels, id_key, label_key
from graphfmri.signals.cleaning import stretches
from graphfmri.study.covariates import label_keys
from graphfmri.study.study import Sample, Study

VOLUMES, CENSORED, GAPS = "(1 / volumes)", "(censored share)", "(censored stretches)"
JOINS, TR, NO_TR, ABSENT = "(joins)", "(TR)", "(no TR)", "(absent regions)"
_MOST_BLANK_SHARE = 0.125


@dataclass(frozen=True, eq=False)
class Nuisance:
    name: str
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


def absences(samples: Sequence[Sample], regions: Iterable[int]) -> Arrays:
    """Which samples lack each region."""
    return {
        f"(region {region + 1} absent)": np.array([region in s.absent for s in samples], float)
        for region in regions
    }


def nuisances(study: Study) -> list[Nuisance]:
    """Those that vary outside the hold-out, sites first."""
    samples, measured = study.samples, acquisition(study.samples)
    kept_by = "nuisance: keep" if study.dataset.nuisance == "keep" else None
    of_length = kept_by or ("length: keep" if study.dataset.length == "keep" else None)
    alike = "Keep samples that are alike in that, with `dataset.where`"
    crop = "Set `dataset.length` to `shortest` or a number of volumes"
    site = (
        "Keep the sites in which the target varies, with `dataset.where`. If this column is no "
        "site, set `dataset.site: none`"
    )
    training = [sample for sample in samples if not sample.held_out]
    absent = sorted(frozenset().union(*(sample.absent for sample in training)))
    few = tuple(absent) if len(absent) <= _MOST_BLANK_SHARE * len(study.domain) else ()
    named = ", ".join(study.domain.names[region] for region in absent[:5])
    without = f"Take those regions (such as {named}) out of every file, or out of the atlas"
    without = without if absent else "Keep what all images cover, with `parcellation.mask`"
    of_regions = {ABSENT: measured[ABSENT]} | _common_absences(study)
    found = [
        *(
            Nuisance(name, {name: site_labels(study.table[name])}, site, kept_by)
            for name in study.sites
        ),
        Nuisance("length", {VOLUMES: measured[VOLUMES]}, crop, of_length),
        Nuisance("censoring", {name: measured[name] for name in (CENSORED, GAPS)}, alike, kept_by),
        Nuisance("TR", {name: measured[name] for name in (TR, NO_TR)}, alike, kept_by),
        Nuisance("missing regions", of_regions, without, kept_by, few),
    ]
    if len({sample.joins for sample in training}) > 1:  # or else it is length once more
        remedy = "Give the samples equally many blocks or runs"
        found.append(Nuisance("joins", {JOINS: measured[JOINS]}, remedy, of_length))
    return [
        n for n in found if any(_varies(column[~study.held_out]) for column in n.columns.values())
    ]


def motion(study: Study) -> Arrays:
    """It is shown but not removed, as it can be part of what is being studied."""
    mean_fd = np.array([sample.mean_fd for sample in study.samples], float)
    return {"mean_fd": mean_fd} if _varies(mean_fd[~study.held_out]) else {}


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
    known = column if column.dtype.kind == "U" else column[np.isfinite(column)]
    return len(np.unique(known)) > 1
