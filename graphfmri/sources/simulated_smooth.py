"""Pilavci and Farrugia's synthetic regression task, read literally."""

import numpy as np

from graphfmri.arrays import generator
from graphfmri.config.datasets import SimulatedSmoothSource
from graphfmri.io.columns import text_table
from graphfmri.io.grid import Grid
from graphfmri.sources.listing import Context, Listing


def list_scans(options: SimulatedSmoothSource, context: Context) -> Listing:
    """S = R (I + D⁻¹W), y = log(S β) and X = S + noise, with R and β uniform on (0, 1)."""
    random = generator(context.seed, "simulated_smooth", context.draw)
    n_nodes, n_samples = options.nodes, options.samples
    edges = np.triu(random.random((n_nodes, n_nodes)) < options.edge_probability, 1)
    graph = (edges | edges.T).astype(float)
    diffusion = np.eye(n_nodes) + graph / np.maximum(graph.sum(axis=1, keepdims=True), 1)
    smooth = random.random((n_samples, n_nodes)) @ diffusion
    target = np.log(smooth @ random.random(n_nodes))
    signals = smooth + options.noise * random.standard_normal(smooth.shape)

    subjects = [str(sample + 1) for sample in range(n_samples)]
    return Listing(
        text_table({"subject": subjects, "y": list(map(repr, target.tolist()))}),
        [f"simulated sample {subject}" for subject in subjects],
        "simulated_smooth",
        "smooth signals on a random graph",
        # Rounded, so that the number of BLAS threads cannot change a sample's content.
        maps=Grid(signals.round(9)),
        simulated=True,
        graph=graph,
    )
