"""What the folds are balanced by: the classes, and the site and acquisition.

A *nuisance stratum* holds units that are alike in whatever is tied to the target: the same site,
and about the same target as their motion or acquisition would predict. It has two uses. Each fold
gets its share of every stratum. And labels are only permuted inside one, so that a permuted target
keeps the true one's tie to the nuisances.

Every further division leaves fewer permutations, so those that are optional are made only where
each fold has room for them.
"""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.samples.nuisance import Nuisance
from graphfmri.data.study.study import Study
from graphfmri.numerics.groups import group_codes, is_constant_within
from graphfmri.validation.design.cv_methods import CrossValidation
from graphfmri.validation.design.study_units import StudyUnits
from graphfmri.validation.design.ties import TieFinder

# Finer bins would hold the acquisition more nearly fixed, but leave too little to permute.
_UNITS_PER_BIN = 10  # in each site
_MOST_BINS = 4
_UNITS_PER_SITE = 8  # on average, before sites that are not tied become strata


@dataclass(frozen=True, eq=False)
class Stratification:
    """What each fold gets its share of."""

    classes: Array | None
    """(n_units,) each unit's class; None if the folds are not balanced by class."""
    nuisance_strata: Array
    """(n_units,) codes from 0."""
    nuisance_names: list[str]
    """The sites and nuisances that the units of one nuisance stratum are alike in."""


def stratify(
    study: Study, cv: CrossValidation, units: StudyUnits, removed: list[Nuisance], finder: TieFinder
) -> Stratification:
    """Return what to balance the folds by. `removed` are the tied nuisances to regress out."""
    strata = _strata_of_ties(study, units, removed, finder)
    n_strata = units.count_distinct(strata)
    names = [nuisance.name for nuisance in removed] if n_strata > 1 else []
    classes = _classes_to_balance(study, cv, units, n_strata)

    # Sites that are not tied to the target are spread evenly too, where each fold has room.
    by_site = group_codes(strata, units.site_of_row[units.first_rows])
    n_by_site = units.count_distinct(by_site)
    if n_by_site > n_strata and _has_room_for_sites(cv, units.n_available, n_by_site):
        strata = by_site
        names = [*study.sites[:1], *names]
    return Stratification(classes=classes, nuisance_strata=strata, nuisance_names=names)


def _strata_of_ties(
    study: Study, units: StudyUnits, removed: list[Nuisance], finder: TieFinder
) -> Array:
    """Return (n_units,) a code for each combination of tied site and bin of the acquisition."""
    available = ~study.held_out
    sites = [nuisance.main for nuisance in removed if nuisance.is_site]
    acquisition = [nuisance for nuisance in removed if not nuisance.is_site]

    bins = np.zeros(len(available), int)  # the hold-out stays in the first
    if acquisition:
        n_sites = len(np.unique(group_codes(*sites)[available])) if sites else 1
        n_bins = int(np.clip(units.n_available // (_UNITS_PER_BIN * n_sites), 1, _MOST_BINS))
        bins[available] = _binned(finder.predicted_target(acquisition), n_bins)
    return group_codes(bins, *sites)[units.first_rows]


def _binned(values: Array, n_bins: int) -> Array:
    """Return each value's bin among quantiles. If the values are few, each has its own bin."""
    values = values.round(9)  # so that rounding errors part no equal values
    edges = np.unique(values)
    if len(edges) > n_bins:
        edges = np.quantile(values, np.arange(1, n_bins) / n_bins)
    return np.searchsorted(edges, values)


def _classes_to_balance(
    study: Study, cv: CrossValidation, units: StudyUnits, n_strata: int
) -> Array | None:
    """Return (n_units,) each unit's class, if it has only one and the folds have room for that.

    Folds that are balanced by class confine the permutations to each fold's share of a stratum,
    which must then hold several units: 2 if there is one stratum, and else 4 on average. So 10
    folds are balanced from 20 people on, and with two tied sites from 80.
    """
    target = np.asarray(study.target, float)
    available = ~study.held_out
    if not study.classes or not is_constant_within(target[available], units.of_row[available]):
        return None
    n_units = units.n_available if n_strata == 1 else units.n_available // (2 * n_strata)
    return target[units.first_rows] if cv.has_room_for_strata(n_units) else None


def _has_room_for_sites(cv: CrossValidation, n_units: int, n_strata: int) -> bool:
    """Return whether folds can be balanced by `n_strata` strata that no tie calls for.

    With 10 folds and 3 sites, that is true of 60 people, and false of 59.
    """
    if cv.folds_are_groups or cv.within_subject:
        return False
    return cv.has_room_for_strata(n_units // n_strata) and n_units >= _UNITS_PER_SITE * n_strata
