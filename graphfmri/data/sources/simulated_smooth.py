"""Pilavci and Farrugia's synthetic regression task, read literally."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from graphfmri.arrays import generator
from graphfmri.data.formats.grid import Grid
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Context, Listing
from graphfmri.data.table.columns import text_table
from graphfmri.limits import MAX_REGIONS
from graphfmri.options import Cite, Phrase, Setting, phrase


class SimulatedSmoothSource(Dataset):
    """Noisy signals that are smooth on a random graph, with a nearly linear target."""

    source: Literal["simulated_smooth"] = "simulated_smooth"
    target: str | None = "y"
    """The column to predict."""
    nodes: Annotated[int, Field(ge=2, le=MAX_REGIONS)] = 500
    """The number of nodes of the graph."""
    samples: Annotated[int, Field(ge=2, le=100_000)] = 1000
    """The number of signals."""
    draws: Annotated[int, Field(ge=1, le=10_000)] = 1
    """How often the experiment is repeated, each time with a new graph and new signals."""
    edge_probability: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The chance that two nodes are joined."""
    noise: Annotated[float, Field(ge=0)] = 0.1
    """The standard deviation of the noise on the signals."""

    def list_scans(self, context: Context) -> Listing:
        """Return one draw of the graph, the signals and their target.

        W is the adjacency matrix of an Erdős–Rényi graph, and D has its degrees. The smooth
        signals are S = R (I + D⁻¹W), the target is y = log(S β), and the samples are S + noise.
        R (n_samples, n_nodes) and β (n_nodes,) are uniform on (0, 1).
        """
        random = generator(context.seed, "simulated_smooth", context.draw)
        n_nodes = self.nodes
        n_samples = self.samples
        upper_edges = np.triu(random.random((n_nodes, n_nodes)) < self.edge_probability, k=1)
        graph = (upper_edges | upper_edges.T).astype(float)
        degrees = np.maximum(graph.sum(axis=1, keepdims=True), 1)  # a node may have no edge
        diffusion = np.eye(n_nodes) + graph / degrees
        smooth = random.random((n_samples, n_nodes)) @ diffusion
        weights = random.random(n_nodes)
        target = np.log(smooth @ weights)
        signals = smooth + self.noise * random.standard_normal(smooth.shape)

        subjects = [str(sample + 1) for sample in range(n_samples)]
        return Listing(
            table=text_table({"subject": subjects, "y": list(map(repr, target.tolist()))}),
            row_names=[f"simulated sample {subject}" for subject in subjects],
            table_name="simulated_smooth",
            description="smooth signals on a random graph",
            # Rounded, so that the number of BLAS threads cannot change a sample's content.
            maps=Grid(signals.round(9)),
            simulated=True,
            graph=graph,
        )

    def in_words(self, listing: Listing, cite: Cite) -> Phrase:
        return phrase(
            "simulated signals",
            Setting("{} simulated signals", self.samples),
            "that were smooth on a random graph of",
            Setting("{} nodes", self.nodes),
            "with",
            Setting("an edge probability of {}", self.edge_probability),
            ", under Gaussian noise with",
            Setting("a standard deviation of {}", self.noise),
            Setting(", in each of {} independent draws", self.draws) if self.draws > 1 else None,
        )

    @property
    def n_draws(self) -> int:
        return self.draws
