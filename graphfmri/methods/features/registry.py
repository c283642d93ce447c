"""The class behind each `features.method`."""

from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.options import Registry

FEATURES: Registry[FeatureMethod] = Registry(
    "graphfmri.methods.features",
    direct="direct.Direct",
    dissimilarity="dissimilarity.Dissimilarity",
    spectral="spectral.Spectral",
    tangent="tangent.Tangent",
    logarithm="logarithm.Logarithm",
    multiband="multiband.Multiband",
    topology="topology.Topology",
    voxels="activity.EachVoxel",
    regions="activity.Regions",
    global_mean="activity.GlobalMean",
    fourier="fourier.Fourier",
    sgwt="sgwt.Sgwt",
    weighted_sgwt="sgwt.WeightedSgwt",
    energy="energy.Energy",
    spectrum="spectrum.Spectrum",
    decoupling="decoupling.Decoupling",
)
