"""Times that were saved among the regions of a series.

A clock is a row or column of times, known by its values whatever it is called. Left in, it would
be taken for a region. Times also show which volumes were dropped before the file was saved.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array
from graphfmri.data.formats.grid import Grid, is_symmetric
from graphfmri.data.table import roles
from graphfmri.data.table.columns import as_numbers
from graphfmri.errors import InputError

_FEWEST_RISES = 19  # 20 values of noise are in order once in 10^18 times
_FEWEST_EVEN_RISES = 7  # so few must also be of about the same size
_JITTER = 0.25  # of the usual step
_RISING_SHARE_OF_SIGNALS = 0.7  # a signal rises at about half of its steps
_LONGEST_SLOPE = 50  # volumes for which a filtered signal may go one way
_LONGEST_SKIP = 100  # volumes; a longer jump is no censored stretch of one run


def without_clocks(path: Path, grid: Grid) -> Grid:
    """Return the grid with its clocks among the labels, and NaN for the volumes that they skip.

    If the clock was a row, the grid is transposed, since the regions must be the other rows.
    """
    if is_symmetric(grid.values):  # as of distances, which do rise along a row
        return grid
    is_clock_column = _clock_columns(grid.values)
    if is_clock_column.any():
        return _with_skipped_volumes(path, _moved_to_labels(grid, is_clock_column, "column"))
    is_clock_row = _clock_rows(grid.values)
    if is_clock_row.any():
        grid = _moved_to_labels(grid.transposed(), is_clock_row, "row")
        grid = replace(grid, regions_in_columns=True)
    return _with_skipped_volumes(path, grid)


def _clock_columns(values: Array) -> Array:
    """Return (n_columns,) whether each column only rises, while the others go up and down.

    Accepted: 0.003, 1.991, 4.012 and so on, beside signals; also if rounding repeats some times.
    Refused: a column that rises because the regions' baselines do, so that its neighbours rise too.
    """
    with np.errstate(invalid="ignore"):  # between two infinite values
        steps = np.diff(values, axis=0)
    n_rises = (steps > 0).sum(axis=0)
    n_falls = (steps < 0).sum(axis=0)
    is_clock = (n_falls == 0) & (n_rises >= max(_FEWEST_EVEN_RISES, len(steps) / 2))
    for column in np.flatnonzero(is_clock & (n_rises < _FEWEST_RISES)):
        usual_step = np.median(steps[:, column])
        is_clock[column] = (np.abs(steps[:, column] - usual_step) < _JITTER * usual_step).all()

    rises_of_others = n_rises[~is_clock].sum()
    moves_of_others = rises_of_others + n_falls[~is_clock].sum()
    others_are_signals = rises_of_others < _RISING_SHARE_OF_SIGNALS * moves_of_others
    # In a short stretch of a slow signal, some regions only rise, but then others only fall.
    is_short_slope = len(values) < _LONGEST_SLOPE and ((n_rises == 0) & (n_falls > 0)).any()
    return is_clock & (others_are_signals and not is_short_slope)


def _clock_rows(values: Array) -> Array:
    """Return (n_rows,) whether each row is a clock.

    Only the first or last can be: of thousands of volumes of a few regions, some rise by chance.
    """
    is_clock = _clock_columns(values.T)
    is_clock[1:-1] = False
    return is_clock


def _moved_to_labels(grid: Grid, is_clock: Array, axis_in_file: str) -> Grid:
    """Return the grid with these columns as labels. Nameless ones are called as in `row 1`."""
    labels = dict(grid.labels)
    for column in np.flatnonzero(is_clock):
        name = grid.column_names[column] if grid.column_names else f"{axis_in_file} {column + 1}"
        labels[name] = list(map(str, grid.values[:, column].tolist()))
    names = grid.column_names
    if names:
        names = [names[column] for column in np.flatnonzero(~is_clock)]
    return replace(grid, values=grid.values[:, ~is_clock], column_names=names, labels=labels)


def _with_skipped_volumes(path: Path, grid: Grid) -> Grid:
    """Return the grid with a row of NaN for each volume that a column of times skips.

    Accepted: a `time` of 0, 2, 4, 8, which skips one. Refused, with an error: 0, 2, 4, 7.
    """
    for name, cells in grid.labels.items():
        times = as_numbers(cells)
        if times is None or not np.diff(times).any():  # such as the TR, in every row
            continue
        usual_step = np.quantile(np.diff(times), 0.5, method="lower")
        with np.errstate(divide="ignore", invalid="ignore"):
            steps_in_volumes = np.diff(times) / usual_step
            whole_steps = np.rint(steps_in_volumes)
            is_whole = np.abs(steps_in_volumes - whole_steps) < _JITTER
            is_regular = is_whole & (whole_steps >= 1) & (whole_steps <= _LONGEST_SKIP)
        if not roles.has_role(name, roles.TIME):
            if not (is_regular.all() and _may_be_times(name, times, usual_step)):
                continue
        elif not is_regular.all():
            row = int(is_regular.argmin())
            raise InputError(
                f"{path}: its `{name}` goes from {cells[row]} to {cells[row + 1]}, so the volumes "
                "are not evenly spaced. Save each run as a file, with a row for each volume in "
                "the order of time, and a column for each region."
            )
        if whole_steps.max() > 1:
            volume_of_row = np.cumsum([0, *whole_steps], dtype=int)
            values = np.full((volume_of_row[-1] + 1, grid.values.shape[1]), np.nan)
            values[volume_of_row] = grid.values
            return replace(grid, values=values, row_names=None, regions_in_columns=True)
    return grid


def _may_be_times(name: str, values: Array, usual_step: float) -> bool:
    """Return whether rising labels are times by another name, and number no regions or people.

    Accepted: `acq_clock` with 0, 2, 4, 8 and so on. Refused: `value` with 1, 2, 3, 5 and so on,
    and `roi` with any numbers.
    """
    counts_things = usual_step == 1 and not (values % 1).any()
    names_things = roles.has_role(name, roles.REGION) or roles.holds_ids(name)
    return (
        len(values) > _FEWEST_EVEN_RISES and usual_step > 0 and not (counts_things or names_things)
    )
