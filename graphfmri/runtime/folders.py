"""Where downloads and cached results are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def data_folder() -> Path:
    """Return the folder of downloaded datasets and atlases, which may not exist yet."""
    return _folder(variable="GRAPHFMRI_DATA", default_name="data")


def cache_folder() -> Path:
    """Return the root of the cache, which may not exist yet."""
    return _folder(variable="GRAPHFMRI_CACHE", default_name="stages")


def _folder(variable: str, default_name: str) -> Path:
    """Return the folder that an environment variable names, or else one in the user's cache."""
    chosen = os.environ.get(variable) or user_cache_path("graphfmri") / default_name
    return Path(chosen).expanduser().resolve()
