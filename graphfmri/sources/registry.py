"""The class behind each `dataset.source`."""

from graphfmri.options import registry
from graphfmri.sources.dataset import Dataset

SOURCES: dict[str, type[Dataset]] = registry(
    "graphfmri.sources",
    "source",
    "table.TableSource",
    "files.FilesSource",
    "bids.BidsSource",
    "pooled.PooledSource",
    "song.SongSource",
    "abide.AbideSource",
    "adhd.AdhdSource",
    "development_fmri.DevelopmentSource",
    "neurovault.NeurovaultSource",
    "simulated_blocks.SimulatedBlocksSource",
    "simulated_smooth.SimulatedSmoothSource",
)
