"""The class behind each `features.method`."""

from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.options import registry

FEATURES: dict[str, type[FeatureMethod]] = registry(
    "graphfmri.methods.features",
    "method",
    "direct.Direct",
    "dissimilarity.Dissimilarity",
    "spectral.Spectral",
    "tangent.Tangent",
    "logarithm.Logarithm",
    "multiband.Multiband",
    "activity.EachVoxel",
    "activity.Regions",
    "activity.GlobalMean",
    "fourier.Fourier",
    "sgwt.Sgwt",
    "sgwt.WeightedSgwt",
    "energy.Energy",
    "spectrum.Spectrum",
    "decoupling.Decoupling",
)
