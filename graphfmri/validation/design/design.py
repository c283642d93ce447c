"""Who is tested when: a study's folds and permuted targets.

A permutation test is valid if, where the features say nothing, the true target is just one more
of its permutations. So a permutation keeps all that the analysis takes from the true target:

- Each unit's rows move together (`study_units.py`, `exchangeability.py`).
- A label stays at its site and among like acquisitions, if those are tied to the target
  (`ties.py`, `stratification.py`).
- A label stays in its fold, if the folds were balanced by class or are sites (`folds.py`).
- No label passes between the hold-out and the other rows.

All permutations are drawn here, once, and use the folds of the true target.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.study.samples.nuisance import Nuisance
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError
from graphfmri.numerics.groups import group_codes, is_constant_within
from graphfmri.validation.design.cv_methods import CrossValidation
from graphfmri.validation.design.exchangeability import Exchangeability
from graphfmri.validation.design.folds import (
    DealtUnits,
    Fold,
    final_fold,
    make_folds,
    permutation_strata,
)
from graphfmri.validation.design.stratification import Stratification, stratify
from graphfmri.validation.design.study_units import StudyUnits, choose_units
from graphfmri.validation.design.ties import Tie, TieFinder


@dataclass(frozen=True, eq=False)
class Design:
    """A study's folds, its permuted targets, and the nuisances that are tied to its target."""

    units: Array
    """(n_rows,) each row's unit, by name."""
    unit_name: str
    """What a unit is called: `subject`, or the name of `cv.group`."""
    folds: list[Fold]
    """The folds of every repeat, and then the one that tests the hold-out, if there is any."""
    final: Fold
    """The fold that trains on every row outside the hold-out, as a saved model does."""
    targets: Array
    """(n_rows, n_targets) the truth, then its permutations, which only the first repeat uses."""
    scheme: str
    """How the labels were permuted, in words."""
    smallest_p_value: float
    """What these permutations give even to a perfect score."""
    leaves_out_sites: bool
    """Whether each fold tests one site."""
    compares_within_people: bool
    """Whether the target varies within people, who are each on one side of every fold."""
    ties: list[Tie]
    """The nuisances that are tied to the target, whether or not they are removed."""
    dealt: DealtUnits
    """What the folds were dealt by."""
    sites: Array
    """(n_rows,) each row's site by name, or an empty text."""
    available: Array
    """(n_available,) the indices of the rows outside the hold-out."""
    uncut: "Design | None" = None
    """The design with whole training sets, if a learning curve has cut these."""

    @property
    def regressed(self) -> list[Nuisance]:
        """The tied nuisances that are regressed out of the features."""
        return _regressed(self.ties)

    @property
    def kept(self) -> list[Nuisance]:
        """The tied nuisances that the config leaves in."""
        return [tie.nuisance for tie in self.ties if tie.nuisance.kept_by]

    @property
    def blank_regions(self) -> list[int]:
        """The regions to leave out of every sample, because lacking them is tied to the target."""
        removed = [tie.nuisance for tie in self.ties if not tie.nuisance.kept_by]
        return [region for nuisance in removed for region in nuisance.blank_regions]

    @property
    def n_units(self) -> int:
        """The number of units outside the hold-out."""
        return len(np.unique(self.units[self.available]))

    @property
    def holds_out_sites(self) -> bool:
        """Whether the hold-out is mostly from sites that training never saw."""
        return are_new_sites(self.sites[self.final.test], self.sites[self.available])

    def n_targets(self, fold: Fold) -> int:
        """Return how many targets a fold fits: all in the first repeat, and then only the truth."""
        return self.targets.shape[1] if fold.repeat == 0 else 1


def make_design(
    study: Study,
    cv: CrossValidation,
    seed: int,
    n_permutations: int,
    first_repeat: int = 0,
    like: Design | None = None,
) -> Design:
    """Return the study's design, or refuse a study that cannot be cross-validated fairly.

    Repeats are numbered from `first_repeat`, and only repeat 0 has permutations. A study with the
    same units as `like`, as in a sweep over windows, gets the same folds.
    """
    # 1. Which rows stay together.
    units = choose_units(study, cv)

    # 2. Which nuisances are tied to the target.
    finder = TieFinder(study)
    ties = finder.ties()

    # 3. What each fold gets its share of.
    stratification = stratify(study, cv, units, removed=_regressed(ties), finder=finder)
    dealt = _units_to_deal(units, stratification, like)

    # 4. Who is tested in which fold.
    folds = make_folds(units.of_row, dealt, cv, seed=seed, first_repeat=first_repeat)
    _require_trainable(folds, study, units)

    # 5. Which units may trade labels. Folds that are dealt as in `like` know nothing of this
    # study's own ties, which the permutations must keep too.
    strata = group_codes(
        permutation_strata(dealt, cv, seed=seed, repeat=first_repeat),
        stratification.nuisance_strata,
    )

    # 6. The permuted targets.
    targets, scheme = _draw_targets(
        study, cv, units, strata, n_permutations=0 if first_repeat else n_permutations, seed=seed
    )

    available = np.flatnonzero(~study.held_out)
    one_label_each = is_constant_within(targets[available, 0], study.subjects[available])
    return Design(
        units=np.asarray(units.names[units.of_row], dtype=str),
        unit_name=units.noun,
        folds=folds,
        final=final_fold(units.of_row, units.held_out, cv, seed=seed),
        targets=targets,
        scheme=scheme.describe(_shared_in_strata(strata, cv, units, stratification, dealt)),
        smallest_p_value=scheme.smallest_p_value(targets[available]),
        leaves_out_sites=units.leaves_out_sites,
        compares_within_people=not (cv.within_subject or one_label_each),
        ties=ties,
        dealt=dealt,
        sites=units.site_of_row,
        available=available,
    )


def exchangeability_among(
    study: Study, cv: CrossValidation, rows: Array, units: Array, strata: Array, unit_name: str
) -> Exchangeability:
    """Return who is exchangeable among some of the study's `rows`.

    `units` and `strata` are (n_rows,), and label all of the study's rows.
    """
    target = np.asarray(study.target, float)[rows]
    has_classes = bool(study.classes)
    if cv.within_subject:
        return Exchangeability.across_runs(
            target,
            has_classes,
            people=study.subjects[rows],
            runs=units[rows],
            series=study.origins[rows],
            strata=strata[rows],
            unit_name=unit_name,
        )
    return Exchangeability.across_people(
        target,
        has_classes,
        people=study.subjects[rows],
        units=units[rows],
        strata=strata[rows],
        unit_name=unit_name,
    )


def are_new_sites(tested: Array, trained: Array) -> bool:
    """Return whether most rows' sites in `tested`, (n_test,), are not among those `trained` on."""
    n_known = int(np.isin(tested, trained).sum())
    return 2 * n_known < len(tested)


def _regressed(ties: list[Tie]) -> list[Nuisance]:
    """Return the nuisances that are neither left in, nor removed by blanking some regions."""
    nuisances = [tie.nuisance for tie in ties]
    return [nuisance for nuisance in nuisances if not (nuisance.kept_by or nuisance.blank_regions)]


def _units_to_deal(
    units: StudyUnits, stratification: Stratification, like: Design | None
) -> DealtUnits:
    """Return what to deal the units by: their strata, or those of `like` if it has these units."""
    dealt = DealtUnits(
        held_out=units.held_out,
        classes=stratification.classes,
        groups=units.groups,
        nuisance_strata=stratification.nuisance_strata,
        nuisance_names=stratification.nuisance_names,
    )
    if like and np.array_equal(np.unique(like.units), units.names):
        return replace(
            dealt,
            classes=like.dealt.classes,
            nuisance_strata=like.dealt.nuisance_strata,
            nuisance_names=like.dealt.nuisance_names,
        )
    return dealt


def _require_trainable(folds: list[Fold], study: Study, units: StudyUnits) -> None:
    """Refuse a fold whose training rows allow no inner folds, or have nothing to tell apart."""
    target = np.asarray(study.target, float)
    for fold in folds:
        if not len(fold.train):
            raise InputError("cv.group has a single value, so nothing is left to train on.")
        if fold.n_inner < 2 or np.ptp(target[fold.train]) == 0:
            raise InputError(
                f"Fold {fold.index} would train on a single {units.noun} or a single value of the "
                "target. Use more folds or more data, or a cv.group that is not tied to the target."
            )


def _draw_targets(
    study: Study,
    cv: CrossValidation,
    units: StudyUnits,
    strata: Array,
    *,
    n_permutations: int,
    seed: int,
) -> tuple[Array, Exchangeability]:
    """Return the targets, (n_rows, 1 + n_permutations), and the scheme outside the hold-out.

    `strata` is (n_units,). The hold-out is permuted on its own, from another seed, so that it
    changes nothing that is drawn for the other rows.
    """

    def scheme_among(rows: Array) -> Exchangeability:
        return exchangeability_among(
            study, cv, rows, units=units.of_row, strata=strata[units.of_row], unit_name=units.noun
        )

    targets = np.empty((len(units.of_row), 1 + n_permutations))
    available = np.flatnonzero(~study.held_out)
    scheme = scheme_among(available)
    targets[available] = scheme.targets(n_permutations, seed)

    held_out = np.flatnonzero(study.held_out)
    if len(held_out):
        targets[held_out] = scheme_among(held_out).targets(n_permutations, seed + 1)
    return targets, scheme


def _shared_in_strata(
    strata: Array,
    cv: CrossValidation,
    units: StudyUnits,
    stratification: Stratification,
    dealt: DealtUnits,
) -> list[str]:
    """Return the names of what units that may trade labels share, such as `["fold", "site"]`."""
    n_nuisance_strata = units.count_distinct(stratification.nuisance_strata)
    shared = []
    if units.leaves_out_sites:
        shared.append(str(cv.group))
    elif dealt.classes is not None and units.count_distinct(strata) > n_nuisance_strata:
        shared.append("fold")
    return list(dict.fromkeys([*shared, *stratification.nuisance_names]))
