"""Training sets in which the class says nothing of its frequency, nor of the covariates.

Regressing a covariate out does not hide it from a model that is not linear: the residual of a
sparse or skewed feature spells it out (Hamdan et al. 2023), and so does a feature's spread. No
model can learn it from rows in which it is not tied to the class.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from graphfmri.arrays import Array

_MOST_SUBSETS = 5
_FEWEST_OF_A_CLASS = 3  # some rows are repeated if need be, since estimators refuse too few


def balanced_subsets(y: Array, regressors: Array | None, equal: bool, seed: int) -> list[Array]:
    """The rows of each subset. There are about as many subsets as would use every row once."""
    classes, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    chances = np.tile(sizes / len(y), (len(y), 1))
    if regressors is not None and regressors.std(axis=0).any():
        model = make_pipeline(StandardScaler(), LogisticRegression(C=100, max_iter=1000))
        chances = model.fit(regressors, codes).predict_proba(regressors).clip(1e-9)
    # Overlap weights (Li and Li 2019): weighted by them, all classes have the same covariates.
    weights = 1 / chances[np.arange(len(y)), codes] / (1 / chances).sum(axis=1)
    members = [np.flatnonzero(codes == code) for code in range(len(classes))]
    room = np.array([weights[rows].sum() / weights[rows].max() for rows in members])
    shares = np.ones(len(classes)) if equal else sizes
    counts = np.floor(shares * (room / shares).min() + 1e-6).astype(int)
    counts = np.maximum(counts, min(_FEWEST_OF_A_CLASS, sizes.min()))

    random = np.random.default_rng(seed)
    subsets = []
    for _ in range(np.clip(round(len(y) / counts.sum()), 1, _MOST_SUBSETS)):
        order = np.lexsort([random.random(len(y)), chances[:, -1].round(9)])
        drawn = [
            _evenly(order[codes[order] == code], weights, n, random)
            for code, n in enumerate(counts)
        ]
        subsets.append(np.sort(np.concatenate(drawn)))
    return subsets


def _evenly(rows: Array, weights: Array, count: int, random: np.random.Generator) -> Array:
    """Systematic sampling, whose subsets differ far less from the weights than random draws do."""
    reach = np.cumsum(weights[rows]) / weights[rows].sum()
    return rows[np.searchsorted(reach, (np.arange(count) + random.uniform(0.01, 0.99)) / count)]
