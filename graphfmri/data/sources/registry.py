"""The class behind each `dataset.source`."""

from graphfmri.data.sources.dataset import Dataset
from graphfmri.options import registry

SOURCES: dict[str, type[Dataset]] = registry(
    "graphfmri.data.sources",
    "source",
    "sample_table.TableSource",
    "file_pattern.FilesSource",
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
