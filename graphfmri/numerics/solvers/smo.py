"""Sequential minimal optimisation, for one support vector problem.

Classification and regression are both brought into one form, with a kernel K:

    minimise ½ βᵀKβ − goalsᵀβ, where Σβ = 0, and each β lies between its floor and its ceiling.

The *scores* are Kβ, and the *residuals*, goals − scores, are the negative gradient. A *step* raises
a β with a high residual and lowers one with a lower residual by as much, which keeps Σβ = 0. The
*gap* is the highest residual of the β that can rise, less the lowest of those that can fall. The
solver stops when it is below LIBSVM's tolerance, and chooses its pairs as LIBSVM does, by the
second-order rule of Fan, Chen and Lin (2005). Two things make it faster:

- Most β soon rest at a bound. So it works in *rounds*, each on a *working set* of the others.
- At a large C and with few features, steps zigzag along a narrow valley. So after every few steps
  it *leaps* on in their overall direction. On real trials that saves up to 9 steps in 10.
"""

from typing import Any, NamedTuple

import numpy as np

from graphfmri.arrays import Array
from graphfmri.numerics.compiling import compiled_into_callers

TOLERANCE = 1e-3
"""On the gap, as in `SVC` and `SVR`."""

_LEAST_CURVATURE = 1e-12  # two equal rows have none
_STEPS_BETWEEN_LEAPS = 25
_MOST_STEPS_PER_VARIABLE = 30  # in a round; by then another working set would do better
_FEWEST_STEPS = 100
_GAP_LEFT_BY_A_ROUND = 0.2
_MOST_DRIFT = 1e-12  # of Σβ in a leap, as a share of Σ|β|
_POSITION_BITS = 2**20 - 1

_BOUNDED_BETA = [("beta", float), ("floor", float), ("ceiling", float)]
VARIABLE = np.dtype((np.record, [*_BOUNDED_BETA, ("goal", float), ("score", float)]))
"""One β of a problem, with its bounds, its goal and its score."""
_MEMBER = np.dtype(
    (
        np.record,
        [
            *_BOUNDED_BETA,
            ("variable", np.int64),  # its position in the problem
            ("start", np.int64),  # of its row among the workspace's `copies`, or −1
            ("earlier_beta", float),  # as they were before the last leap
            ("earlier_residual", float),
        ],
    )
)

# The places of what the innermost loops read of a working set. Each is a contiguous array.
_RESIDUALS = 0
_DIAGONAL = 1
# −∞ for a β at its ceiling, and ∞ for one at its floor. Added to the residuals, they hide
# the β that cannot rise or cannot fall, so that the loops need no branch for them.
_NO_RISE = 2
_NO_FALL = 3


class Workspace(NamedTuple):
    """Room for a working set. Compiled code that allocates nothing is quicker to compile."""

    members: Array
    rows: Array
    """Each member's row of the kernel."""
    vectors: Array
    """(4, n_variables) at the places named above."""
    copies: Array
    """Rows of the working set's own kernel, one after another in the order of their first use."""


def new_workspace(n_variables: int) -> Workspace:
    """Return room for a problem of up to that size. Most of it is never touched."""
    return Workspace(
        members=np.empty(n_variables, _MEMBER),
        rows=np.empty(n_variables, np.uint32),
        vectors=np.empty((4, n_variables)),
        copies=np.empty(n_variables**2),
    )


@compiled_into_callers
def minimise(kernel: Array, rows: Array, variables: Array, limit: int, work: Workspace) -> int:
    """Move the `variables` from a feasible start to the minimum, and return the number of steps.

    That is `limit` or more if it did not get there. `rows` are the variables' rows of the kernel.
    They are unsigned, which spares each look-up a test for a negative index.
    """
    n_steps = 0
    while n_steps < limit:
        highest, lowest = extreme_residuals(variables, 0.0)
        if highest - lowest < TOLERANCE:
            break
        n = _choose_working_set(kernel, rows, variables, highest, lowest, work)
        n_steps += _run_round(kernel, work, n, highest - lowest, limit - n_steps)
        for a in range(n):
            member = work.members[a]
            change = member.beta - variables[member.variable].beta
            if change != 0:
                variables[member.variable].beta = member.beta
                kernel_row = kernel[work.rows[a]]
                for t in range(len(variables)):
                    variables[t].score += change * kernel_row[rows[t]]
    return n_steps


@compiled_into_callers
def extreme_residuals(variables: Array, slack: float) -> tuple[float, float]:
    """Return the highest residual of the β that can rise, and the lowest of those that can fall.

    A β must be able to do so by more than `slack`.
    """
    highest = -np.inf
    lowest = np.inf
    for t in range(len(variables)):
        variable = variables[t]
        residual = variable.goal - variable.score
        if residual > highest and variable.beta < variable.ceiling - slack:
            highest = residual
        if residual < lowest and variable.beta > variable.floor + slack:
            lowest = residual
    return highest, lowest


@compiled_into_callers
def _choose_working_set(
    kernel: Array, rows: Array, variables: Array, highest: float, lowest: float, work: Workspace
) -> int:
    """Copy the β that could gain from a step with some other to `work`. Return their number."""
    n = 0
    for t in range(len(variables)):
        variable = variables[t]
        residual = variable.goal - variable.score
        may_rise = variable.beta < variable.ceiling and residual > lowest
        may_fall = variable.beta > variable.floor and residual < highest
        if may_rise or may_fall:
            # Only their differences matter. `_ranked` needs them positive, and not far larger.
            residual = (residual - lowest) + (highest - lowest)
            member = work.members[n]
            member.variable = t
            member.start = -1
            member.floor = variable.floor
            member.ceiling = variable.ceiling
            member.beta = variable.beta
            member.earlier_beta = variable.beta
            member.earlier_residual = residual
            work.rows[n] = rows[t]
            work.vectors[_RESIDUALS, n] = residual
            work.vectors[_DIAGONAL, n] = kernel[rows[t], rows[t]]
            _mark_bounds(work.vectors, n, member)
            n += 1
    return n


@compiled_into_callers
def _run_round(kernel: Array, work: Workspace, n: int, first_gap: float, limit: int) -> int:
    """Narrow the gap of a working set of n β in 1 to `limit` steps, and return their number.

    The two long loops inside are nearly all of an SVM's time.
    """
    members, _, vectors, copies = work
    residuals = vectors[_RESIDUALS]
    diagonal = vectors[_DIAGONAL]
    no_rise = vectors[_NO_RISE]
    no_fall = vectors[_NO_FALL]
    n_copied = 0
    n_steps = 0
    step = 0.0
    kernel_i = kernel_j = diagonal  # any will do for a step of 0
    is_leap_due = False
    wanted_gap = TOLERANCE
    while True:
        # Apply the last step to the residuals. i has the highest of those that can rise.
        best = 0
        for t in range(n):
            residual = residuals[t] - step * (kernel_i[t] - kernel_j[t])
            residuals[t] = residual
            best = max(best, _ranked(residual + no_rise[t], t))
        i = best & _POSITION_BITS
        highest = residuals[i] + no_rise[i]
        has_drifted = highest <= 0  # then `_ranked` has failed, and a new round shifts them again
        if has_drifted or n_steps == limit or n_steps == _MOST_STEPS_PER_VARIABLE * n:
            return n_steps
        if is_leap_due:
            _leap(members, vectors, n)
            is_leap_due = False
            step = 0.0
            continue

        # j gains most with i. A pair's best step is their residuals' difference over the curvature
        # K_ii + K_jj − 2 K_ij, and gains in proportion to the difference² over it.
        rising = members[i]
        if rising.start < 0:
            n_copied = _copy_row(kernel, work, n, i, n_copied)
        kernel_i = copies[rising.start :]
        diagonal_i = diagonal[i]
        best = 0
        n_too_low = 0
        for t in range(n):
            difference = max(highest - residuals[t] - no_fall[t], 0.0)
            curvature = max(diagonal_i + diagonal[t] - 2 * kernel_i[t], _LEAST_CURVATURE)
            best = max(best, _ranked(difference * difference / curvature, t))
            n_too_low += difference >= wanted_gap
        if n_too_low == 0 and n_steps > 0:
            return n_steps
        j = best & _POSITION_BITS
        falling = members[j]
        if falling.start < 0:
            n_copied = _copy_row(kernel, work, n, j, n_copied)
        kernel_j = copies[falling.start :]

        # Take that step, as far as the bounds allow. A β that reaches one is set exactly to it.
        curvature = max(diagonal_i + diagonal[j] - 2 * kernel_i[j], _LEAST_CURVATURE)
        room_to_rise = rising.ceiling - rising.beta
        room_to_fall = falling.beta - falling.floor
        step = min((highest - residuals[j]) / curvature, min(room_to_rise, room_to_fall))
        rising.beta = rising.ceiling if step == room_to_rise else rising.beta + step
        falling.beta = falling.floor if step == room_to_fall else falling.beta - step
        _mark_bounds(vectors, i, rising)
        _mark_bounds(vectors, j, falling)
        n_steps += 1
        is_leap_due = n_steps % _STEPS_BETWEEN_LEAPS == 0
        if n_steps > _FEWEST_STEPS + n // 2:  # about what it costs to start another round
            wanted_gap = max(_GAP_LEFT_BY_A_ROUND * first_gap, TOLERANCE)


@compiled_into_callers
def _mark_bounds(vectors: Array, position: int, member: Any) -> None:
    vectors[_NO_RISE, position] = 0.0 if member.beta < member.ceiling else -np.inf
    vectors[_NO_FALL, position] = 0.0 if member.beta > member.floor else np.inf


@compiled_into_callers
def _ranked(value: float, position: int) -> int:
    """Return an integer that orders like a positive `value`, with `position` in its last bits.

    The largest of these tells where the largest value is, to 9 digits. As in LIBSVM, the last of
    equal values wins. Unlike a maximum of floats, one of integers uses vector instructions.
    """
    bits = np.float64(value).view(np.int64)
    return int((bits & ~_POSITION_BITS) | position)


@compiled_into_callers
def _copy_row(kernel: Array, work: Workspace, n: int, position: int, n_copied: int) -> int:
    """Put a member's row of the working set's kernel after the others. Return their new number."""
    start = n_copied * n
    work.members[position].start = start
    original = kernel[work.rows[position]]
    copy = work.copies[start:]
    for t in range(n):
        copy[t] = original[work.rows[t]]
    return n_copied + 1


@compiled_into_callers
def _leap(members: Array, vectors: Array, n: int) -> None:
    """Go on in the direction d that β has taken since before the last leap, as far as that pays.

    The best length is dᵀ residuals / dᵀKd. That needs no kernel: the residuals have fallen by Kd.
    """
    residuals = vectors[_RESIDUALS]
    slope = 0.0
    curvature = 0.0
    drift = 0.0
    size = 0.0
    length = np.inf
    for t in range(n):
        member = members[t]
        size += abs(member.beta)
        direction = member.beta - member.earlier_beta
        if direction != 0:
            slope += direction * residuals[t]
            curvature += direction * (member.earlier_residual - residuals[t])
            drift += direction
            room = member.ceiling - member.beta if direction > 0 else member.beta - member.floor
            length = min(length, room / abs(direction))
    if curvature > 0:
        length = min(length, slope / curvature)
    # Each leap multiplies the rounding errors of the last. One of length 0 starts them afresh.
    if slope <= 0 or length * abs(drift) > _MOST_DRIFT * size:
        length = 0.0

    for t in range(n):
        member = members[t]
        beta = member.beta
        if beta != member.earlier_beta:
            leapt = beta + length * (beta - member.earlier_beta)
            member.beta = min(max(leapt, member.floor), member.ceiling)
            member.earlier_beta = beta
            _mark_bounds(vectors, t, member)
        residual = residuals[t]
        residuals[t] += length * (residual - member.earlier_residual)
        member.earlier_residual = residual
