import numpy as np
from scipy.stats import rankdata

from graphfmri.numerics.ranks import average_ranks


def test_ranks_equal_scipys_with_ties_near_ties_infinities_and_nan():
    values = np.random.default_rng(0).normal(size=(40, 4)).round(1)
    values[:4, 1] = [np.inf, -np.inf, np.inf, -0.0]
    values[:2, 2] = [1, np.nextafter(1, 2)]
    values[5, 3] = np.nan
    for part in (values, values[:, 0], values[:, 3], values[:1], values[:0], values[:, :3] > 0):
        np.testing.assert_array_equal(average_ranks(part), rankdata(part, axis=0))
