"""Who is tested when: a study's folds and permuted targets."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.errors import InputError, counted, suggest
from graphfmri.io.columns import as_labels, find_column, matches
from graphfmri.study.study import Study
from graphfmri.validation import permutations
from graphfmri.validation.methods import CrossValidation
from graphfmri.validation.permutations import Scheme, is_constant_within
from graphfmri.validation.splits import Fold, Units, final_fold, make_folds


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

    @property
    def smallest_p_value(self) -> float:
        """The share of target columns that are the truth, which no p-value can go below."""
        rows = self.targets[self.final.train]
        return float((rows == rows[:, :1]).all(axis=0).mean())

    def n_columns(self, fold: Fold) -> int:
        return self.targets.shape[1] if fold.repeat == 0 else 1


def make_design(
    study: Study, cv: CrossValidation, seed: int, n_permutations: int, first_repeat: int = 0
) -> Design:
    assert study.target is not None
    target = study.target.astype(float)
    groups = _groups(study.table, cv)
    unit_name = str(cv.group) if cv.within_subject else "subject"
    unit_labels = groups if cv.within_subject and groups is not None else study.subjects
    names, first, of_row = np.unique(unit_labels, return_index=True, return_inverse=True)
    if not is_constant_within(of_row, study.origins):
        raise InputError(f"cv.group '{cv.group}' would split the windows of one series.")
    held_out = _held_out(study.table, cv)
    _require_whole(held_out, of_row, names, f"is only partly in cv.holdout. A {unit_name}")
    if groups is not None:
        _require_whole(groups, of_row, names, f"has several values of '{cv.group}'. A subject")
    if (n_units := int((~held_out[first]).sum())) < 3:
        raise InputError(
            f"Cross-validation needs at least 3 {unit_name}s, and there are {n_units}. For one "
            "person's runs, use `cv: {method: leave_one_group_out, group: run, "
            "within_subject: true}`."
        )

    for code, label in enumerate(study.classes or ()):
        if (members := len(set(of_row[(target == code) & ~held_out]))) < 2:
            raise InputError(
                f"The class '{label}' of '{study.target_name}' has {counted(members, unit_name)} "
                "to train on, too few to both learn and test. Correct the "
                "label, write n/a if it is missing, or leave it out with dataset.where."
            )

    roomy = cv.has_room_for_strata(n_units)
    stratified = roomy and study.classes is not None and is_constant_within(target, of_row)
    units = Units(
        held_out[first],
        target[first] if stratified else None,
        None if groups is None else groups[first],
    )
    folds, strata = make_folds(of_row, units, cv, seed, first_repeat)
    _check_folds(folds, target, unit_name)
    scheme = _scheme(study, target, of_row, strata, cv)
    return Design(
        np.asarray(unit_labels, dtype=str),
        unit_name,
        folds,
        final_fold(of_row, units.held_out, cv, seed),
        permutations.target_matrix(target, scheme, 0 if first_repeat else n_permutations, seed),
        _describe(scheme, len(np.unique(strata[~units.held_out])) > 1, unit_name, cv),
    )


def _groups(table: pd.DataFrame, cv: CrossValidation) -> Array | None:
    if cv.group is None:
        return None
    codes, names = as_labels(table[find_column(table, cv.group, "cv.group")])
    if (codes < 0).any():
        raise InputError(
            f"cv.group: {(codes < 0).sum()} samples have no value of '{cv.group}'. Fill them in, "
            "or leave them out with dataset.where."
        )
    return np.array(names)[codes]


def _held_out(table: pd.DataFrame, cv: CrossValidation) -> Array:
    held_out = np.full(len(table), bool(cv.holdout))
    for name, wanted in cv.holdout.items():
        values = table[find_column(table, name, "cv.holdout")]
        for value in wanted:
            if not matches(values, [value]).any():
                known = as_labels(values)[1]
                raise InputError(
                    f"cv.holdout: no sample has '{value}' as {name}. {suggest(value, known)}"
                )
        held_out &= matches(values, wanted)
    if cv.holdout and not held_out.any():
        raise InputError("cv.holdout: no sample has all of those values at once.")
    return held_out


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
    study: Study, target: Array, of_row: Array, strata: Array, cv: CrossValidation
) -> Scheme:
    if cv.within_subject and len(set(study.subjects)) > 1:
        if is_constant_within(target, study.subjects):
            raise InputError(
                f"Each subject has one value of '{study.target_name}', so with within_subject the "
                "model would only need to recognise people. Remove it."
            )
        # Labels must stay with their person, or telling people apart would count as signal.
        person = np.unique(study.subjects, return_inverse=True)[1]
        pairs, of_row = np.unique(np.column_stack([of_row, person]), axis=0, return_inverse=True)
        by_person = np.column_stack([strata[pairs[:, 0]], pairs[:, 1]])
        strata = np.unique(by_person, axis=0, return_inverse=True)[1]
    return permutations.choose_scheme(target, of_row, _origins(study, of_row), strata)


def _origins(study: Study, of_row: Array) -> Array:
    """Rows of one run with one label, such as its trials, are permuted together."""
    assert study.target is not None
    columns = [c for c in study.table if re.fullmatch("run|session|ses", c, re.IGNORECASE)]
    keys = np.column_stack([of_row, *(as_labels(study.table[c])[0] for c in columns)])
    runs = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    whole = is_constant_within(study.target, runs) and is_constant_within(runs, study.origins)
    return runs if whole else study.origins


def _describe(scheme: Scheme, stratified: bool, unit_name: str, cv: CrossValidation) -> str:
    parts = [f"within each {unit_name}"] if scheme.shuffles_within else []
    if scheme.strata is not None:
        block = cv.group if cv.folds_are_groups else "fold"
        parts.append(f"between {unit_name}s" + (f" of the same {block}" if stratified else ""))
    return "labels permuted " + " and ".join(parts)
