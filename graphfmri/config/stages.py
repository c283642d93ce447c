"""Schema of the `graph`, `features` and `model` sections."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    StrictBool,
    field_validator,
    model_validator,
)

from graphfmri.config.datasets import DatasetOptions
from graphfmri.errors import suggest
from graphfmri.limits import FEWEST_FILTERS
from graphfmri.options import ConfigPath, Names, Options, by_name

Share = Annotated[float, Field(ge=0, le=1)]
Level = Annotated[int, Field(ge=1, le=12)]
Count = Annotated[int, Field(ge=1, strict=True)]


class Tune(Options):
    """Values to choose from on inner folds."""

    tune: list[PositiveFloat] = Field(min_length=1, max_length=1000)


class TuneShare(Options):
    """Values from 0 to 1 to choose from on inner folds."""

    tune: list[Share] = Field(min_length=1, max_length=100)


Hyperparameter = PositiveFloat | Literal["auto"] | Tune


class Stage(Options):
    method: str

    @model_validator(mode="before")
    @classmethod
    def _none_is_null(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: None if value in ("none", "None") else value for key, value in values.items()}


class Graph(Stage):
    """Options of every graph. Edges are dropped in the order given here."""

    gives_covariance: ClassVar[bool] = False

    data: DatasetOptions | Literal["training"] | None = None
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
        import pywt

        known = [w for family in ("haar", "db", "sym", "coif") for w in pywt.wavelist(family)]
        if name not in known:
            raise ValueError(f"'{name}' is not an orthogonal wavelet. {suggest(name, known)}")
        return name

    @property
    def drops_edges(self) -> bool:
        dropping = (self.semi_local, self.threshold, self.density, self.knn)
        return any(dropping) or self.negative == "zero"


class Correlation(Graph):
    """Pearson's r."""

    gives_covariance = True
    method: Literal["correlation"] = "correlation"
    shrinkage: Share | Literal["ledoit_wolf"] = 0.0
    """Shrink towards the identity, by a share or by Ledoit and Wolf's estimate."""


class Covariance(Graph):
    """The sample covariance."""

    gives_covariance = True
    method: Literal["covariance"] = "covariance"
    shrinkage: Share | Literal["ledoit_wolf"] = 0.0
    """Shrink towards a scaled identity, by a share or by Ledoit and Wolf's estimate."""


class PartialCorrelation(Graph):
    """The correlation of two regions given all the others."""

    method: Literal["partial_correlation"] = "partial_correlation"
    shrinkage: Share | Literal["ledoit_wolf"] = "ledoit_wolf"
    """Shrinkage of the correlation matrix before it is inverted."""


class Kalofolias(Graph):
    """The sparse graph on which the series are smoothest."""

    method: Literal["kalofolias"] = "kalofolias"
    degree: Annotated[int, Field(ge=2)] = 10
    """The mean number of neighbours to aim for."""


class GraphFile(Graph):
    """Your own matrix, as one graph for all samples."""

    method: Literal["file"] = "file"
    path: ConfigPath
    """A square matrix in any format that samples can have."""


class DatasetGraph(Graph):
    """The samples' own matrices, or the graph that a simulator made."""

    gives_covariance = True
    method: Literal["dataset"] = "dataset"


class Features(Stage):
    graph_use: ClassVar[Literal["none", "own", "any", "group"]] = "none"
    """Whether it takes each sample's own graph, a group graph, or either."""
    splits_time: ClassVar[bool] = False
    needs_covariance: ClassVar[bool] = False


class Direct(Features):
    """The weights of a sample's edges."""

    graph_use = "own"
    method: Literal["direct"] = "direct"


class Dissimilarity(Features):
    """The distances from a sample's graph to training graphs."""

    graph_use = "own"
    method: Literal["dissimilarity"] = "dissimilarity"
    distance: Literal["l1", "edit"] = "l1"
    """Summed differences of weights, or the graph edit distance."""
    missing_cost: NonNegativeFloat = 2.0
    """What `l1` charges for an edge that only one graph has; 2 suits correlations."""
    prototypes: Count | None = None
    """How many training graphs to measure against; otherwise all."""
    selection: Literal["k_centres", "random"] = "k_centres"
    """How they are chosen."""


class Spectral(Features):
    """A sample's graph on the leading eigenvectors of the training graphs' covariance."""

    graph_use = "own"
    method: Literal["spectral"] = "spectral"
    components: Count = 20
    """The number of eigenvectors."""
    matrix: Literal["adjacency", "laplacian"] = "adjacency"
    """The matrix that stands for a graph."""


class Tangent(Features):
    """The matrix logarithm of a sample's graph, relative to the training graphs' mean."""

    graph_use = "own"
    needs_covariance = True
    method: Literal["tangent"] = "tangent"
    shrinkage: Share | Literal["auto"] | TuneShare = "auto"
    """The weight of the identity in each matrix; `auto` tries 0.1 and 0.5."""


class Logarithm(Features):
    """The matrix logarithm of a sample's shrunk graph: a tangent space with no reference to fit."""

    graph_use = "own"
    needs_covariance = True
    method: Literal["logarithm"] = "logarithm"
    shrinkage: Share = 0.5
    """The weight of the identity in each matrix."""


class Multiband(Features):
    """`logarithm` in every subband and the smooth remainder, with weights learnt in the fold."""

    graph_use = "own"
    splits_time = True
    needs_covariance = True
    method: Literal["multiband"] = "multiband"
    levels: Level = 4
    """The number of subbands."""
    shrinkage: Share = 0.5
    """The weight of the identity in each matrix."""
    weights: Literal["auto", "equal"] = "auto"
    """Learn the bands' weights on inner folds, or keep them equal."""


class Voxels(Features):
    """A sample's activity in every voxel that the parcellation covers."""

    method: Literal["voxels"] = "voxels"


class Regions(Features):
    """A sample's activity in each region."""

    method: Literal["regions"] = "regions"


class GlobalMean(Features):
    """A sample's mean over regions: a one-number baseline."""

    method: Literal["global_mean"] = "global_mean"


class Fourier(Features):
    """A sample's activity in the eigenbasis of a group graph's Laplacian."""

    graph_use = "group"
    method: Literal["fourier"] = "fourier"
    laplacian: Literal["combinatorial", "normalized"] = "combinatorial"
    """The graph's Laplacian."""


class Wavelets(Features):
    kernel: Literal["warped", "spline", "meyer", "itersine", "mexican_hat"] = "warped"
    """The filter bank."""
    filters: Annotated[int, Field(le=64)] = 6
    """The number of filters, the low-pass included."""
    laplacian: Literal["combinatorial", "normalized"] = "combinatorial"
    """The graph's Laplacian."""

    @model_validator(mode="after")
    def _covers_the_spectrum(self) -> Self:
        if self.filters < (fewest := FEWEST_FILTERS[self.kernel]):
            raise ValueError(f"the {self.kernel} kernel needs `filters` of at least {fewest}")
        return self


class Sgwt(Wavelets):
    """The spectral graph wavelet transform of a sample's activity."""

    graph_use = "any"
    method: Literal["sgwt"] = "sgwt"


class WeightedSgwt(Wavelets):
    """`sgwt` with a smooth weighting of the scales learnt in the fold. The model's `scale`
    applies to the regions, so equal weights on a tight frame give `regions`."""

    graph_use = "group"
    method: Literal["weighted_sgwt"] = "weighted_sgwt"


class Energy(Wavelets):
    """A series' log energy in each temporal subband and graph scale at each region."""

    graph_use = "any"
    splits_time = True
    method: Literal["energy"] = "energy"
    levels: Level = 4
    """The number of subbands; the smooth remainder is used as well."""


class Model(Stage):
    """Options of every model. They are fitted on training rows only, in this order."""

    problems: ClassVar[tuple[str, ...]] = ("classification", "regression")

    covariates: Names = Field(default_factory=list)
    """Columns regressed out of the features."""
    categorical: Names = Field(default_factory=list)
    """Covariates whose numbers are labels. Text always is, as is a column named for a site,
    scanner, centre, cohort or batch."""
    scale: bool | None = None
    """Z-score each feature. True, except for `tangent`, `logarithm` and `multiband`."""
    select: Count | None = None
    """Keep this many features, the best by F-test."""
    pca: Count | None = None
    """Keep this many principal components, computed exactly."""


class Svm(Model):
    """A linear support vector machine. In regression its epsilon is 0.1, which under `C: auto`
    is in standard deviations of the target."""

    method: Literal["svm"] = "svm"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `SVC` and `SVR`."""


class FunctionalTrees(Model):
    """Functional trees, boosted by resampling."""

    problems = ("classification",)
    method: Literal["functional_trees"] = "functional_trees"
    trees: Annotated[int, Field(ge=1, le=10_000)] = 21
    """Rounds of boosting; 1 is a single tree on all rows."""
    min_leaf: Count = 5
    """The fewest rows on either side of a split."""


class Mlp(Model):
    """A perceptron with one hidden layer of rectifiers, trained by L-BFGS."""

    method: Literal["mlp"] = "mlp"
    hidden: Annotated[int, Field(ge=1, le=10_000)] = 16
    """Units in the hidden layer."""
    alpha: PositiveFloat | Tune = 1.0
    """As in scikit-learn's `MLPClassifier`."""


class Logistic(Model):
    """Logistic regression with a squared penalty."""

    problems = ("classification",)
    method: Literal["logistic"] = "logistic"
    C: Hyperparameter = "auto"
    """As in scikit-learn's `LogisticRegression`."""


class Ridge(Model):
    """Least squares with a squared penalty. Classes are coded as ±1."""

    method: Literal["ridge"] = "ridge"
    alpha: Hyperparameter = "auto"
    """As in scikit-learn's `Ridge` and `RidgeClassifier`."""


class Lasso(Model):
    """Least squares with an absolute penalty."""

    problems = ("regression",)
    method: Literal["lasso"] = "lasso"
    alpha: Hyperparameter = "auto"
    """As in scikit-learn's `Lasso`."""


class Linear(Model):
    """Ordinary least squares."""

    problems = ("regression",)
    method: Literal["linear"] = "linear"


class Estimator(Model):
    """Any classifier or regressor of scikit-learn, with its class name as the `method`."""

    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its constructor's arguments. A value of `{tune: [..]}` is chosen on inner folds."""


GRAPHS = by_name(
    "method", Correlation, Covariance, PartialCorrelation, Kalofolias, GraphFile, DatasetGraph
)
FEATURES = by_name(
    "method",
    *(Direct, Dissimilarity, Spectral, Tangent, Logarithm, Multiband),
    *(Voxels, Regions, GlobalMean, Fourier, Sgwt, WeightedSgwt, Energy),
)
MODELS = by_name("method", Svm, FunctionalTrees, Mlp, Logistic, Ridge, Lasso, Linear)
