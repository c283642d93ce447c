"""The class behind each `dataset.source`."""

from graphfmri.data.sources.dataset import Dataset
from graphfmri.options import Registry

SOURCES: Registry[Dataset] = Registry(
    "graphfmri.data.sources",
    table="sample_table.TableSource",
    files="file_pattern.FilesSource",
    bids="bids.BidsSource",
    pooled="pooled.PooledSource",
    song="song.SongSource",
    abide="abide.AbideSource",
    adhd="adhd.AdhdSource",
    development_fmri="development_fmri.DevelopmentSource",
    neurovault="neurovault.NeurovaultSource",
    simulated_blocks="simulated_blocks.SimulatedBlocksSource",
    simulated_smooth="simulated_smooth.SimulatedSmoothSource",
)
