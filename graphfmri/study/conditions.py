"""`dataset.recode`, and the ranges of `dataset.where`, applied to samples."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graphfmri.errors import InputError, counted, suggest
from graphfmri.io.columns import (
    as_labels,
    as_numbers,
    column_key,
    find_column,
    label_key,
    optional_column,
)
from graphfmri.sources.dataset import Dataset, Range
from graphfmri.study.missing import refuse_likely_codes
from graphfmri.study.motion_columns import displacements, names_motion
from graphfmri.study.study import Sample, table_of

_OUTSIDE, _UNKNOWN = "`{name}` is not {limits} (`where`)", "no value for `{name}` (`where`)"


def new_name(value: str | None, dataset: Dataset) -> str | None:
    return {label_key(old): new for old, new in dataset.recode.items()}.get(label_key(value), value)


def recoded(samples: Sequence[Sample], column: str, dataset: Dataset) -> list[Sample]:
    names = {value: new_name(value, dataset) for value in {s.columns.get(column) for s in samples}}
    return [replace(s, columns=s.columns | {column: names[s.columns.get(column)]}) for s in samples]


def require_old_names(values: pd.Series, dataset: Dataset) -> None:
    known = as_labels(values)[1]
    for old in dataset.recode:
        if label_key(old) not in map(label_key, known):
            raise InputError(
                f"`dataset.recode`: no row has '{old}' as its `{values.name}`. "
                f"{suggest(old, known)}"
            )


def before_recoding(dataset: Dataset, target: str | None) -> dict[str, list[str | None]]:
    """`where`, which may name the target's values as they were or as they become."""

    def old_names(value: str | None) -> list[str | None]:
        if label_key(value) in map(label_key, dataset.recode):
            return [value]
        recoded = [old for old, new in dataset.recode.items() if label_key(new) == label_key(value)]
        return [*recoded] or [value]

    return {
        name: [old for value in wanted for old in old_names(value)]
        if column_key(name) == column_key(target or "")
        else wanted
        for name, wanted in dataset.wanted_values.items()
    }


def within(
    samples: Sequence[Sample], ranges: Mapping[str, Range], dataset: Dataset
) -> list[Sample]:
    """Those outside a range are left out, so that they can be counted."""
    table, found = table_of(samples), list(samples)
    for name, limits in ranges.items():
        if names_motion(table, name):
            preferred = optional_column(table, name)
            values = displacements(samples, dataset.missing, preferred)
            if preferred is None and np.isnan(values).all():
                raise InputError(
                    "dataset.where: there is no column 'mean_fd', and no confounds to give it."
                )
        else:
            column = find_column(table, name, "dataset.where")
            if (numbers := as_numbers(table[column])) is None:
                raise InputError(
                    f"dataset.where: `{column}` holds text, so it has no range. List the values to "
                    "keep, or put its codes for no value under `dataset.missing`."
                )
            refuse_likely_codes(table[column], column, dataset.missing)
            values = numbers
        low, high = (
            np.inf * s if at is None else at for s, at in [(-1, limits.min), (1, limits.max)]
        )
        reason, unknown = (text.format(name=name, limits=limits) for text in (_OUTSIDE, _UNKNOWN))
        found = [
            s.left_out_if(not low <= v <= high, unknown if np.isnan(v) else reason)
            for s, v in zip(found, values, strict=True)
        ]
    return found


def exclusions(
    samples: Sequence[Sample], datasets: Sequence[Dataset], column: str | None
) -> Iterator[str]:
    """What each range left out, by the classes in `column`: motion often differs between them."""
    ranges = dict.fromkeys(item for dataset in datasets for item in dataset.ranges.items())
    for name, limits in ranges:
        reason, unknown = (text.format(name=name, limits=limits) for text in (_OUTSIDE, _UNKNOWN))
        outside = np.array([sample.left_out in (reason, unknown) for sample in samples])
        text = f"Keeping {name} {limits} left out {counted(int(outside.sum()), 'sample')}"
        if n_unknown := sum(sample.left_out == unknown for sample in samples):
            text += f" ({n_unknown} without a value)"
        if column and outside.any():
            codes, classes = as_labels(sample.columns.get(column) for sample in samples)
            totals, lost = Counter(codes.tolist()), Counter(codes[outside].tolist())
            text += ": " + ", ".join(
                f"{lost[n]} of {totals[n]} '{c}'" for n, c in enumerate(classes)
            )
        yield f"{text}."
