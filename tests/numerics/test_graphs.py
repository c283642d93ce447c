"""Connectivity, Laplacians, learnt graphs and the ways to drop edges."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, squareform
from sklearn.covariance import LedoitWolf

from graphfmri.errors import InputError
from graphfmri.numerics.graphs import connectivity, sparsify
from graphfmri.numerics.graphs.kalofolias import kalofolias_graph, solve_log_degree
from graphfmri.numerics.graphs.laplacian import as_weights, count_pieces, graph_spectrum

ESTIMATORS = [connectivity.correlation, connectivity.covariance, connectivity.partial_correlation]


@pytest.fixture
def series():
    random = np.random.default_rng(0)
    return random.normal(size=(120, 12)) @ random.normal(size=(12, 12)) + 50


def test_correlation_and_covariance_equal_numpy(series):
    np.testing.assert_allclose(connectivity.correlation(series), np.corrcoef(series.T))
    np.testing.assert_allclose(connectivity.covariance(series), np.cov(series.T))


def test_partial_correlation_is_the_correlation_of_residuals(series):
    others = np.column_stack([np.ones(120), series[:, 2:]])
    residuals = series[:, :2] - others @ np.linalg.lstsq(others, series[:, :2])[0]
    partial = connectivity.partial_correlation(series, 0.0)
    assert partial[0, 1] == pytest.approx(np.corrcoef(residuals.T)[0, 1])


def test_ledoit_wolf_equals_scikit_learn(series):
    expected = LedoitWolf().fit((series - series.mean(0)) / series.std(0)).covariance_
    np.testing.assert_allclose(connectivity.correlation(series, "ledoit_wolf"), expected)


def test_unshrunk_partial_correlation_of_a_short_series_is_refused(series):
    with pytest.raises(InputError, match="undefined for these 8 volumes"):
        connectivity.partial_correlation(series[:8], 0.0)


@pytest.mark.parametrize("estimate", ESTIMATORS)
def test_a_flat_region_has_no_edges_and_changes_no_others(series, estimate):
    weights = as_weights(estimate(np.insert(series, 3, 1234.567, axis=1)))
    assert not weights[3].any()
    others = np.delete(np.delete(weights, 3, 0), 3, 1)
    np.testing.assert_allclose(others, as_weights(estimate(series)), atol=1e-10)


@pytest.mark.parametrize(
    ("form", "expected"), [("combinatorial", [1, 1, 4]), ("normalized", [0.5, 0.5, 2])]
)
def test_the_spectrum_of_a_signed_triangle(form, expected):
    np.testing.assert_allclose(graph_spectrum(squareform([1.0, 1, -1]), form)[0], expected)


def test_a_graph_without_edges_is_refused():
    with pytest.raises(InputError, match="no edges"):
        graph_spectrum(np.eye(4))


def test_four_point_kalofolias():
    points = np.array([[0.0], [1], [2], [4]])
    distances = cdist(points, points, "sqeuclidean") / 4
    weights = solve_log_degree(distances)
    edges = squareform(weights)
    np.testing.assert_allclose(edges, [0.746078, 0.063627, 0, 0.574687, 0, 0.482464], atol=1e-6)
    objective = 2 * squareform(distances) @ edges - np.log(weights.sum(0)).sum() + edges @ edges
    assert objective == pytest.approx(3.423982003, abs=1e-8)


def test_kalofolias_equals_a_general_solver(series):
    distances = squareform(as_weights(2 * (1 - np.corrcoef(series.T))))

    def objective(w):
        return 2 * distances @ w - np.log(squareform(w).sum(0) + 1e-300).sum() + w @ w

    solved = minimize(
        objective, np.full(66, 0.1), bounds=[(0, None)] * 66, method="SLSQP", tol=1e-13
    )
    np.testing.assert_allclose(
        squareform(solve_log_degree(squareform(distances))), solved.x, atol=1e-4
    )


@pytest.mark.parametrize("degree", [5, 10, 30])
def test_kalofolias_has_about_the_wanted_degree(degree):
    series = np.random.default_rng(1).normal(size=(40, 150))
    weights = kalofolias_graph(2 * (1 - np.corrcoef(series.T)), degree)
    assert (weights > 0).sum(axis=1).mean() == pytest.approx(degree, rel=0.2)
    assert count_pieces(weights)[1] == 0


def test_sparsifiers_rank_by_absolute_weight_and_keep_signs():
    weights = squareform([-0.9, 0.5, 0.1, 0.2, -0.3, 0.25])
    assert squareform(sparsify.keep_above(weights, 0.3)).tolist() == [-0.9, 0.5, 0, 0, -0.3, 0]
    assert squareform(sparsify.keep_density(weights, 1 / 3)).tolist() == [-0.9, 0.5, 0, 0, 0, 0]
    assert squareform(sparsify.keep_nearest(weights, 1)).tolist() == [-0.9, 0.5, 0, 0, -0.3, 0]


def test_semi_local_radius_is_the_smallest_that_connects():
    centroids = np.array([[0.0, 0, 0], [0, 0, 0], [1, 0, 0], [4, 0, 0]])
    complete = as_weights(np.ones((4, 4)))
    assert squareform(sparsify.keep_local(complete, centroids)).tolist() == [1, 1, 0, 1, 0, 1]
    assert count_pieces(sparsify.keep_local(complete, centroids, 2.9)) == (2, 1)
