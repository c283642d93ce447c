"""Where downloads and cached results are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def data_folder() -> Path:
    return _folder("GRAPHFMRI_DATA", "data")


def cache_folder() -> Path:
    return _folder("GRAPHFMRI_CACHE", "stages")


def _folder(variable: str, default: str) -> Path:
    chosen = os.environ.get(variable) or user_cache_path("graphfmri") / default
    return Path(chosen).expanduser().resolve()
