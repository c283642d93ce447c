"""Who is tested when: a study's folds and permuted targets."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.study.samples.nuisance import Nuisance, site_names
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import as_labels, column_key, find_column, id_key
from graphfmri.errors import InputError, counted, plural
from graphfmri.numerics.groups import first_rows, group_codes, is_constant_within
from graphfmri.validation.design.cv_methods import CrossValidation
from graphfmri.validation.design.exchangeability import Exchangeability
from graphfmri.validation.design.folds import Fold, Units, final_fold, make_folds
from graphfmri.validation.design.ties import Tie, TieFinder

_UNITS_PER_BIN = 10
_MOST_BINS = 4
_UNITS_PER_SITE = 8


@dataclass(frozen=True, eq=False)
class Design:
    units: Array
    """Each row's unit, by name."""
    unit_name: str
    folds: list[Fold]
    final: Fold
    targets: Array
    """(n_rows, 1 + permutations); the permutations belong to the first repeat alone."""
    scheme: str
    """How the labels were permuted, in words."""
    smallest_p_value: float
    """What these permutations give even to a perfect score."""
    leaves_out_sites: bool
    compares_within_people: bool
    """Whether the target varies within people, who are each on one side of every split."""
    ties: list[Tie]
    dealt: Units
    """What the folds were made from."""
    sites: Array
    """Each row's site by name, or an empty text."""
    available: Array
    """The rows outside the hold-out."""
    uncut: "Design | None" = None
    """The one with whole training sets, if a learning curve has cut these."""

    @property
    def regressed(self) -> list[Nuisance]:
        return _regressed(self.ties)

    @property
    def blank_regions(self) -> list[int]:
        removed = [tie.nuisance for tie in self.ties if not tie.nuisance.kept_by]
        return [region for nuisance in removed for region in nuisance.blank_regions]

    @property
    def n_units(self) -> int:
        """The number outside the hold-out."""
        return len(np.unique(self.units[self.available]))

    @property
    def kept(self) -> list[Nuisance]:
        """Those that are tied to the target, but that the config leaves in."""
        return [tie.nuisance for tie in self.ties if tie.nuisance.kept_by]

    @property
    def holds_out_sites(self) -> bool:
        """Whether the hold-out is mostly from sites that training never saw."""
        return are_new_sites(self.sites[self.final.test], self.sites[self.available])

    def n_targets(self, fold: Fold) -> int:
        return self.targets.shape[1] if fold.repeat == 0 else 1


def are_new_sites(tested: Array, trained: Array) -> bool:
    return 2 * int(np.isin(tested, trained).sum()) < len(tested)


def make_design(
    study: Study,
    cv: CrossValidation,
    seed: int,
    n_permutations: int,
    first_repeat: int = 0,
    like: Design | None = None,
) -> Design:
    """A study of the same units as `like`, as in a sweep over windows, gets the same folds."""
    target = np.asarray(study.target, float)
    groups = _groups(study.table, cv)
    leaves_out_sites = groups is not None and _are_sites(groups, study, cv)
    if groups is not None and not cv.within_subject:
        people, person = np.unique(study.subjects, return_inverse=True)
        _require_whole(groups, person, people, f"has several values of '{cv.group}'. A subject")
    by_subject = groups is None or leaves_out_sites
    unit_name = "subject" if by_subject else str(cv.group)
    unit_labels = study.subjects if by_subject else np.asarray(groups)
    names, first, of_row = np.unique(unit_labels, return_index=True, return_inverse=True)
    held_out, n_units = study.held_out, int((~study.held_out[first]).sum())
    _require_usable_units(study, cv, of_row, names, unit_name)

    finder = TieFinder(study)
    ties = finder.ties()
    removed = _regressed(ties)
    between = is_constant_within(target[~held_out], of_row[~held_out])
    kinds = _kinds(removed, finder, of_row, n_units)[first]
    # Labels are permuted inside each fold's share of a kind, which must then hold several units.
    n_kinds = len(np.unique(kinds[~held_out[first]]))
    roomy = cv.has_room_for_strata(n_units if n_kinds == 1 else n_units // (2 * n_kinds))
    # Sites that are not tied to the target are spread evenly too, where each fold has room.
    sites = np.asarray(groups) if leaves_out_sites else site_names(study)
    finer = group_codes(kinds, sites[first])
    n_finer = len(np.unique(finer[~held_out[first]]))
    spread = cv.has_room_for_strata(n_units // n_finer) and n_units >= _UNITS_PER_SITE * n_finer
    by_site = [nuisance.name for nuisance in removed] if n_kinds > 1 else []
    if spread and n_finer > n_kinds and not (cv.folds_are_groups or cv.within_subject):
        kinds, n_kinds, by_site = finer, n_finer, [*study.sites[:1], *by_site]
    classes = target[first] if roomy and between and study.classes else None
    units = Units(held_out[first], classes, None if groups is None else groups[first], kinds)
    if like and np.array_equal(np.unique(like.units), names):
        units = replace(units, classes=like.dealt.classes, kinds=like.dealt.kinds)
    folds, strata = make_folds(of_row, units, cv, seed, first_repeat)
    strata = group_codes(strata, kinds)
    _check_folds(folds, target, unit_name)

    shared = [str(cv.group)] if leaves_out_sites else []
    by_fold = len(np.unique(strata[~units.held_out])) > n_kinds
    if by_fold and units.classes is not None and not leaves_out_sites:
        shared.append("fold")
    shared += by_site

    n_permutations = 0 if first_repeat else n_permutations
    targets = np.empty((len(target), 1 + n_permutations))
    available = np.flatnonzero(~held_out)
    scheme = exchangeability(study, cv, available, of_row, strata[of_row], unit_name)
    targets[available] = scheme.targets(n_permutations, seed)
    if held_out.any():
        rows = np.flatnonzero(held_out)
        of_hold_out = exchangeability(study, cv, rows, of_row, strata[of_row], unit_name)
        targets[rows] = of_hold_out.targets(n_permutations, seed + 1)
    one_label_each = is_constant_within(target[available], study.subjects[available])
    return Design(
        units=np.asarray(unit_labels, dtype=str),
        unit_name=unit_name,
        folds=folds,
        final=final_fold(of_row, units.held_out, cv, seed),
        targets=targets,
        scheme=scheme.describe(list(dict.fromkeys(shared))),
        smallest_p_value=scheme.smallest_p_value(targets[available]),
        leaves_out_sites=leaves_out_sites,
        compares_within_people=not (cv.within_subject or one_label_each),
        ties=ties,
        dealt=units,
        sites=sites,
        available=available,
    )


def exchangeability(
    study: Study, cv: CrossValidation, rows: Array, units: Array, strata: Array, unit_name: str
) -> Exchangeability:
    """Who is exchangeable among some `rows`. `units` and `strata` label all the study's rows."""
    target = np.asarray(study.target, float)[rows]
    has_classes = bool(study.classes)
    if not cv.within_subject:
        return Exchangeability.across_people(
            target,
            has_classes,
            people=study.subjects[rows],
            units=units[rows],
            strata=strata[rows],
            unit_name=unit_name,
        )
    return Exchangeability.across_runs(
        target,
        has_classes,
        people=study.subjects[rows],
        runs=units[rows],
        series=study.origins[rows],
        strata=strata[rows],
        unit_name=unit_name,
    )


def _regressed(ties: list[Tie]) -> list[Nuisance]:
    return [t.nuisance for t in ties if not (t.nuisance.kept_by or t.nuisance.blank_regions)]


def _are_sites(groups: Array, study: Study, cv: CrossValidation) -> bool:
    """Families are the unit of inner folds and statistics. Sites are too few for that."""
    if cv.within_subject or not cv.folds_are_groups:
        return False
    n_groups, n_people = (len(set(labels[~study.held_out])) for labels in (groups, study.subjects))
    is_named = column_key(str(cv.group)) in map(column_key, study.sites)
    return is_named or n_groups**2 <= n_people or n_groups < 3


def _kinds(removed: list[Nuisance], finder: TieFinder, of_row: Array, n_units: int) -> Array:
    """For each row, its site and a bin of the target that its acquisition would predict."""
    keys = [np.zeros(len(of_row), int)]
    keys += [np.unique(n.main, return_inverse=True)[1] for n in removed if n.is_site]
    rows, acquired = finder.rows, [nuisance for nuisance in removed if not nuisance.is_site]
    if acquired:
        n_sites = len(np.unique(np.column_stack(keys)[rows], axis=0))
        n_bins = np.clip(n_units // (_UNITS_PER_BIN * n_sites), 1, _MOST_BINS)
        expected = finder.expected(acquired).round(9)
        distinct = np.unique(expected)
        edges = (
            distinct
            if len(distinct) <= n_bins
            else np.quantile(expected, np.arange(1, n_bins) / n_bins)
        )
        keys[0][rows] = np.searchsorted(edges, expected)
    return group_codes(*keys)


def _groups(table: pd.DataFrame, cv: CrossValidation) -> Array | None:
    if cv.group is None:
        return None
    codes, names = as_labels(table[find_column(table, cv.group, "cv.group")], id_key)
    if (codes < 0).any():
        raise InputError(
            f"cv.group: {(codes < 0).sum()} samples have no value of '{cv.group}'. Fill them in, "
            "or leave them out with dataset.where."
        )
    return np.array(names)[codes]


def _require_usable_units(
    study: Study, cv: CrossValidation, of_row: Array, names: Array, unit_name: str
) -> None:
    if not is_constant_within(of_row, study.origins):
        raise InputError(f"cv.group '{cv.group}' would split the windows of one series.")
    held_out = study.held_out
    _require_whole(held_out, of_row, names, f"is only partly in cv.holdout. A {unit_name}")
    if (n_units := len(set(of_row[~held_out]))) < 3:
        raise InputError(
            f"Cross-validation needs at least 3 {plural(unit_name)}, and there are {n_units}. "
            "For one person's runs, use `cv: {method: leave_one_group_out, group: run, "
            "within_subject: true}`."
        )
    people = study.subjects[~held_out]
    one_label_each = is_constant_within(np.asarray(study.target)[~held_out], people)
    if cv.within_subject and one_label_each and len(set(people)) > 1:
        raise InputError(
            f"Each subject has one value of '{study.target_name}', so with within_subject the "
            "model would only need to recognise people. Remove it."
        )
    for code, label in enumerate(study.classes or ()):
        if (members := len(set(of_row[(study.target == code) & ~held_out]))) < 2:
            raise InputError(
                f"The class '{label}' of '{study.target_name}' has {counted(members, unit_name)} "
                "to train on, too few to both learn and test. Correct the "
                "label, write n/a if it is missing, or leave it out with dataset.where."
            )


def _require_whole(values: Array, of_row: Array, names: Array, complaint: str) -> None:
    first = first_rows(of_row)
    divided = of_row[values != values[first][of_row]]
    if len(divided):
        raise InputError(
            f"'{names[divided[0]]}' {complaint} on both sides of a split would leak. To test on "
            "other runs of the same people, set cv.group and cv.within_subject."
        )


def _check_folds(folds: list[Fold], target: Array, unit_name: str) -> None:
    for fold in folds:
        if not len(fold.train):
            raise InputError("cv.group has a single value, so nothing is left to train on.")
        if fold.inner.max() < 1 or np.ptp(target[fold.train]) == 0:
            raise InputError(
                f"Fold {fold.index} would train on a single {unit_name} or a single value of the "
                "target. Use more folds or more data, or a cv.group that is not tied to the target."
            )
