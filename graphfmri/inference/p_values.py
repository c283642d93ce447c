"""P-values from permutations, and Holm's correction."""

from collections.abc import Sequence

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.intervals import ROUNDING
from graphfmri.inference.scores import Score

SIGNIFICANT = 0.05
"""The level of every test. A p-value that equals it is significant."""
_DECIMALS = 12  # evidence is rounded, so that a score at its guess ties with the others that are


def tail_p_value(observed: float, null: Array) -> float:
    """Return (1 + the draws that are at least as high) / (1 + n_draws), for a `null`, (n_draws,).

    The 1 counts the observed value as a draw, which keeps the test valid with any number of them
    (Phipson and Smyth 2010). It is NaN without draws, or without an observed value.
    """
    if not len(null) or np.isnan(observed):
        return np.nan
    n_reaching = np.sum(null >= observed - ROUNDING * abs(observed))
    return float((1 + n_reaching) / (1 + len(null)))


def permutation_p_values(family: Sequence[Score]) -> tuple[Array, Array]:
    """Return (n_scores,) the one-sided permutation p-values: uncorrected, and then family-wise.

    A family-wise p-value compares with the family's highest evidence under each permutation
    (Westfall and Young 1993). The scores must therefore share their permutations.
    """
    observed = [score.evidence[0].round(_DECIMALS) for score in family]
    nulls = [null_evidence(score) for score in family]
    highest = np.max(nulls, axis=0)
    uncorrected = [tail_p_value(value, null) for value, null in zip(observed, nulls, strict=True)]
    familywise = [tail_p_value(value, highest) for value in observed]
    return np.array(uncorrected), np.array(familywise)


def null_evidence(score: Score) -> Array:
    """Return (n_permutations,) the statistic that is tested, under each permutation."""
    # A constant prediction has no correlation, which is no better than a correlation of 0.
    return np.nan_to_num(score.evidence[1:].round(_DECIMALS))


def holm(p_values: Array) -> Array:
    """Return (n_tests,) the p-values adjusted by Holm's (1979) method. NaNs stay, and do not count.

    Of m p-values, the i-th smallest becomes the maximum over j ≤ i of (m − j + 1) p_(j), up to 1.
    """
    n_tests = np.isfinite(p_values).sum()
    ascending = np.argsort(p_values)[:n_tests]  # NaNs sort last
    multiplied = p_values[ascending] * np.arange(n_tests, 0, -1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[ascending] = np.minimum(np.maximum.accumulate(multiplied), 1)
    return adjusted
