"""The column to predict, as classes or numbers."""

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.samples.missing import refuse_likely_codes
from graphfmri.data.study.study import Sample
from graphfmri.data.table.columns import (
    as_labels,
    as_numbers,
    find_column,
    is_missing,
    is_number,
    label_key,
    optional_column,
)
from graphfmri.data.table.numerals import is_numeral
from graphfmri.errors import InputError, suggest

_MAX_CLASSES_OF_ONE = 10


def target_name(dataset: Dataset) -> str | None:
    return dataset.target or (dataset.events.column if dataset.events else None)


def target_column(table: pd.DataFrame, dataset: Dataset, origin: str) -> str:
    name = target_name(dataset)
    if name is None:
        raise InputError(f"Set `dataset.target` to the column to predict. {suggest('', table)}")
    if dataset.events and dataset.events.unit == "run" and not optional_column(table, name):
        origin += " (the other columns of events files need `events.unit: block`)"
    return find_column(table, name, f"{origin} (dataset.target)")


def unless_unlabelled(sample: Sample, column: str) -> Sample:
    return sample.left_out_if(is_missing(sample.columns.get(column)), f"no value for `{column}`")


def encode_target(
    samples: list[Sample], column: str, dataset: Dataset, default_positive: str | None = None
) -> tuple[Array, list[str] | None]:
    """Each sample's number, or its index into the classes, of which the positive one is last."""
    values = [str(sample.columns[column]) for sample in samples]
    codes, classes = as_labels(values)
    if len(classes) < 2:
        raise InputError(
            f"`{column}` is '{classes[0]}' for all {len(samples)} usable samples, so there is "
            "nothing to predict. Choose another `dataset.target`, or widen `dataset.where`."
        )
    numbers = as_numbers(values)
    if numbers is None and dataset.problem != "classification":
        _refuse_stray_text(samples, values, column, dataset.problem == "regression")
    refuse_likely_codes(values, column, dataset.missing)
    n_values = len({code for code, s in zip(codes, samples, strict=True) if not s.held_out})
    inferred = "regression" if numbers is not None and n_values > 2 else "classification"
    if numbers is not None and (dataset.problem or inferred) == "regression":
        if dataset.positive is not None:
            raise InputError(
                f"`dataset.positive` needs classes, but `{column}` is read as a quantity. Remove "
                "it, or set `dataset.problem: classification`."
            )
        return numbers, None

    if (np.bincount(codes) == 1).sum() > max(_MAX_CLASSES_OF_ONE, len(classes) / 2):
        raise InputError(
            f"`{column}` has {len(classes)} classes, most with one sample, such as '{classes[0]}'. "
            "If it is a quantity, write plain numbers with a decimal point and no unit."
        )
    positive = default_positive if dataset.positive is None else dataset.positive
    keys = list(map(label_key, classes))
    suits = len(classes) == 2 and label_key(positive) in keys
    if positive is None or not (suits or dataset.positive is not None):
        return codes, classes
    if label_key(positive) not in keys:
        raise InputError(
            f"`dataset.positive`: `{column}` has no class '{positive}'. "
            f"{suggest(positive, classes)}"
        )
    if len(classes) > 2:
        raise InputError(
            f"`dataset.positive` needs two classes, but `{column}` has {len(classes)}. Remove it, "
            "or keep two with `dataset.where`."
        )
    return (codes, classes) if keys[1] == label_key(positive) else (1 - codes, classes[::-1])


def _refuse_stray_text(
    samples: list[Sample], values: list[str], column: str, must_be_numbers: bool
) -> None:
    """One '?' among numbers would otherwise turn every number into a class."""
    texts = [position for position, value in enumerate(values) if not is_number(value)]
    digits = [position for position in texts if is_numeral(values[position])]
    numeric = {label_key(value) for value in values if is_number(value)}
    mostly_numbers = len(numeric) > 1 and 2 * len(texts) < len(values)
    if must_be_numbers or mostly_numbers or len(digits) == len(texts):
        raise InputError(
            *(
                f"{samples[position].place}: `{column}` is '{values[position]}', which is not a "
                "plain number. Correct it in the table, list it under `dataset.missing`, or set "
                "`dataset.problem: classification`."
                for position in texts[:5]
            )
        )
