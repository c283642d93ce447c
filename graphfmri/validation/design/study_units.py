"""Which rows of a study stay together.

A *unit* goes into a fold whole, and is what permutations and intervals count as independent:

- By default it is the subject.
- With `cv.group`, it is that group: a family, or under `within_subject` a run.
- If the groups that are left out one by one are sites, it is still the subject. Sites are too few
  for inner folds and statistics, so they only say which outer fold a subject goes into.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.study.samples.nuisance import site_names
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import as_labels, column_key, find_column, id_key
from graphfmri.errors import InputError, counted, plural
from graphfmri.numerics.groups import first_rows, is_constant_within
from graphfmri.validation.design.cv_methods import CrossValidation

_FEWEST_UNITS = 3  # one to test on, and two to divide into inner folds
_FEWEST_UNITS_OF_A_CLASS = 2  # one to learn from, and one to test on


@dataclass(frozen=True, eq=False)
class StudyUnits:
    """A study's rows, grouped into units."""

    noun: str
    """What a unit is called: `subject`, or the name of `cv.group`."""
    names: Array
    """(n_units,) sorted."""
    of_row: Array
    """(n_rows,) each row's unit, as an index into `names`."""
    first_rows: Array
    """(n_units,) each unit's first row, which stands for it."""
    held_out: Array
    """(n_units,) whether each unit is in the hold-out."""
    groups: Array | None
    """(n_units,) each unit's value of `cv.group`, if there is one."""
    leaves_out_sites: bool
    """Whether each fold tests one site."""
    site_of_row: Array
    """(n_rows,) each row's site by name, or an empty text."""

    @property
    def n_available(self) -> int:
        """The number of units outside the hold-out."""
        return int((~self.held_out).sum())

    def count_distinct(self, labels: Array) -> int:
        """Return how many different `labels`, (n_units,), occur outside the hold-out."""
        return len(np.unique(labels[~self.held_out]))


def choose_units(study: Study, cv: CrossValidation) -> StudyUnits:
    """Return the study's units, or refuse if they would leak or are too few to cross-validate."""
    groups = _group_of_each_row(study.table, cv)
    if groups is not None and not cv.within_subject:
        _require_whole(groups, study.subjects, f"has several values of '{cv.group}'. A subject")

    leaves_out_sites = groups is not None and _leaves_out_sites(groups, study, cv)
    if groups is None or leaves_out_sites:
        noun = "subject"
        labels = study.subjects
    else:
        noun = str(cv.group)
        labels = groups

    names, first, of_row = np.unique(labels, return_index=True, return_inverse=True)
    units = StudyUnits(
        noun=noun,
        names=names,
        of_row=of_row,
        first_rows=first,
        held_out=study.held_out[first],
        groups=None if groups is None else groups[first],
        leaves_out_sites=leaves_out_sites,
        site_of_row=np.asarray(groups) if leaves_out_sites else site_names(study),
    )
    if not is_constant_within(of_row, study.origins):
        raise InputError(f"cv.group '{cv.group}' would split the windows of one series.")
    _require_whole(study.held_out, labels, f"is only partly in cv.holdout. A {noun}")
    _require_enough_units(units)
    if cv.within_subject:
        _require_variation_within_people(study)
    _require_enough_of_each_class(study, units)
    return units


def _group_of_each_row(table: pd.DataFrame, cv: CrossValidation) -> Array | None:
    """Return (n_rows,) each row's value of `cv.group`, or None if there is no such option."""
    if cv.group is None:
        return None
    codes, names = as_labels(table[find_column(table, cv.group, "cv.group")], id_key)
    n_missing = (codes < 0).sum()
    if n_missing:
        raise InputError(
            f"cv.group: {n_missing} samples have no value of '{cv.group}'. Fill them in, "
            "or leave them out with dataset.where."
        )
    return np.array(names)[codes]


def _leaves_out_sites(groups: Array, study: Study, cv: CrossValidation) -> bool:
    """Return whether each fold is one of the `groups`, and those are sites and not families.

    A column that the study does not know as its site counts as one if its groups are few and
    large. So 6 wards among 60 people are sites, and 30 pairs of twins are not.
    """
    if cv.within_subject or not cv.folds_are_groups:
        return False
    if column_key(str(cv.group)) in map(column_key, study.sites):
        return True
    n_groups = len(set(groups[~study.held_out]))
    n_people = len(set(study.subjects[~study.held_out]))
    return n_groups**2 <= n_people or n_groups < _FEWEST_UNITS


def _require_whole(values: Array, owners: Array, complaint: str) -> None:
    """Refuse if `values` differ among the rows of one of the `owners`. Both are (n_rows,)."""
    names, owner_of_row = np.unique(owners, return_inverse=True)
    values_of_owners = values[first_rows(owner_of_row)]
    divided = owner_of_row[values != values_of_owners[owner_of_row]]
    if len(divided):
        raise InputError(
            f"'{names[divided[0]]}' {complaint} on both sides of a split would leak. To test on "
            "other runs of the same people, set cv.group and cv.within_subject."
        )


def _require_enough_units(units: StudyUnits) -> None:
    if units.n_available < _FEWEST_UNITS:
        raise InputError(
            f"Cross-validation needs at least {_FEWEST_UNITS} {plural(units.noun)}, and there are "
            f"{units.n_available}. For one person's runs, use `cv: {{method: leave_one_group_out, "
            "group: run, within_subject: true}`."
        )


def _require_variation_within_people(study: Study) -> None:
    people = study.subjects[~study.held_out]
    target = np.asarray(study.target)[~study.held_out]
    if is_constant_within(target, people) and len(set(people)) > 1:
        raise InputError(
            f"Each subject has one value of '{study.target_name}', so with within_subject the "
            "model would only need to recognise people. Remove it."
        )


def _require_enough_of_each_class(study: Study, units: StudyUnits) -> None:
    for code, label in enumerate(study.classes or ()):
        n_units = len(set(units.of_row[(study.target == code) & ~study.held_out]))
        if n_units < _FEWEST_UNITS_OF_A_CLASS:
            raise InputError(
                f"The class '{label}' of '{study.target_name}' has {counted(n_units, units.noun)} "
                "to train on, too few to both learn and test. Correct the "
                "label, write n/a if it is missing, or leave it out with dataset.where."
            )
