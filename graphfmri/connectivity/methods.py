"""The ways to make a graph."""

from typing import Annotated, ClassVar, Literal

import numpy as np
import pywt
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SerializeAsAny,
    StrictBool,
    field_validator,
)

from graphfmri.arrays import Array
from graphfmri.errors import InputError, advising, suggest
from graphfmri.graphs.connectivity import correlation, covariance, partial_correlation
from graphfmri.graphs.kalofolias import kalofolias_graph
from graphfmri.graphs.laplacian import as_weights
from graphfmri.io.arrays import read_grid
from graphfmri.io.variables import SeveralArraysError
from graphfmri.options import ConfigPath, Count, Level, Method, Share
from graphfmri.sources.dataset import Dataset
from graphfmri.study.domain import Domain
from graphfmri.study.layout import COLUMNS, Layout
from graphfmri.study.regions import region_order
from graphfmri.study.stored import as_matrix
from graphfmri.study.study import Study


class GraphMethod(Method):
    """Options of every graph. Edges are dropped in the order given here."""

    gives_covariance: ClassVar[bool] = False
    is_complete: ClassVar[bool] = False
    """Whether every pair of regions has an edge, until some are dropped."""
    is_ready_made: ClassVar[bool] = False
    """Whether it takes matrices as they come, and no series."""

    data: SerializeAsAny[Dataset] | Literal["training"] | None = None
    """A dataset from which one group graph is built, or `training` for the subjects of each
    training fold (`energy` only). Without it each sample gets its own graph."""
    subband: Level | None = None
    """Use one temporal subband: subband j spans 1/(2^(j+1) TR) to 1/(2^j TR) Hz."""
    wavelet: str = "sym4"
    """The orthogonal wavelet, by its PyWavelets name, that splits time into subbands."""
    boundary: Literal["reflect", "periodic"] = "reflect"
    """How a series is extended at its ends for that."""
    negative: Literal["keep", "zero", "absolute"] = "keep"
    """What becomes of negative weights."""
    semi_local: StrictBool | PositiveFloat = False
    """Drop edges longer than this many mm; `true` takes the shortest length that joins all
    regions."""
    threshold: NonNegativeFloat | None = None
    """Drop edges whose absolute weight is lower."""
    density: Annotated[float, Field(gt=0, le=1)] | None = None
    """Keep this share of all possible edges, the strongest first."""
    knn: Count | None = None
    """Keep each region's k strongest edges."""
    binary: bool = False
    """Give every remaining edge the weight 1."""
    shuffles: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Repeat the analysis on this many copies of a group graph with its nodes shuffled, and
    report where the real graph falls among them."""

    @field_validator("wavelet")
    @classmethod
    def _orthogonal(cls, name: str) -> str:
        known = [w for family in ("haar", "db", "sym", "coif") for w in pywt.wavelist(family)]
        if name not in known:
            raise ValueError(f"'{name}' is not an orthogonal wavelet. {suggest(name, known)}")
        return name

    @property
    def drops_edges(self) -> bool:
        dropping = (self.semi_local, self.threshold, self.density, self.knn)
        return any(dropping) or self.negative == "zero"

    @property
    def is_shared(self) -> bool:
        """Whether it is one graph for all samples, whatever the dataset."""
        return self.data is not None

    def measure(self, series: Array) -> Array:
        """A matrix that can be averaged over scans."""
        raise NotImplementedError

    def learn(self, matrix: Array) -> Array:
        """From that matrix, or the average, to the graph."""
        return matrix

    def given_matrix(self, study: Study) -> Array | None:
        """A matrix for all samples that needs no scans, in the study's order of regions."""
        return None

    def conflict(self) -> str | None:
        """Why these options cannot work together on any data."""
        if self.shuffles and not (self.is_shared or self.is_ready_made):
            return "shuffles need one graph for all samples: give graph.data"
        if self.shuffles and self.data == "training":
            return "shuffles need a graph from a separate dataset, not `data: training`"
        if self.is_ready_made and self.subband:
            return "a ready-made matrix has no subbands"
        if self.binary and self.is_complete and not self.drops_edges:
            return "`binary` makes a complete graph all ones: add knn, density or threshold"
        return None


class Correlation(GraphMethod):
    """Pearson's r."""

    gives_covariance = True
    is_complete = True
    method: Literal["correlation"] = "correlation"
    shrinkage: Share | Literal["ledoit_wolf"] = 0.0
    """Shrink towards the identity, by a share or by Ledoit and Wolf's estimate."""

    def measure(self, series: Array) -> Array:
        return correlation(series, self.shrinkage)


class Covariance(GraphMethod):
    """The sample covariance."""

    gives_covariance = True
    is_complete = True
    method: Literal["covariance"] = "covariance"
    shrinkage: Share | Literal["ledoit_wolf"] = 0.0
    """Shrink towards a scaled identity, by a share or by Ledoit and Wolf's estimate."""

    def measure(self, series: Array) -> Array:
        return covariance(series, self.shrinkage)


class PartialCorrelation(GraphMethod):
    """The correlation of two regions given all the others."""

    is_complete = True
    method: Literal["partial_correlation"] = "partial_correlation"
    shrinkage: Share | Literal["ledoit_wolf"] = "ledoit_wolf"
    """Shrinkage of the correlation matrix before it is inverted."""

    def measure(self, series: Array) -> Array:
        with advising("Set graph.shrinkage to ledoit_wolf or a number above 0."):
            return partial_correlation(series, self.shrinkage)


class Kalofolias(GraphMethod):
    """The sparse graph on which the series are smoothest."""

    citations = ("Kalofolias V (2016). How to learn a graph from smooth signals. AISTATS.",)
    method: Literal["kalofolias"] = "kalofolias"
    degree: Annotated[int, Field(ge=2)] = 10
    """The mean number of neighbours to aim for."""

    def measure(self, series: Array) -> Array:
        return correlation(series)

    def learn(self, matrix: Array) -> Array:
        usable = np.flatnonzero(as_weights(matrix).any(axis=1))
        among, weights = np.ix_(usable, usable), np.zeros_like(matrix)
        with advising("The key is graph.degree."):
            weights[among] = kalofolias_graph(2 * (1 - as_weights(matrix[among])), self.degree)
        return weights


class GraphFile(GraphMethod):
    """Your own matrix, as one graph for all samples."""

    is_ready_made = True
    method: Literal["file"] = "file"
    path: ConfigPath
    """A square matrix in any format that samples can have."""
    variable: str | None = None
    """The array to read from a file that holds several."""

    @property
    def is_shared(self) -> bool:
        return True

    def given_matrix(self, study: Study) -> Array:
        with advising("Name one as `graph.variable`.", SeveralArraysError):
            grid = read_grid(self.path, self.variable)
        n_rows, n_columns = grid.values.shape
        if n_rows != n_columns:
            raise InputError(
                f"{self.path} holds {n_rows} x {n_columns} values, not a square matrix."
            )
        names = grid.column_names or grid.row_names
        own = Domain(names or [""] * n_rows, named=bool(names))
        order = region_order(study.domain, own, str(self.path), "the dataset")
        return np.nan_to_num(as_matrix(grid.values, Layout(COLUMNS, order), "matrix"))

    def conflict(self) -> str | None:
        return "a graph from a file takes no `data`" if self.data else super().conflict()


class DatasetGraph(GraphMethod):
    """The samples' own matrices, or the graph that a simulator made."""

    gives_covariance = True
    is_ready_made = True
    method: Literal["dataset"] = "dataset"

    def given_matrix(self, study: Study) -> Array | None:
        return study.graph


GRAPHS: dict[str, type[GraphMethod]] = {
    graph.model_fields["method"].default: graph
    for graph in (Correlation, Covariance, PartialCorrelation, Kalofolias, GraphFile, DatasetGraph)
}
