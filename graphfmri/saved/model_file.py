"""A fitted variant in one file: a ZIP of NumPy arrays and a JSON manifest, with no pickle."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri import __version__
from graphfmri.arrays import Array, Arrays
from graphfmri.config.sections import options_class
from graphfmri.errors import InputError
from graphfmri.features.methods import RECIPES
from graphfmri.features.recipe import Recipe
from graphfmri.graphs.construction import GraphBuilder
from graphfmri.models.adjustment import Adjustment
from graphfmri.models.methods import make_model
from graphfmri.models.model import Model
from graphfmri.signals.atlas import Atlas
from graphfmri.validation.covariates import Coding
from graphfmri.validation.fitted import Predictor, Preparation

FORMAT = 1
FILE_NAME = "model.graphfmri"


@dataclass(frozen=True)
class Training:
    """What the training data were like, and so what new data must be like."""

    name: str
    variant: str
    kind: str
    target: str | None
    classes: list[str] | None
    region_names: list[str]
    named_regions: bool
    dataset: dict[str, Any]
    """The options that shape a sample, such as `denoise` and `events`."""
    denoising: list[str]
    matched_within: bool
    varies_within: bool
    volumes: list[int]
    """The fewest and the most."""
    coding: Coding
    choice: dict[str, Any]
    simulated: bool
    scans: list[str]
    """The start of each training sample's key, to recognise it among new data."""


@dataclass(frozen=True, eq=False)
class SavedModel:
    training: Training
    atlas: Atlas | None
    recipe: Recipe
    preparation: Preparation
    model: Model
    predictor: Predictor


def to_bytes(saved: SavedModel) -> bytes:
    recipe, preparation, predictor = saved.recipe, saved.preparation, saved.predictor
    builder = recipe.builder
    graph = builder.options.model_dump(mode="json") if builder else None
    if graph:  # the graph itself is stored, so where it came from need not be
        graph["data"] = "training" if graph["data"] == "training" else None
        graph.update({"path": Path(graph["path"]).name} if "path" in graph else {})
    manifest = {
        "format": FORMAT,
        "graphfmri": __version__,
        "training": vars(saved.training),
        "graph": graph,
        "tr": builder and builder.tr,
        "features": recipe.options.model_dump(mode="json"),
        "scale": recipe.scale,
        "seed": recipe.seed,
        "embedding": preparation.embedding_index,
        "model": saved.model.options.model_dump(mode="json"),
        "model_seed": saved.model.seed,
    }
    groups: dict[str, dict[str, Array | None]] = {
        "atlas": {**vars(saved.atlas)} if saved.atlas else {},
        "graph": {"weights": recipe.group_graph},
        "embedding": {**preparation.embedding_state},
        "means": {"rows": preparation.row_means, "covariates": preparation.covariate_means},
        "adjustment": vars(preparation.adjustment),
        "reduction": {
            "columns": predictor.columns,
            "factors": predictor.factors,
            "axes": predictor.axes,
        },
        "model": {**predictor.state},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        # A fixed date makes the same model the same bytes.
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest, indent=1))
        for group, arrays in groups.items():
            for name, array in arrays.items():
                if array is not None:
                    member = zipfile.ZipInfo(f"{group}/{name}.npy")
                    member.compress_type = zipfile.ZIP_DEFLATED
                    with archive.open(member, "w", force_zip64=True) as file:
                        np.save(file, array, allow_pickle=False)
    return buffer.getvalue()


def load_model(path: Path) -> SavedModel:
    path = path / FILE_NAME if path.is_dir() else path
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"{path} was written by graphfmri {manifest['graphfmri']}, in model format "
                    f"{manifest['format']}. Upgrade graphfmri to open it."
                )
            groups: dict[str, Arrays] = {}
            for member in map(Path, archive.namelist()):
                if member.suffix == ".npy":
                    array = np.load(io.BytesIO(archive.read(member.as_posix())), allow_pickle=False)
                    groups.setdefault(member.parent.name, {})[member.stem] = array
        return _assemble(manifest, groups)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `graphfmri fit` writes a model.") from error
    except Exception as error:  # a damaged file can fail in the ZIP, the JSON or the arrays
        raise InputError(f"{path} is damaged or is not a graphfmri model ({error}).") from error


def _assemble(manifest: dict[str, Any], groups: dict[str, Arrays]) -> SavedModel:
    def options(section: str) -> Any:
        values = manifest[section]
        return values and options_class(section, values["method"]).model_validate(values)

    training = Training(**manifest["training"])
    atlas = Atlas(**groups["atlas"]) if "atlas" in groups else None
    graph, features, reduction = options("graph"), options("features"), groups["reduction"]
    embedding = groups.get("embedding", {})
    if not all(name.endswith("_") and not name.startswith("_") for name in embedding):
        raise ValueError("it sets attributes that fitting does not")
    model = make_model(options("model"), len(training.classes or ()), manifest["model_seed"])
    return SavedModel(
        training,
        atlas,
        RECIPES[features.method](
            features,
            len(training.region_names),
            manifest["scale"],
            manifest["seed"],
            graph and GraphBuilder(graph, manifest["tr"], atlas.centroids if atlas else None),
            groups.get("graph", {}).get("weights"),
        ),
        Preparation(
            manifest["embedding"],
            embedding,
            groups["means"]["rows"],
            groups["means"]["covariates"],
            Adjustment(**groups["adjustment"]),
        ),
        model,
        Predictor(
            reduction["columns"], reduction["factors"], reduction.get("axes"), groups["model"]
        ),
    )
