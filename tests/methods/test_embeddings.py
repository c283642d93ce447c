"""The embeddings of graphs, against SciPy, scikit-learn and nilearn."""

import numpy as np
import pytest
from nilearn.connectome import ConnectivityMeasure
from scipy.linalg import logm
from scipy.spatial.distance import cdist
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA

from benchmarks.simulated_studies import ArrayRows
from graphfmri.errors import InputError
from graphfmri.methods.features.edge_embeddings import (
    DirectEmbedding,
    DissimilarityEmbedding,
    SpectralEmbedding,
)
from graphfmri.methods.features.spectral import Spectral
from graphfmri.methods.features.tangent_embedding import TangentEmbedding
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.numerics.graphs.distances import graph_distances
from graphfmri.numerics.graphs.edges import pack, unpack
from graphfmri.numerics.graphs.geometry import shrunk_logarithm
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.fold import FoldData

RANDOM = np.random.default_rng(0)
SERIES = [
    RANDOM.normal(size=(60, 8)) @ (np.eye(8) + RANDOM.normal(size=(8, 8)) / 4) for _ in range(14)
]
GRAPHS = np.array([np.cov(series.T, bias=True) for series in SERIES])
EDGES = np.array([graph[np.triu_indices(8, 1)] for graph in GRAPHS])


def test_direct_embedding_is_the_upper_triangle():
    np.testing.assert_array_equal(DirectEmbedding().fit_transform(GRAPHS), EDGES)
    np.testing.assert_allclose(unpack(pack(GRAPHS, diagonal=True), diagonal=True), GRAPHS)


def test_dissimilarity_of_complete_graphs_is_the_l1_distance():
    embedded = DissimilarityEmbedding().fit(GRAPHS[:10]).transform(GRAPHS[10:])
    np.testing.assert_allclose(embedded, cdist(EDGES[10:], EDGES[:10], "cityblock"))


def test_an_edge_in_one_graph_costs_the_constant_and_in_neither_nothing():
    assert graph_distances([[0.5, 0.1, 0, 0]], [[0.25, 0, -0.3, 0]], missing_cost=2) == 4.25


def test_edit_distance_cannot_tell_noisy_complete_graphs_apart():
    embedded = DissimilarityEmbedding("edit").fit(GRAPHS[:10]).transform(GRAPHS[10:])
    assert (embedded == 28).all()


def test_k_centres_takes_one_prototype_from_each_cluster():
    clusters = np.repeat([1.0, 10, 30], 5)[:, None] + RANDOM.random((15, 6))
    embedding = DissimilarityEmbedding(prototypes=3).fit(clusters)
    assert sorted(embedding.indices_ // 5) == [0, 1, 2]


@pytest.mark.parametrize("selection", ["k_centres", "random"])
def test_precomputed_distances_give_the_same_embedding(selection):
    options = {"prototypes": 4, "selection": selection, "random_state": 0}
    distances = graph_distances(EDGES, EDGES[:10])
    sliced = DissimilarityEmbedding("precomputed", **options).fit(distances[:10])
    direct = DissimilarityEmbedding(**options).fit(GRAPHS[:10])
    np.testing.assert_array_equal(sliced.transform(distances[10:]), direct.transform(GRAPHS[10:]))


def test_spectral_embedding_equals_pca_up_to_sign():
    ours = SpectralEmbedding(5).fit(GRAPHS[:10]).transform(GRAPHS[10:])
    expected = PCA(5, svd_solver="full").fit(EDGES[:10]).transform(EDGES[10:])
    np.testing.assert_allclose(np.abs(ours), np.abs(expected), atol=1e-10)


@pytest.mark.parametrize(
    ("edges", "rank"),
    [(EDGES + 1000, 9), (EDGES[:, :4] + 1000, 4), (np.eye(14, 28) + EDGES[0], 9)],
    ids=["a large mean", "few edges", "tied eigenvalues"],
)
def test_a_folds_eigenspace_has_the_graphs_rank_and_is_the_one_that_is_saved(edges, rank):
    fold = Fold("cv", 0, 0, np.arange(10), np.arange(10, 14), np.arange(10) % 2, 0)
    (steps,) = Spectral(components=20).embeddings(GraphBuilder(8))
    _, *views = FoldData(ArrayRows(edges), {}, fold).outer(steps, np.zeros(10))
    rows = edges
    for step, view in zip(steps, views, strict=True):
        rows = step.transform(view.state(), rows, {})
    assert rows.shape[1] == rank
    np.testing.assert_allclose(views[-1].space.matrix, rows, atol=1e-9)


def test_tangent_agrees_with_nilearn_and_takes_a_single_scan():
    measure = ConnectivityMeasure(EmpiricalCovariance(), kind="tangent").fit(SERIES[:10])
    expected = measure.transform(SERIES[10:])
    expected[:, range(8), range(8)] /= np.sqrt(2)
    embedding = TangentEmbedding(shrinkage=0).fit(GRAPHS[:10])
    ours = embedding.transform(GRAPHS[10:])
    np.testing.assert_allclose(unpack(ours, diagonal=True), expected, atol=1e-4)
    np.testing.assert_array_equal(embedding.transform(GRAPHS[10:11]), ours[:1])


def test_shrunk_logarithm_equals_scipy():
    correlation = np.corrcoef(SERIES[0][:5].T)
    ours = unpack(shrunk_logarithm(correlation, 0.5), diagonal=True)
    np.testing.assert_allclose(pack(ours), pack(logm((correlation + np.eye(8)) / 2)), atol=1e-10)
    with pytest.raises(InputError, match="not positive definite"):
        shrunk_logarithm(correlation, 0)
