"""Wavelets on graphs, against PyGSP and the properties of a frame."""

import numpy as np
import pytest
from pygsp import filters, graphs

from graphfmri.methods.features.graph_transformers import GraphWaveletTransform
from graphfmri.numerics.graphs.kernels import KERNELS, filter_bank
from graphfmri.numerics.graphs.laplacian import as_weights, graph_spectrum
from graphfmri.numerics.graphs.sparsify import keep_above
from graphfmri.numerics.graphs.wavelets import log_energy, wavelet_operators

N = 24
RANDOM = np.random.default_rng(0)
SIGNED = as_weights(RANDOM.normal(size=(N, N)))
SIGNALS = RANDOM.normal(size=(6, N))  # as many samples as filters, which PyGSP itself misreads
STAR = np.zeros((N, N))
STAR[0] = 2
GRAPHS = {
    "signed": SIGNED,
    "disconnected": keep_above(SIGNED, 1.5),
    "ring": np.roll(np.eye(N), 1, axis=0),
    "star": STAR,
    "complete": np.ones((N, N)),
}


def test_warped_translates_on_a_path():
    eigenvalues, _ = graph_spectrum(2 * np.eye(5, k=1))
    np.testing.assert_allclose(eigenvalues, [0, 0.381966, 1.381966, 2.618034, 3.618034], atol=1e-6)
    # The Hann window √(8/9) sin²(πt), at t = 1/3, 1/6 and 1/2.
    a = 0.707107
    b = 0.235702
    c = 0.942809
    expected = [[a, b, 0, 0, 0], [a, c, a, b, 0], [0, b, a, c, a], [0, 0, 0, b, a]]
    np.testing.assert_allclose(filter_bank("warped", eigenvalues, 4), expected, atol=1e-6)


@pytest.mark.parametrize("laplacian", ["combinatorial", "normalized"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", GRAPHS)
def test_reconstruction_tightness_and_node_order(name, kernel, laplacian):
    graph = GRAPHS[name]
    transform = GraphWaveletTransform(graph, laplacian, kernel)
    coefficients = transform.fit_transform(SIGNALS)
    np.testing.assert_allclose(transform.inverse_transform(coefficients), SIGNALS, atol=1e-10)

    low, high = transform.frame_bounds_
    gain = (coefficients**2).sum(axis=1) / (SIGNALS**2).sum(axis=1)
    assert (gain >= low - 1e-10).all()
    assert (gain <= high + 1e-10).all()
    if kernel in ("meyer", "itersine", "warped"):
        assert (low, high) == pytest.approx((1, 1))

    order = np.random.default_rng(1).permutation(N)
    reordered = GraphWaveletTransform(graph[np.ix_(order, order)], laplacian, kernel)
    np.testing.assert_allclose(
        reordered.fit_transform(SIGNALS[:, order]).reshape(6, 6, N),
        coefficients.reshape(6, 6, N)[:, :, order],
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("kernel", "bank"),
    [
        ("spline", filters.Abspline),
        ("meyer", filters.Meyer),
        ("itersine", filters.Itersine),
        ("mexican_hat", filters.MexicanHat),
    ],
)
def test_equals_exact_pygsp_filtering_on_an_unsigned_graph(kernel, bank):
    graph = graphs.Graph(np.abs(SIGNED))
    graph.compute_fourier_basis()
    expected = bank(graph, Nf=6).filter(SIGNALS[:5].T, method="exact").transpose(1, 2, 0)
    ours = GraphWaveletTransform(np.abs(SIGNED), kernel=kernel).fit_transform(SIGNALS[:5])
    np.testing.assert_allclose(ours, expected.reshape(5, -1), atol=1e-11)


def test_an_empty_wavelet_is_exactly_zero():
    graph = np.abs(SIGNED)
    graph[7] = graph[:, 7] = 0
    coefficients = GraphWaveletTransform(graph, kernel="meyer").fit_transform(SIGNALS)
    assert not coefficients.reshape(6, 6, N)[:, 1:, 7].any()


def test_energy_is_the_variance_of_the_coefficients():
    series = np.random.default_rng(2).normal(size=(50, N))
    transform = GraphWaveletTransform(SIGNED).fit(series)
    operators = wavelet_operators(transform.eigenvectors_, transform.responses_)
    energy = np.exp(log_energy(np.cov(series.T)[None], operators))
    np.testing.assert_allclose(energy, transform.transform(series).var(axis=0, ddof=1), atol=2e-6)
