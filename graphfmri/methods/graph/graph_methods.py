"""The options of each `graph.method`, and what sets it apart from the others.

A method either measures a series (`measure`, and perhaps `learn`), or is ready made
(`ready_made_matrix` for all samples, or `sample_graphs`). `GraphBuilder` does what they all share.
"""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pywt
import scipy
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SerializeAsAny,
    StrictBool,
    field_validator,
    model_validator,
)

from graphfmri.arrays import Array
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.study.study import Study
from graphfmri.errors import InputError, advising, suggest
from graphfmri.methods.graph.connectomes import (
    Connectome,
    ConnectomeReader,
    SampleGraphs,
    read_sample_graphs,
)
from graphfmri.numerics.graphs.connectivity import correlation, covariance, partial_correlation
from graphfmri.numerics.graphs.kalofolias import kalofolias_graph
from graphfmri.numerics.graphs.laplacian import as_weights, has_edges
from graphfmri.options import (
    Citation,
    Cite,
    ConfigPath,
    Count,
    Level,
    Method,
    Phrase,
    Setting,
    Share,
    phrase,
)
from graphfmri.runtime.executor import Executor

_ORTHOGONAL_FAMILIES = ("haar", "db", "sym", "coif")
_KALOFOLIAS = Citation(
    short="Kalofolias 2016",
    full="Kalofolias V (2016). How to learn a graph from smooth signals. AISTATS.",
)
_LEDOIT_WOLF = Citation(
    short="Ledoit and Wolf 2004",
    full="Ledoit O, Wolf M (2004). A well-conditioned estimator for large-dimensional covariance "
    "matrices. Journal of Multivariate Analysis 88, 365-411.",
)


class GraphMethod(Method):
    """Options of every graph. Edges are dropped in the order given here."""

    gives_covariance: ClassVar[bool] = False
    """Whether its matrices can be covariances or correlations, as a matrix logarithm needs."""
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
    def _require_orthogonal(cls, name: str) -> str:
        known = [wavelet for family in _ORTHOGONAL_FAMILIES for wavelet in pywt.wavelist(family)]
        if name not in known:
            raise ValueError(f"'{name}' is not an orthogonal wavelet. {suggest(name, known)}")
        return name

    @property
    def drops_edges(self) -> bool:
        """Whether any option sets some weights to 0."""
        sparsifiers = (self.semi_local, self.threshold, self.density, self.knn)
        return any(sparsifiers) or self.negative == "zero"

    @property
    def is_shared(self) -> bool:
        """Whether it is one graph for all samples, whatever the dataset."""
        return self.data is not None

    @property
    def is_per_sample(self) -> bool:
        """Whether each sample brings a graph in a file of its own."""
        return False

    def measure(self, series: Array) -> Array:
        """Return (n_regions, n_regions) connectivity of (n_volumes, n_regions), fit to average."""
        raise NotImplementedError

    def learn(self, matrix: Array) -> Array:
        """Return (n_regions, n_regions) the graph of a measured matrix, or of their average."""
        return matrix

    def ready_made_matrix(self, study: Study) -> Connectome | None:
        """Return the matrix for all samples, if the method has one that needs no scans."""
        return None

    def sample_graphs(self, study: Study, executor: Executor) -> SampleGraphs | None:
        """Return each sample's graph, if they come in files of their own."""
        return None

    def in_words(self, cite: Cite) -> Phrase:
        """Return the words that follow "As edge weights we used", with the options of its own."""
        return self.plain_phrase(GraphMethod)

    def conflict(self) -> str | None:
        """Return why these options cannot work together on any data, or None if they can."""
        if self.shuffles and not (self.is_shared or self.is_ready_made):
            return "shuffles need one graph for all samples: give graph.data"
        if self.shuffles and self.data == "training":
            return "shuffles need a graph from a separate dataset, not `data: training`"
        if self.is_ready_made and self.subband:
            return "a ready-made matrix has no subbands"
        if self.binary and self.is_complete and not self.drops_edges:
            return "`binary` makes a complete graph all ones: add knn, density or threshold"
        return None


def _shrinkage_in_words(shrinkage: float | str, cite: Cite) -> Setting | None:
    """Return the part of a phrase that follows the matrix which was shrunk, if it was."""
    if not shrinkage:
        return None
    if shrinkage == "ledoit_wolf":
        return Setting(
            "shrunk towards the identity by {}", f"the Ledoit-Wolf estimate {cite(_LEDOIT_WOLF)}"
        )
    return Setting("shrunk towards the identity with a weight of {}", shrinkage)


class Correlation(GraphMethod):
    """Pearson's r."""

    gives_covariance = True
    is_complete = True
    method: Literal["correlation"] = "correlation"
    shrinkage: Share | Literal["ledoit_wolf"] = 0.0
    """Shrink towards the identity, by a share or by Ledoit and Wolf's estimate."""

    def measure(self, series: Array) -> Array:
        return correlation(series, self.shrinkage)

    def in_words(self, cite: Cite) -> Phrase:
        return phrase(
            "correlations",
            "Pearson correlations between the regions' series",
            _shrinkage_in_words(self.shrinkage, cite),
        )


class Covariance(GraphMethod):
    """The sample covariance."""

    gives_covariance = True
    is_complete = True
    method: Literal["covariance"] = "covariance"
    shrinkage: Share | Literal["ledoit_wolf"] = 0.0
    """Shrink towards a scaled identity, by a share or by Ledoit and Wolf's estimate."""

    def measure(self, series: Array) -> Array:
        return covariance(series, self.shrinkage)

    def in_words(self, cite: Cite) -> Phrase:
        return phrase(
            "covariances",
            "covariances between the regions' series",
            _shrinkage_in_words(self.shrinkage, cite),
        )


class PartialCorrelation(GraphMethod):
    """The correlation of two regions given all the others."""

    is_complete = True
    method: Literal["partial_correlation"] = "partial_correlation"
    shrinkage: Share | Literal["ledoit_wolf"] = "ledoit_wolf"
    """Shrinkage of the correlation matrix before it is inverted."""

    def measure(self, series: Array) -> Array:
        with advising("Set graph.shrinkage to ledoit_wolf or a number above 0."):
            return partial_correlation(series, self.shrinkage)

    def in_words(self, cite: Cite) -> Phrase:
        return phrase(
            "partial correlations",
            "partial correlations, from the inverse of the correlation matrix",
            _shrinkage_in_words(self.shrinkage, cite) or Setting("{}", "without shrinkage"),
        )


class Kalofolias(GraphMethod):
    """The sparse graph on which the series are smoothest."""

    method: Literal["kalofolias"] = "kalofolias"
    degree: Annotated[int, Field(ge=2)] = 10
    """The mean number of neighbours to aim for."""

    def measure(self, series: Array) -> Array:
        return correlation(series)

    def learn(self, matrix: Array) -> Array:
        # Flat regions are left out, or the barrier on degrees would give them edges.
        usable = np.flatnonzero(has_edges(matrix))
        among_usable = np.ix_(usable, usable)
        # Two centred series of norm 1 lie at a squared distance of 2 (1 − r).
        distances = 2 * (1 - as_weights(matrix[among_usable]))
        weights = np.zeros_like(matrix)
        with advising("The key is graph.degree."):
            weights[among_usable] = kalofolias_graph(distances, self.degree)
        return weights

    def in_words(self, cite: Cite) -> Phrase:
        return phrase(
            "the learnt graph",
            "those of the sparse graph on which the series were smoothest",
            cite(_KALOFOLIAS),
            Setting(", learnt for a mean degree of {}", self.degree),
        )


class GraphFile(GraphMethod):
    """Your own matrix, such as a structural connectome: one for all samples, or one for each."""

    is_ready_made = True
    method: Literal["file"] = "file"
    path: ConfigPath | None = None
    """A square matrix in any format that samples can have."""
    column: str | None = None
    """In place of `path`: the column that names each sample's own, relative to its table."""
    variable: str | None = None
    """The array to read from a file that holds several."""
    negative: Literal["auto", "keep", "zero", "absolute"] = "auto"  # type: ignore[assignment]
    """What becomes of negative weights. `auto` keeps them, unless the weights are logarithms."""

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if (self.path is None) == (self.column is None):
            raise ValueError("give `path` for one graph, or `column` for each sample's own")
        return self

    @property
    def is_shared(self) -> bool:
        return self.path is not None

    @property
    def is_per_sample(self) -> bool:
        return self.column is not None

    def ready_made_matrix(self, study: Study) -> Connectome | None:
        if self.path is None:
            return None
        reader = self._reader(study)
        reader.require_variable_in([self.path])
        return reader.read(self.path)

    def sample_graphs(self, study: Study, executor: Executor) -> SampleGraphs | None:
        if not self.column:
            return None
        return read_sample_graphs(study, self.column, self._reader(study), executor)

    def in_words(self, cite: Cite) -> Phrase:
        matrices = "a connectivity matrix of our own, the same for all samples"
        if self.column:
            matrices = f"each sample's own ready-made matrix, as listed under “{self.column}”"
        return phrase(
            "our own graph" if self.path else f"the “{self.column}” graphs",
            matrices,
            Setting("(the array {})", f"“{self.variable}”") if self.variable else None,
            Setting(", {}", "taken at face value") if self.negative == "keep" else None,
        )

    def conflict(self) -> str | None:
        if self.data:
            return "a graph from a file takes no `data`"
        return super().conflict()

    def _reader(self, study: Study) -> ConnectomeReader:
        # The reader goes to every worker, which has no use for the voxels or vertices.
        regions = replace(study.domain, volume=None, surface=None)
        return ConnectomeReader(
            domain=regions, variable=self.variable, finds_logarithms=self.negative == "auto"
        )


class Distance(GraphMethod):
    """Weights that fall exponentially with the distance between regions' centres."""

    is_ready_made = True
    is_complete = True
    method: Literal["distance"] = "distance"
    length: PositiveFloat | None = None
    """The mm over which a weight falls by a factor of e; otherwise the median distance from a
    region to its nearest neighbour."""

    @property
    def is_shared(self) -> bool:
        return True

    def ready_made_matrix(self, study: Study) -> Connectome:
        centres = study.domain.coordinates
        if centres is None or np.isnan(centres).any():
            raise InputError(
                "graph 'distance' needs every region's position. Give `parcellation` an atlas, a "
                "surface atlas its `mesh`, or `names` the columns x, y and z."
            )
        distances = scipy.spatial.distance.cdist(centres, centres)
        np.fill_diagonal(distances, np.inf)  # no region is its own neighbour, or has a loop
        length = self.length or float(np.median(distances.min(axis=1)))
        if not length:
            raise InputError("most regions share their position with another. Correct x, y and z.")
        return Connectome(np.exp(-distances / length))

    def in_words(self, cite: Cite) -> Phrase:
        length = "the median distance from a region to its nearest neighbour"
        if self.length:
            length = f"{self.length:g} mm"
        return phrase(
            "the distance graph",
            "exp(−d/λ), where d was the distance between two regions' centres and",
            Setting("λ was {}", length),
        )

    def conflict(self) -> str | None:
        if self.data:
            return "a graph of distances takes no `data`"
        return super().conflict()


class DatasetGraph(GraphMethod):
    """The samples' own matrices, or the graph that a simulator made."""

    gives_covariance = True
    is_ready_made = True
    method: Literal["dataset"] = "dataset"

    def ready_made_matrix(self, study: Study) -> Connectome | None:
        return None if study.graph is None else Connectome(study.graph)

    def in_words(self, cite: Cite) -> Phrase:
        return phrase("the data's own graphs", "those that came with the data")


GRAPHS: dict[str, type[GraphMethod]] = {
    graph.model_fields["method"].default: graph
    for graph in (
        Correlation,
        Covariance,
        PartialCorrelation,
        Kalofolias,
        GraphFile,
        Distance,
        DatasetGraph,
    )
}
"""The class behind each `graph.method`."""
