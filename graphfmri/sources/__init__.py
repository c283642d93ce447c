"""One module for each source, named as in the config, with a function `list_scans`."""

from importlib import import_module

from graphfmri.config.datasets import Dataset
from graphfmri.sources.listing import Context, Listing


def list_source(dataset: Dataset, context: Context) -> Listing:
    return import_module(f"{__name__}.{dataset.source}").list_scans(dataset, context)
