"""Which axes of an array count its samples.

Of a 90 x 90 x 40 array it is the last, but of 90 x 200 x 40 it could be any. The evidence comes
from a column `index`, from the length of a sample table, or from the file's own vectors. Where it
leaves a choice the file is refused, since a wrong axis would give plausible numbers.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

from graphfmri.data.formats.stacks import Axes, Stack
from graphfmri.data.table.roles import PERSON, has_role
from graphfmri.errors import InputError

Clue = Callable[[Axes], bool]
"""Says whether something speaks for these axes being the ones that count the samples."""

_MOST_EXAMPLES = 3
_EXAMPLE_POSITION = 2  # messages show the index of the third sample


def axes_for_indices(stack: Stack, largest: list[int]) -> Axes:
    """Return the axes that indices such as `3` or `3,2` run along, if they go up to `largest`.

    In a 200 x 90 x 40 array, indices up to 40 run along the last axis. Indices up to 30 fit every
    axis, and are refused.
    """
    candidates = _axes_that_reach(stack, largest)
    if not candidates:
        reach = ",".join(map(str, largest))
        raise InputError(f"`index` goes up to {reach}, which does not fit: {stack.description}.")
    return _only_one(stack, candidates)


def axes_for_table(stack: Stack, n_samples: int, table_name: str) -> Axes:
    """Return the one axis that has an entry for each of a table's samples.

    For 40 samples, that is the last axis of 200 x 90 x 40. An array of 40 x 90 x 40 series is
    refused, and so is one of 200 x 90 x 41.
    """
    candidates = [
        axes
        for axes in _axes_that_reach(stack, [n_samples])
        if _sizes_along(stack, axes) == [n_samples]
    ]
    if not candidates:
        raise InputError(
            f"{stack.description}, but {table_name} lists {n_samples} samples. They must match "
            "one for one; or give the table the columns `file` and `index`, such as 3 or 3,2."
        )
    return _only_one(stack, candidates)


def axes_without_table(stack: Stack) -> Axes:
    """Return the axes of samples in a file that holds a whole study, with its ids and labels.

    Beside a vector of 40 ids, that is the last axis of 200 x 90 x 40. Without any vector, that
    array is refused.
    """
    long_axes = tuple(axis for axis, size in enumerate(stack.values.shape) if size > 1)
    if stack.is_cell_array:
        return long_axes

    def has_ids_of_people(axes: Axes) -> bool:
        names = [name for size in _sizes_along(stack, axes) for name in stack.columns(size)]
        return any(has_role(name, PERSON) for name in names)

    def has_vectors(axes: Axes) -> bool:
        return all(stack.columns(size) for size in _sizes_along(stack, axes))

    # A sample takes two axes, or one if the array has only two.
    n_counting_axes = max(len(long_axes) - 2, 1)
    candidates = list(combinations(long_axes, n_counting_axes))
    candidates = _likeliest(stack, candidates, [has_ids_of_people, has_vectors])
    if len(candidates) != 1:
        raise InputError(
            f"{stack.description}, and nothing says which axis counts the samples. Save a vector "
            "of ids or labels in it, or give it as `dataset.maps` beside a sample table."
        )
    return candidates[0]


def index_text(stack: Stack, axes: Axes, position: Sequence[int]) -> str:
    """Return a sample's position, which counts from 0, as a table writes it: `:,:,3`."""
    numbers = {axis: str(number + 1) for axis, number in zip(axes, position, strict=True)}
    if stack.is_cell_array:
        return ",".join(numbers.values())
    return ",".join(numbers.get(axis, ":") for axis in range(stack.values.ndim))


def _axes_that_reach(stack: Stack, largest: list[int]) -> list[Axes]:
    """Return the likeliest axes among those that are at least as long as `largest`."""
    # What the other axes leave must be one cell, or else a map, a series or a matrix.
    n_axes_of_a_sample = (0,) if stack.is_cell_array else (1, 2)

    def is_possible(axes: Axes) -> bool:
        sizes = _sizes_along(stack, axes)
        reaches = all(size >= needed for size, needed in zip(sizes, largest, strict=True))
        return reaches and len(_sizes_left(stack, axes)) in n_axes_of_a_sample

    def fits_exactly(axes: Axes) -> bool:
        return _sizes_along(stack, axes) == largest

    candidates = list(filter(is_possible, combinations(range(stack.values.ndim), len(largest))))
    return _likeliest(stack, candidates, [fits_exactly])


def _likeliest(stack: Stack, candidates: list[Axes], clues: list[Clue]) -> list[Axes]:
    """Narrow the candidates by each clue in turn, passing over a clue that none of them meets.

    That a sample would be a symmetric matrix counts most, and that it would be square least.
    """

    def leaves_square(axes: Axes) -> bool:
        sizes = _sizes_left(stack, axes)
        return len(sizes) == 2 and sizes[0] == sizes[1]

    for clue in [stack.leaves_symmetric, *clues, leaves_square]:
        candidates = list(filter(clue, candidates)) or candidates
    return candidates


def _only_one(stack: Stack, candidates: list[Axes]) -> Axes:
    """Return the only candidate, or ask which of several is meant."""
    if len(candidates) > 1:
        examples = [
            f"`{index_text(stack, axes, [_EXAMPLE_POSITION] * len(axes))}`"
            for axes in candidates[:_MOST_EXAMPLES]
        ]
        raise InputError(
            f"{stack.description}. Nothing says which axis counts the samples. Give the sample "
            "table the columns `file` and `index`, and write each index in full, as in "
            f"{' or '.join(examples)}."
        )
    return candidates[0]


def _sizes_along(stack: Stack, axes: Axes) -> list[int]:
    return [stack.values.shape[axis] for axis in axes]


def _sizes_left(stack: Stack, axes: Axes) -> list[int]:
    """Return the shape of one sample, without axes of length 1."""
    return [size for axis, size in enumerate(stack.values.shape) if axis not in axes and size > 1]
