"""Who is tested when: a study's folds and permuted targets."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError, counted, plural
from graphfmri.io.columns import as_labels, column_key, find_column, id_key
from graphfmri.study.nuisance import Nuisance, site_names
from graphfmri.study.study import Study
from graphfmri.validation import permutations
from graphfmri.validation.methods import CrossValidation
from graphfmri.validation.permutations import Scheme, is_constant_within
from graphfmri.validation.splits import Fold, Units, final_fold, make_folds
from graphfmri.validation.ties import Tie, TieFinder

_UNITS_PER_BIN, _MOST_BINS, _UNITS_PER_SITE = 10, 4, 8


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
    def smallest_p_value(self) -> float:
        """The share of target columns that are the truth, which no p-value can go below."""
        rows = self.targets[self.available]
        return float((rows == rows[:, :1]).all(axis=0).mean())

    @property
    def holds_out_sites(self) -> bool:
        """Whether the hold-out is mostly from sites that training never saw."""
        return are_new_sites(self.sites[self.final.test], self.sites[self.available])

    def n_columns(self, fold: Fold) -> int:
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
    finer = _combined(kinds, np.unique(sites[first], return_inverse=True)[1])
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
    strata = _combined(strata, kinds)
    _check_folds(folds, target, unit_name)

    n_permutations = 0 if first_repeat else n_permutations
    targets, schemes = np.empty((len(target), 1 + n_permutations)), []
    for rows in filter(np.any, [~held_out, held_out]):
        schemes.append(_scheme(study, rows, of_row, strata, cv.within_subject, not by_subject))
        own_seed = seed + len(schemes) - 1
        targets[rows] = permutations.target_matrix(
            target[rows], schemes[-1], n_permutations, own_seed
        )
    shared = [str(cv.group)] if leaves_out_sites else []
    by_fold = len(np.unique(strata[~units.held_out])) > n_kinds
    if by_fold and units.classes is not None and not leaves_out_sites:
        shared.append("fold")
    shared += by_site
    return Design(
        np.asarray(unit_labels, dtype=str),
        unit_name,
        folds,
        final_fold(of_row, units.held_out, cv, seed),
        targets,
        _describe(schemes[0], unit_name, list(dict.fromkeys(shared))),
        leaves_out_sites,
        not (cv.within_subject or is_constant_within(target[~held_out], study.subjects[~held_out])),
        ties,
        units,
        sites,
        np.flatnonzero(~held_out),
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
    return _combined(*keys)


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

    for code, label in enumerate(study.classes or ()):
        if (members := len(set(of_row[(study.target == code) & ~held_out]))) < 2:
            raise InputError(
                f"The class '{label}' of '{study.target_name}' has {counted(members, unit_name)} "
                "to train on, too few to both learn and test. Correct the "
                "label, write n/a if it is missing, or leave it out with dataset.where."
            )


def _require_whole(values: Array, of_row: Array, names: Array, complaint: str) -> None:
    first = np.unique(of_row, return_index=True)[1]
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


def _scheme(
    study: Study, rows: Array, of_row: Array, strata: Array, within_subject: bool, by_group: bool
) -> Scheme:
    """How the labels of some rows may be permuted."""
    target, strata = np.asarray(study.target, float)[rows], strata[of_row[rows]]
    units, person = of_row[rows], np.unique(study.subjects[rows], return_inverse=True)[1]
    one_label_each = is_constant_within(target, person)
    families = by_group and not within_subject and one_label_each
    if within_subject and person.any():
        if one_label_each and not study.held_out[rows].any():
            raise InputError(
                f"Each subject has one value of '{study.target_name}', so with within_subject the "
                "model would only need to recognise people. Remove it."
            )
        # Labels must stay with their person, or telling people apart would count as signal.
        units, strata = _combined(units, person), _combined(strata, person)
    elif not (within_subject or families):
        units = person
    _, first, units = np.unique(units, return_index=True, return_inverse=True)
    origins = person if families else _origins(study, rows, units)
    return permutations.choose_scheme(target, units, origins, strata[first], families)


def _combined(*codes: Array) -> Array:
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1]


def _origins(study: Study, rows: Array, units: Array) -> Array:
    """Rows of one run with one label, such as its trials, are permuted together."""
    target, origins = np.asarray(study.target)[rows], study.origins[rows]
    columns = [c for c in study.table if re.fullmatch("run|session|ses", c, re.IGNORECASE)]
    runs = _combined(units, *(as_labels(study.table[c][rows])[0] for c in columns))
    whole = is_constant_within(target, runs) and is_constant_within(runs, origins)
    return runs if whole else origins


def _describe(scheme: Scheme, unit_name: str, shared: list[str]) -> str:
    parts = [f"within each {unit_name}"] if scheme.shuffles_within else []
    if scheme.strata is not None:
        alike = f" of the same {' and '.join(shared)}" if shared else ""
        parts.append(f"between {plural(unit_name)}{alike}")
    return "labels permuted " + " and ".join(parts)
