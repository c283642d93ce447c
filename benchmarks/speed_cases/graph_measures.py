"""The five measures of `features: topology`, beside bctpy."""

import numpy as np

from benchmarks.comparing import report
from benchmarks.measuring import isolated

N_GRAPHS = 10
N_NETWORKS = 7
SPARSE = 0.1


def _graph(n_regions, seed, density, is_binary):
    """The positive correlations of simulated series, with a global signal and seven networks."""
    from graphfmri.numerics.graphs.laplacian import as_weights
    from graphfmri.numerics.graphs.sparsify import keep_density

    random = np.random.default_rng(seed)
    of_networks = random.normal(size=(200, N_NETWORKS))[:, _networks(n_regions)]
    of_brain = random.normal(size=(200, 1))
    loadings = random.uniform(0.2, 1, (2, n_regions))
    series = (
        loadings[0] * of_networks + loadings[1] * of_brain + random.normal(size=of_networks.shape)
    )
    weights = keep_density(as_weights(np.corrcoef(series.T)).clip(min=0), density)
    return (weights > 0).astype(float) if is_binary else weights


def _networks(n_regions):
    return np.arange(n_regions) % N_NETWORKS


def _our_measures(weights):
    from graphfmri.numerics.graphs.node_measures import NodeMeasures

    graph = NodeMeasures(weights)
    return [
        graph.strength(),
        graph.clustering(),
        graph.efficiency(),
        graph.betweenness(),
        graph.participation(_networks(len(weights))),
    ]


def ours(measurement, n_regions, density, is_binary):
    graphs = [_graph(n_regions, seed, density, is_binary) for seed in range(N_GRAPHS)]
    _our_measures(1 - np.eye(3))  # loads the compiled loops
    with measurement.timing():
        measures = [_our_measures(weights) for weights in graphs]
    measurement.result = measures[0]


def bctpy(measurement, n_regions, density, is_binary):
    """Its quickest function for each measure: Floyd's distances, and those for binary graphs."""
    import bct

    weights = _graph(n_regions, 0, density, is_binary)
    with measurement.timing(scaled_by=N_GRAPHS), np.errstate(divide="ignore", invalid="ignore"):
        if is_binary:
            distances = bct.distance_bin(weights)
            betweenness = bct.betweenness_bin(weights)
        else:
            lengths = bct.invert(weights)
            distances = bct.distance_wei_floyd(lengths)[0]
            betweenness = bct.betweenness_wei(lengths)
        np.fill_diagonal(distances, np.inf)
        measurement.result = [
            bct.strengths_und(weights),
            bct.clustering_coef_wu(weights),
            (1 / distances).sum(axis=1) / (n_regions - 1),
            betweenness,
            bct.participation_coef(weights, _networks(n_regions) + 1),
        ]
    measurement.note = f"bctpy was timed on 1 of the {N_GRAPHS}"


def topology(folder):
    sizes = (111, 200, 400)
    cases = [
        *((n_regions, 1, False, "dense", "20x") for n_regions in sizes),
        *((n_regions, SPARSE, False, "sparse", "20x") for n_regions in sizes),
        (200, SPARSE, True, "sparse binary", ""),
    ]
    for n_regions, density, is_binary, kind, target in cases:
        own = isolated(ours, n_regions, density, is_binary)
        other = isolated(bctpy, n_regions, density, is_binary)
        case = f"Five measures of {N_GRAPHS} {kind} graphs of {n_regions} regions, against bctpy"
        report(case, own, other, target, own.result)


CASES = (topology,)
