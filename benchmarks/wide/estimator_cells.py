"""The Python estimators beside the library calls that do the same, in a started process."""

import time

import numpy as np

_LEAST_SECONDS = 0.2  # a quicker call is repeated


def _direct(graphs):
    from nilearn.connectome import sym_matrix_to_vec

    return sym_matrix_to_vec(graphs, discard_diagonal=True)


def _dissimilarity(graphs):
    from scipy.spatial.distance import pdist, squareform

    return squareform(pdist(_direct(graphs), "cityblock"))


def _spectral(graphs):
    from sklearn.decomposition import KernelPCA

    return KernelPCA(20, eigen_solver="dense").fit_transform(_direct(graphs))


def _tangent(graphs):
    from benchmarks.wide.scripted_features import NilearnTangent

    return NilearnTangent().fit_transform((graphs + np.eye(graphs.shape[-1])) / 2)


def _pygsp_graph(weights):
    from pygsp import graphs

    graph = graphs.Graph(weights)
    graph.compute_fourier_basis()
    return graph


def _wavelets(weights, signals):
    from pygsp import filters

    return filters.Meyer(_pygsp_graph(weights), 6).filter(signals.T, method="exact")


def _pairs(series, maps):
    """Return each estimator's name, its peer's, and a call of each on these two studies."""
    import graphfmri as g

    graphs = np.array([np.corrcoef(np.loadtxt(file).T) for file in series.table.file])
    signals = np.load(maps.maps)
    weights = np.load(maps.graph)
    classes = maps.table.group.to_numpy()
    return {
        ("DirectEmbedding", "nilearn's `sym_matrix_to_vec`"): (
            lambda: g.DirectEmbedding().fit_transform(graphs),
            lambda: _direct(graphs),
        ),
        ("DissimilarityEmbedding", "SciPy's `pdist`"): (
            lambda: g.DissimilarityEmbedding().fit_transform(graphs),
            lambda: _dissimilarity(graphs),
        ),
        ("SpectralEmbedding", "`KernelPCA`"): (
            lambda: g.SpectralEmbedding().fit_transform(graphs),
            lambda: _spectral(graphs),
        ),
        ("TangentEmbedding", "nilearn's `ConnectivityMeasure`"): (
            lambda: g.TangentEmbedding(shrinkage=0.5).fit_transform(graphs),
            lambda: _tangent(graphs),
        ),
        ("GraphFourierTransform", "PyGSP"): (
            lambda: g.GraphFourierTransform(weights).fit_transform(signals),
            lambda: _pygsp_graph(weights).gft(signals.T),
        ),
        ("GraphWaveletTransform", "PyGSP"): (
            lambda: g.GraphWaveletTransform(weights, kernel="meyer").fit_transform(signals),
            lambda: _wavelets(weights, signals),
        ),
        ("BoostedFunctionalTrees", "None in Python"): (
            lambda: g.BoostedFunctionalTrees(random_state=0).fit(signals, classes),
            None,
        ),
    }


def _seconds(call):
    n_calls = 0
    started = time.process_time()
    while time.process_time() - started < _LEAST_SECONDS:
        call()
        n_calls += 1
    return (time.process_time() - started) / n_calls


def print_estimators(studies_by_size):
    """Print the table, from a study of series and one of maps at each size."""
    small, large = (_pairs(*studies) for studies in studies_by_size.values())
    print("| Estimator | Peer | Ours, ms | Ratio | Growth, ours / its |")
    print("|---|---|--:|--:|--:|")
    for (name, peer), small_calls in small.items():
        for call in filter(None, small_calls):
            call()  # its imports
        ours, its = (
            np.array([_seconds(call) if call else np.nan for call in calls])
            for calls in zip(small_calls, large[name, peer], strict=True)
        )
        cells = [
            f"`{name}`",
            peer,
            " / ".join(f"{1000 * seconds:.3g}" for seconds in ours),
            " / ".join(f"{ratio:.1f}" for ratio in its / ours),
            " / ".join(f"{times[1] / times[0]:.0f}" for times in (ours, its)),
        ]
        print(f"| {' | '.join(cells)} |".replace("nan", "–"), flush=True)
