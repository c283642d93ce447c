"""The row filter: the values and ranges of `dataset.where`, and `dataset.recode`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.where import Conditions, rows_passing
from graphfmri.data.study.samples.missing import refuse_likely_codes
from graphfmri.data.study.samples.motion_columns import displacements, names_motion
from graphfmri.data.study.samples.targets import optional_target_column, target_name
from graphfmri.data.study.study import OutOfRange, Sample, table_of
from graphfmri.data.table.columns import (
    as_labels,
    as_numbers,
    column_key,
    find_column,
    label_key,
    optional_column,
)
from graphfmri.errors import InputError, counted, suggest


@dataclass(frozen=True, eq=False)
class RowFilter:
    """The `where` and `recode` of a dataset: a plain one, a member of a pool, or the pool itself.

    Each condition applies as soon as its column is known, so that unwanted files are not fetched.
    A listed column, such as `age`, is known at once. One that the files give, such as the events'
    `trial_type` or the confounds' `mean_fd`, waits for `after_reading`.

    Before and after reading, the order is the same:

    1. A row with an unwanted value is dropped. The target's may be given by old or new names.
    2. The target is recoded. Each old name must occur in some row, even if in a dropped one.
    3. A row outside a range is marked as left out, and stays so that it can be counted. A range of
       the target is in its new values.

    A caller takes `has_listed_values` for step 1, and gives those rows to `before_reading`.
    """

    dataset: Dataset
    listed: pd.DataFrame
    """The columns that are known before any file is read."""
    origin: str
    """How messages name that table."""
    needs_target: bool
    """If not, as in `predict`, `recode` may name values that no row has."""

    @property
    def listed_target(self) -> str | None:
        """The target's column, unless it only comes with the events."""
        return optional_target_column(self.listed, self.dataset)

    def has_listed_values(self, subject: str | None) -> Array:
        """Return (n_listed,) whether each row has the wanted values. `subject` holds the ids."""
        where = {
            name: values
            for name, values in self._wanted_values().items()
            if not self._waits_for_events(name)
        }
        return self._passes(self.listed, where, subject)

    def before_reading(self, samples: list[Sample]) -> list[Sample]:
        """Return the samples recoded, and then with those outside a listed range left out.

        Give it only rows that pass `has_listed_values`: a stray word in another row is no error.
        """
        names = [name for name in self.dataset.ranges if self._is_listed(name)]
        return self._within_ranges(self.with_listed_target_recoded(samples), names)

    def with_listed_target_recoded(self, samples: list[Sample]) -> list[Sample]:
        """Return the samples with the target's new names, unless it comes with the events."""
        return self._recoded(samples, self.listed_target, self.listed)

    def after_reading(self, samples: list[Sample]) -> list[Sample]:
        """Return the samples after the conditions and the recoding that had to wait for files."""
        if self.dataset.events:
            samples = self._with_wanted_events(samples)
        names = [name for name in self.dataset.ranges if not self._is_listed(name)]
        return self._within_ranges(samples, names)

    def _is_listed(self, name: str) -> bool:
        return bool(optional_column(self.listed, name))

    def _waits_for_events(self, name: str) -> bool:
        return self.dataset.events is not None and not self._is_listed(name)

    def _passes(self, table: pd.DataFrame, where: Conditions, subject: str | None = None) -> Array:
        return rows_passing(table, where, f"{self.origin} (dataset.where)", subject)

    def _wanted_values(self) -> Conditions:
        """Return the values of `where`, with the target's as they are before `recode`."""
        target = column_key(target_name(self.dataset) or "")
        wanted = self.dataset.wanted_values
        for name, values in wanted.items():
            if column_key(name) == target:
                wanted[name] = [old for value in values for old in _old_names(value, self.dataset)]
        return wanted

    def _with_wanted_events(self, samples: list[Sample]) -> list[Sample]:
        """Return the cuts whose events have the wanted values, recoded if those give the target."""
        table = table_of(samples)
        where = {
            name: values
            for name, values in self._wanted_values().items()
            if self._waits_for_events(name)
        }
        # A row without segments was never cut, but is still to be reported.
        wanted = [
            sample
            for sample, passed in zip(samples, self._passes(table, where), strict=True)
            if passed or not sample.segments
        ]
        if self.listed_target:  # and so is recoded already
            return wanted
        return self._recoded(wanted, optional_target_column(table, self.dataset), table)

    def _recoded(
        self, samples: list[Sample], column: str | None, all_rows: pd.DataFrame
    ) -> list[Sample]:
        """Return the samples with new names in `column`. `all_rows` must have every old one."""
        if not (column and self.dataset.recode):
            return samples
        if self.needs_target:
            _require_old_names(all_rows[column], self.dataset)
        values = {sample.columns.get(column) for sample in samples}
        new_names = {value: new_name(value, self.dataset) for value in values}
        return [
            replace(
                sample, columns=sample.columns | {column: new_names[sample.columns.get(column)]}
            )
            for sample in samples
        ]

    def _within_ranges(self, samples: list[Sample], names: Sequence[str]) -> list[Sample]:
        """Return all the samples, with those left out that are outside a range or lack a value."""
        marked = samples
        for name in names:
            limits = self.dataset.ranges[name]
            low = -np.inf if limits.min is None else limits.min
            high = np.inf if limits.max is None else limits.max
            values = _numbers_for_range(samples, name, self.dataset.missing)
            marked = [
                sample.left_out_if(
                    not low <= value <= high,
                    OutOfRange(name, limits, has_value=not np.isnan(value)),
                )
                for sample, value in zip(marked, values, strict=True)
            ]
        return marked


def new_name(value: str | None, dataset: Dataset) -> str | None:
    """Return what `recode` calls a value of the target."""
    return {label_key(old): new for old, new in dataset.recode.items()}.get(label_key(value), value)


def _old_names(value: str | None, dataset: Dataset) -> list[str | None]:
    """Return the target's values that `where` means, which may give their old or new name.

    Under `recode: {1: patient, 2: patient}`, `patient` is 1 and 2, and `1` is 1 alone.
    """
    if label_key(value) in map(label_key, dataset.recode):
        return [value]
    renamed = [old for old, new in dataset.recode.items() if label_key(new) == label_key(value)]
    return [*renamed] if renamed else [value]


def _require_old_names(values: pd.Series, dataset: Dataset) -> None:
    """Refuse a `recode` of a value that no row has, which is likely a typing error."""
    known = as_labels(values)[1]
    for old in dataset.recode:
        if label_key(old) not in map(label_key, known):
            raise InputError(
                f"`dataset.recode`: no row has '{old}' as its `{values.name}`. "
                f"{suggest(old, known)}"
            )


def _numbers_for_range(samples: Sequence[Sample], name: str, codes: Sequence[str] | None) -> Array:
    """Return (n_samples,) a column's numbers, or NaN. `codes` are those of `dataset.missing`."""
    table = table_of(samples)
    if names_motion(table, name):
        preferred = optional_column(table, name)
        millimetres = displacements(samples, codes, preferred)
        if preferred is None and np.isnan(millimetres).all():
            raise InputError(
                "dataset.where: there is no column 'mean_fd', and no confounds to give it."
            )
        return millimetres
    column = find_column(table, name, "dataset.where")
    numbers = as_numbers(table[column])
    if numbers is None:
        raise InputError(
            f"dataset.where: `{column}` holds text, so it has no range. List the values to "
            "keep, or put its codes for no value under `dataset.missing`."
        )
    refuse_likely_codes(table[column], column, codes)
    return numbers


def range_exclusions(
    samples: Sequence[Sample],
    datasets: Sequence[Dataset],
    class_column: str | None,
    class_labels: dict[str, str],
) -> list[str]:
    """Return a sentence on what each range of the datasets left out.

    With a `class_column` they are counted by class, since motion often differs between patients
    and controls. `class_labels` has the source's words for its codes.
    """
    ranges = dict.fromkeys(item for dataset in datasets for item in dataset.ranges.items())
    sentences = []
    for name, limits in ranges:
        outside = OutOfRange(name, limits, has_value=True)
        unknown = OutOfRange(name, limits, has_value=False)
        is_lost = np.array([sample.left_out in (outside, unknown) for sample in samples])
        text = f"Keeping {name} {limits} left out {counted(int(is_lost.sum()), 'sample')}"
        n_unknown = sum(sample.left_out == unknown for sample in samples)
        if n_unknown:
            text += f" ({n_unknown} without a value)"
        if class_column and is_lost.any():
            text += f": {_losses_by_class(samples, is_lost, class_column, class_labels)}"
        sentences.append(f"{text}.")
    return sentences


def _losses_by_class(
    samples: Sequence[Sample], is_lost: Array, column: str, class_labels: dict[str, str]
) -> str:
    """Return a phrase such as `1 of 20 'control', 10 of 20 'patient'`."""
    codes, classes = as_labels(sample.columns.get(column) for sample in samples)
    n_listed = Counter(codes.tolist())
    n_lost = Counter(codes[is_lost].tolist())
    names = [class_labels.get(label_key(label), label) for label in classes]
    return ", ".join(
        f"{n_lost[code]} of {n_listed[code]} '{name}'" for code, name in enumerate(names)
    )
