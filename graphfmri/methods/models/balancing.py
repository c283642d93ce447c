"""Subsets of the training rows in which the classes are equally large and alike in the covariates.

Regressing a covariate out does not hide it from a model that is not linear: the residual of a
sparse or skewed feature spells it out (Hamdan et al. 2023), and so does a feature's variance. But
a model gains nothing from a covariate in rows where it is not tied to the class.

Take one site with 30 patients and 10 controls, and another with 10 and 30. A subset then has about
10 of each class from each site, and two such subsets are drawn.
"""

import numpy as np

from graphfmri.arrays import Array

_MOST_SUBSETS = 5  # each is a fit of the model
_FEWEST_OF_A_CLASS = 3  # some rows are repeated if need be, since estimators refuse too few
_PROPENSITY_C = 100  # hardly a penalty, but the fit stays finite at a site with only one class
_LEAST_PROPENSITY = 1e-9  # the weights divide by it


def balanced_subsets(y: Array, regressors: Array | None, equal: bool, seed: int) -> list[Array]:
    """Return the sorted rows of each subset. About as many are drawn as would use every row once.

    `y` is (n_rows,) and `regressors` (n_rows, n_regressors). With `equal` all classes get the same
    number of rows, and otherwise they keep their shares.
    """
    codes = np.unique(y, return_inverse=True)[1]
    propensities = _propensities(codes, regressors)
    # Overlap weights (Li and Li 2019): weighted by them, all classes have the same covariates.
    # With propensities e, a row of class c gets (1 / e_c) / Σ_k (1 / e_k).
    weights = 1 / propensities[np.arange(len(y)), codes] / (1 / propensities).sum(axis=1)
    counts = _rows_to_draw(codes, weights, equal)
    n_subsets = np.clip(round(len(y) / counts.sum()), 1, _MOST_SUBSETS)

    random = np.random.default_rng(seed)
    subsets = []
    for _ in range(n_subsets):
        # By propensity, so that a systematic sample covers its range; equal ones in random order.
        order = np.lexsort([random.random(len(y)), propensities[:, -1].round(9)])
        drawn = []
        for code, count in enumerate(counts):
            rows_of_class = order[codes[order] == code]
            drawn.append(_systematic_sample(rows_of_class, weights, count, random))
        subsets.append(np.sort(np.concatenate(drawn)))
    return subsets


def _propensities(codes: Array, regressors: Array | None) -> Array:
    """Return (n_rows, n_classes) each class's probability, given only a row's regressors."""
    if regressors is None or not regressors.std(axis=0).any():
        shares = np.bincount(codes) / len(codes)
        return np.tile(shares, (len(codes), 1))

    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression(C=_PROPENSITY_C, max_iter=1000))
    return model.fit(regressors, codes).predict_proba(regressors).clip(_LEAST_PROPENSITY)


def _rows_to_draw(codes: Array, weights: Array, equal: bool) -> Array:
    """Return (n_classes,) each class's rows in a subset: as many as need no row to be repeated."""
    sizes = np.bincount(codes)
    # Of n draws a row expects n w / Σ w, which is at most 1 up to n = Σ w / max w.
    weights_by_class = [weights[codes == code] for code in range(len(sizes))]
    most_draws = np.array([of_class.sum() / of_class.max() for of_class in weights_by_class])
    proportions = np.ones(len(sizes)) if equal else sizes
    counts = proportions * (most_draws / proportions).min()
    whole_counts = np.floor(counts + 1e-6).astype(int)  # 9.9999999 is 10 but for rounding
    return np.maximum(whole_counts, min(_FEWEST_OF_A_CLASS, sizes.min()))


def _systematic_sample(
    rows: Array, weights: Array, count: int, random: np.random.Generator
) -> Array:
    """Return `count` of the `rows`, at equal steps along their cumulative weight.

    Such a sample follows the weights far more closely than independent draws do.
    """
    cumulative = np.cumsum(weights[rows]) / weights[rows].sum()
    start = random.uniform(0.01, 0.99)  # clear of the ends, where rounding would decide
    return rows[np.searchsorted(cumulative, (np.arange(count) + start) / count)]
