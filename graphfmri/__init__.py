"""Decode brain states from connectivity graphs and graph wavelets."""

import gc
from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Imported on first use, so that `graphfmri --help` does not load the scientific stack.
_HOMES = {
    **dict.fromkeys(
        ["run", "sweep", "check", "explain", "export_features", "fit", "predict"], "api"
    ),
    "Results": "report.results",
    "load_results": "report.results",
    "InputError": "errors",
    "DirectEmbedding": "methods.features.edge_embeddings",
    "DissimilarityEmbedding": "methods.features.edge_embeddings",
    "SpectralEmbedding": "methods.features.edge_embeddings",
    "TangentEmbedding": "methods.features.tangent_embedding",
    "GraphFourierTransform": "methods.features.graph_transformers",
    "GraphWaveletTransform": "methods.features.graph_transformers",
    "FunctionalTreeClassifier": "methods.models.tree_estimators",
    "BoostedFunctionalTrees": "methods.models.tree_estimators",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphfmri' has no attribute {name!r}")
    # Importing makes many objects and no garbage. Searching for it would add a tenth to the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return getattr(import_module(f"graphfmri.{_HOMES[name]}"), name)
    finally:
        if was_collecting:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
