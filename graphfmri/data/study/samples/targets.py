"""The column to predict, as classes or numbers."""

import re

import numpy as np
import pandas as pd

from graphfmri.arrays import Array
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.samples.missing import refuse_likely_codes
from graphfmri.data.study.study import Sample, Unlabelled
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

_MOST_CLASSES_OF_ONE_SAMPLE = 10
"""With more, and if they are most of the classes, the column holds ids or spoilt numbers."""
_MOST_CELLS_NAMED = 5
_CONTROLS = re.compile(
    r"""
    ( controls? | ctrls? | cntrl | ctl | ctr | con | hcs? | hv | nc | cn | cu | tdc? | nt
    | healthy | normal | unaffected | placebo | sham | (neuro)?typicals? | typicallydevelop(ing|ed)
    | cognitively(normal|unimpaired) )
    ( controls? | volunteers? | children | adults? | subjects? | participants? | group )?
    """,
    re.VERBOSE,
)
"""The names of a control group, in small letters and without spaces or punctuation."""


def target_name(dataset: Dataset) -> str | None:
    """Return what the config calls the target: `target`, or else the events' condition."""
    return dataset.target or (dataset.events.column if dataset.events else None)


def optional_target_column(table: pd.DataFrame, dataset: Dataset) -> str | None:
    """Return the table's spelling of the target's column, if it has that."""
    return optional_column(table, target_name(dataset) or "")


def require_target_column(table: pd.DataFrame, dataset: Dataset, origin: str) -> str:
    """Return the table's spelling of the target's column, or refuse. `origin` names the table."""
    name = target_name(dataset)
    if name is None:
        raise InputError(f"Set `dataset.target` to the column to predict. {suggest('', table)}")
    if dataset.events and dataset.events.unit == "run" and not optional_column(table, name):
        origin += " (the other columns of events files need `events.unit: block`)"
    return find_column(table, name, f"{origin} (dataset.target)")


def left_out_if_unlabelled(sample: Sample, column: str) -> Sample:
    """Return the sample, left out if it has no value in the target's `column`."""
    return sample.left_out_if(is_missing(sample.columns.get(column)), Unlabelled(column))


def encode_target(
    samples: list[Sample], column: str, dataset: Dataset, default_positive: str | None = None
) -> tuple[Array, list[str] | None]:
    """Return (n_samples,) numbers and None, or (n_samples,) indices and the classes they index.

    Unless `dataset.problem` says, numbers with over two values in training are a quantity. Of two
    classes the positive one is last: `dataset.positive`, or else the source's `default_positive`,
    or else the one that does not look like the controls.
    """
    values = [str(sample.columns[column]) for sample in samples]
    codes, classes = as_labels(values)
    if len(classes) < 2:
        raise InputError(
            f"`{column}` is '{classes[0]}' for all {len(samples)} usable samples, so there is "
            "nothing to predict. Choose another `dataset.target`, or widen `dataset.where`."
        )
    numbers = as_numbers(values)
    if numbers is None and dataset.problem != "classification":
        _refuse_stray_text(samples, values, column, must_be_numbers=dataset.problem == "regression")
    refuse_likely_codes(values, column, dataset.missing)

    if numbers is not None and _is_quantity(samples, codes, dataset):
        if dataset.positive is not None:
            raise InputError(
                f"`dataset.positive` needs classes, but `{column}` is read as a quantity. Remove "
                "it, or set `dataset.problem: classification`."
            )
        return numbers, None

    n_classes_of_one = (np.bincount(codes) == 1).sum()
    if n_classes_of_one > max(_MOST_CLASSES_OF_ONE_SAMPLE, len(classes) / 2):
        raise InputError(
            f"`{column}` has {len(classes)} classes, most with one sample, such as '{classes[0]}'. "
            "If it is a quantity, write plain numbers with a decimal point and no unit."
        )
    positive = opposite_of_controls(classes)
    if default_positive is not None and label_key(default_positive) in map(label_key, classes):
        positive = default_positive
    if dataset.positive is not None:
        positive = dataset.positive
        _require_one_of_two(positive, classes, column)
    if positive is not None and len(classes) == 2 and label_key(classes[0]) == label_key(positive):
        return 1 - codes, classes[::-1]
    return codes, classes


def opposite_of_controls(classes: list[str]) -> str | None:
    """Return the other of two classes, if just one of them is named like a control group.

    By the alphabet the controls would often come last, and sensitivity would be theirs.

    >>> [opposite_of_controls(["ASD", other]) for other in ("TD", "Healthy controls", "non-ASD")]
    ['ASD', 'ASD', 'ASD']
    >>> opposite_of_controls(["cognitive control", "rest"]) is None
    True
    """
    if len(classes) != 2:
        return None
    first, second = classes
    first_is_control = _looks_like_controls(first, other=second)
    if first_is_control == _looks_like_controls(second, other=first):
        return None
    return second if first_is_control else first


def _looks_like_controls(name: str, other: str) -> bool:
    letters, other_letters = (re.sub(r"[\W_]", "", label_key(label)) for label in (name, other))
    negates_other = letters in (prefix + other_letters for prefix in ("no", "non", "not"))
    return negates_other or bool(_CONTROLS.fullmatch(letters))


def _is_quantity(samples: list[Sample], codes: Array, dataset: Dataset) -> bool:
    """Return whether a column of numbers is for regression. Held-out samples have no say."""
    if dataset.problem:
        return dataset.problem == "regression"
    in_training = {code for code, sample in zip(codes, samples, strict=True) if not sample.held_out}
    return len(in_training) > 2


def _require_one_of_two(positive: str, classes: list[str], column: str) -> None:
    """Refuse a `dataset.positive` that is no class, or that is one of more than two."""
    if label_key(positive) not in map(label_key, classes):
        raise InputError(
            f"`dataset.positive`: `{column}` has no class '{positive}'. "
            f"{suggest(positive, classes)}"
        )
    if len(classes) > 2:
        raise InputError(
            f"`dataset.positive` needs two classes, but `{column}` has {len(classes)}. Remove it, "
            "or keep two with `dataset.where`."
        )


def _refuse_stray_text(
    samples: list[Sample], values: list[str], column: str, must_be_numbers: bool
) -> None:
    """Refuse text among numbers, since one `?` would turn every number into a class.

    Refused: 21, 34, 40 and `?`. Accepted: `control` in half of the samples, beside 1 and 2.
    """
    text_rows = [row for row, value in enumerate(values) if not is_number(value)]
    distinct_numbers = {label_key(value) for value in values if is_number(value)}
    are_mostly_numbers = len(distinct_numbers) > 1 and 2 * len(text_rows) < len(values)
    all_texts_are_numerals = all(is_numeral(values[row]) for row in text_rows)
    if must_be_numbers or are_mostly_numbers or all_texts_are_numerals:
        raise InputError(
            *(
                f"{samples[row].place}: `{column}` is '{values[row]}', which is not a "
                "plain number. Correct it in the table, list it under `dataset.missing`, or set "
                "`dataset.problem: classification`."
                for row in text_rows[:_MOST_CELLS_NAMED]
            )
        )
