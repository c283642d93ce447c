"""The recipe behind each `features.method`."""

from graphfmri.features import from_graphs, from_signals
from graphfmri.features.recipe import Recipe

RECIPES: dict[str, type[Recipe]] = {
    "direct": from_graphs.Direct,
    "dissimilarity": from_graphs.Dissimilarity,
    "spectral": from_graphs.Spectral,
    "tangent": from_graphs.Tangent,
    "logarithm": from_graphs.Logarithm,
    "multiband": from_graphs.Multiband,
    "voxels": from_signals.Regions,
    "regions": from_signals.Regions,
    "global_mean": from_signals.GlobalMean,
    "fourier": from_signals.Fourier,
    "sgwt": from_signals.Sgwt,
    "weighted_sgwt": from_signals.WeightedSgwt,
    "energy": from_signals.Energy,
}
