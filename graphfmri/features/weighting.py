"""Smooth weightings of ordered groups of features: temporal subbands or graph scales."""

from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array


def smooth_profiles(n_groups: int) -> Array:
    """Candidate weights (n_candidates, n_groups), each with mean 1.

    Equal weights come first, so they win ties. Then come a broad and a narrow Gaussian centred on
    each group. A small fixed family keeps tuning stable, and lets permutations share its kernels.
    """
    offsets = np.arange(n_groups) - np.arange(n_groups)[:, None]
    bumps = [np.exp(-0.5 * (offsets / width) ** 2) for width in (2, 1)]
    profiles = np.vstack([np.ones(n_groups), *bumps])
    return profiles / profiles.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Weighting:
    """The features are equal runs of columns, and a weight multiplies a run's Gram matrix."""

    names: list[str]
    profiles: Array
    equalize: bool
    """First give every group the same variance in the training rows."""
