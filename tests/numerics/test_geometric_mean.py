"""The geometric mean and its tangent vectors, against their definitions."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import eigh, expm

from graphfmri.errors import InputError
from graphfmri.methods.features.tangent import Tangent
from graphfmri.numerics.graphs import geometric_mean
from graphfmri.numerics.graphs.edges import pack
from graphfmri.numerics.graphs.geometric_mean import TOLERANCE, fit_tangent_space


def correlations(n_samples, n_regions=12, shrinkage=0.1, seed=0):
    random = np.random.default_rng(seed)
    shared = np.eye(n_regions) + random.normal(size=(n_regions, n_regions)) / 3
    series = random.normal(size=(n_samples, 2 * n_regions, n_regions)) @ shared
    matrices = np.array([np.corrcoef(scan.T) for scan in series])
    return (1 - shrinkage) * matrices + shrinkage * np.eye(n_regions)


def scattered(n_samples, n_regions, spread):
    """Return matrices whose logarithms are random, with entries of about that `spread`."""
    noise = np.random.default_rng(0).normal(0, spread, (n_samples, n_regions, n_regions))
    return np.array([expm((matrix + matrix.T) / 2) for matrix in noise])


def exact_vectors(reference, matrices):
    """Return the tangent vectors by another route: the generalised eigenproblem C v = λ R v."""
    values, axes = eigh(reference)
    root = (axes * np.sqrt(values)) @ axes.T
    logarithms = []
    for matrix in matrices:
        values, vectors = eigh(matrix, reference)
        logarithm = root @ (vectors * np.log(values)) @ vectors.T @ root
        logarithm[np.diag_indices(len(matrix))] /= np.sqrt(2)
        logarithms.append(logarithm)
    return pack(np.array(logarithms), diagonal=True)


STACKS = {
    "typical": correlations(40),
    "two": correlations(2),
    "few and unshrunk": correlations(4, shrinkage=0),
    "several batches": correlations(30, n_regions=60),
    "an outlier": np.concatenate([correlations(9), 1e6 * correlations(1, shrinkage=0, seed=1)]),
    "two unlike sites": np.concatenate([correlations(20), 50 * correlations(5, seed=1)]),
    "tiny units": 1e-20 * correlations(10),
    "nearly equal": scattered(10, 5, spread=1e-6),
    "far apart": scattered(3, 4, spread=3),
    "one region": scattered(5, 1, spread=2),
}
STACKS |= {
    f"{n_samples} of {n_regions} regions, spread {spread}": scattered(n_samples, n_regions, spread)
    for n_samples, n_regions, spread in product([2, 5], [2, 6], [0.1, 1, 3])
}


@pytest.mark.parametrize("name", STACKS)
def test_the_vectors_are_the_logarithms_at_the_mean_and_average_to_zero(name):
    mean, vectors = fit_tangent_space(STACKS[name])
    exact = exact_vectors(mean, STACKS[name])
    allowed = TOLERANCE * np.sqrt((exact**2).sum(axis=1).mean())
    assert np.linalg.norm(vectors - exact, axis=1).max() < allowed
    # The Hessian is at least 1, so this also bounds the distance to the true mean.
    assert np.linalg.norm(exact.mean(axis=0)) < allowed


@pytest.mark.parametrize("n_copies", [1, 3])
def test_equal_matrices_are_their_own_mean(n_copies):
    copies = np.repeat(correlations(1), n_copies, axis=0)
    mean, vectors = fit_tangent_space(copies)
    np.testing.assert_allclose(mean, copies[0], atol=1e-12)
    np.testing.assert_allclose(vectors, 0, atol=1e-12)


def test_a_typical_study_is_decomposed_only_once(monkeypatch):
    expected = fit_tangent_space(STACKS["several batches"])
    monkeypatch.setattr(geometric_mean, "_MOST_PASSES", 1)
    np.testing.assert_array_equal(fit_tangent_space(STACKS["several batches"]).mean, expected.mean)
    with pytest.raises(InputError, match="too unlike each other"):
        fit_tangent_space(STACKS["far apart"])


@pytest.mark.parametrize("smallest_eigenvalue", [-0.1, 0, 1e-15])
def test_one_matrix_without_a_logarithm_is_refused(smallest_eigenvalue):
    matrices = correlations(5)
    matrices[2] = np.diag([smallest_eigenvalue, *np.ones(11)])
    with pytest.raises(InputError, match="not positive definite"):
        fit_tangent_space(matrices)


@pytest.mark.parametrize("n_train", [2, 15])
@pytest.mark.parametrize("as_index", [slice, np.arange])
def test_outlying_test_rows_leave_no_trace_in_a_fold(n_train, as_index):
    ((step,),) = Tangent(shrinkage=0.1).embeddings(builder=None)
    rows = pack(correlations(20), diagonal=True)
    state, features = step.fit_transform(rows, {}, as_index(n_train), target=None)
    np.testing.assert_allclose(features, step.transform(state, rows, {}), atol=TOLERANCE)
    np.testing.assert_array_equal(step.fit(rows[:n_train], {})["reference"], state["reference"])

    rows[n_train + 1 :] = 1000 * pack(correlations(19 - n_train, seed=1), diagonal=True)
    _, beside_outliers = step.fit_transform(rows, {}, as_index(n_train), target=None)
    np.testing.assert_array_equal(beside_outliers[: n_train + 1], features[: n_train + 1])
