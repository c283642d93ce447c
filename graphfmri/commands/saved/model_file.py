"""A fitted variant in one file: a ZIP of NumPy arrays and a JSON manifest, with no pickle."""

import io
import json
import sys
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphfmri import __version__
from graphfmri.arrays import Array, Arrays
from graphfmri.commands.saved.migrations import from_format_1
from graphfmri.config.sections import options_class
from graphfmri.data.brain.domain import DOMAINS, Domain
from graphfmri.data.brain.geometry.label_volumes import Volume
from graphfmri.data.brain.geometry.surface_points import Surface
from graphfmri.data.file_access import require_readable_size
from graphfmri.data.formats.numpy_files import read_npy
from graphfmri.data.formats.unread import PartCount
from graphfmri.data.study.samples.covariate_coding import Coding
from graphfmri.data.study.study import Matching
from graphfmri.errors import InputError
from graphfmri.limits import MAX_MANIFEST_BYTES
from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.models.model import Model
from graphfmri.methods.steps.covariates import RemoveCovariates, centred_regressors
from graphfmri.methods.steps.space import SampleTable
from graphfmri.methods.steps.step import STEP_TYPES

FORMAT = 3
HASH_LENGTH = 16
FILE_NAME = "model.graphfmri"


@dataclass(frozen=True)
class Training:
    """What the training data were like, and so what new data must be like."""

    name: str
    variant: str
    kind: str
    target: str | None
    classes: list[str] | None
    dataset: dict[str, Any]
    """The options that shape a sample, such as `denoise` and `events`."""
    denoising: list[str]
    matching: Matching
    varies_within: bool
    volumes: list[int]
    """The fewest and the most."""
    coding: Coding
    covariate_spreads: dict[str, list[float]]
    """The mean and SD of those that are numbers."""
    nuisance: list[str]
    """The columns of the site and the acquisition that are removed."""
    blank_regions: list[int]
    """Those left out of every sample, counted from 0."""
    choice: dict[str, Any]
    simulated: bool
    scans: list[str]
    """The start of each training scan's hash, to recognise it among new data."""
    site_column: str | None
    sites: list[str]
    constant: float | None
    """The majority class's index, or the mean of the target."""


@dataclass(frozen=True, eq=False)
class SavedModel:
    training: Training
    domain: Domain
    method: FeatureMethod
    builder: GraphBuilder
    steps: list[tuple[str, Arrays]]
    """Each step's name and state."""
    model: Model
    members: list[Arrays]
    """The model's states, whose scores are averaged."""
    typical: Arrays
    """The `means` and `spreads` of the training rows' features before any step, if known."""
    baseline: Arrays
    """The coded target's training `means` and `variances`, (n_coded,). Where something is removed,
    also the `slopes` of m(z), (n_regressors, n_coded), and the `weights` with which it is added to
    the scores, (n_coded, n_outputs). Models before format 3 have none of these."""
    format: int = FORMAT
    """That of the file that it was read from."""

    def scores(self, rows: Array, table: SampleTable) -> Array:
        """(n_rows,), or (n_rows, n_outputs) for more than two classes."""
        for name, state in self.steps:
            rows = STEP_TYPES[name].transform(state, rows, table)
        scores = self.model.decide_together(self.members, rows)
        if (effects := self.baseline_effects(table)) is None:
            return scores
        return scores + (effects @ self.baseline["weights"]).reshape(scores.shape)

    def baseline_effects(self, table: SampleTable) -> Array | None:
        """(n_rows, n_coded) m(z) less the training mean, or None if the model adds none."""
        if "slopes" not in self.baseline:
            return None
        state = dict(self.steps)[RemoveCovariates.name]
        return centred_regressors(state, table) @ self.baseline["slopes"]


def to_bytes(saved: SavedModel) -> bytes:
    domain, builder = saved.domain, saved.builder
    graph = builder.options.model_dump(mode="json")
    # The graph itself is stored, so where it came from need not be.
    graph["data"] = "training" if graph["data"] == "training" else None
    graph.update({"path": Path(graph["path"]).name} if graph.get("path") else {})
    manifest = {
        "format": FORMAT,
        "graphfmri": __version__,
        "training": vars(saved.training),
        "domain": {
            "of": domain.noun,
            "names": domain.names,
            "named": domain.named,
            "space": domain.space,
            "aliases": domain.aliases,
            "has_two_orders": domain.has_two_orders,
            "order_is_arbitrary": domain.order_is_arbitrary,
            "whole": (whole := domain.whole) and [whole.names, whole.named, whole.aliases],
        },
        "graph": graph,
        "tr": builder.tr,
        "features": saved.method.model_dump(mode="json"),
        "steps": [name for name, _ in saved.steps],
        "model": saved.model.model_dump(mode="json"),
        "members": len(saved.members),
    }
    volume = (
        {"volume": domain.volume.nodes, "affine": domain.volume.affine} if domain.volume else {}
    )
    groups: dict[str, Mapping[str, Array | None]] = {
        "domain": {
            "labels": domain.labels,
            "coordinates": domain.coordinates,
            "kept": domain.kept,
            **volume,
        },
        "surface": domain.surface.arrays() if domain.surface else {},
        "typical": saved.typical,
        "baseline": saved.baseline,
        "graph": {"weights": builder.group},
        **{f"step{index}": state for index, (_, state) in enumerate(saved.steps)},
        **{f"model{index}": state for index, state in enumerate(saved.members)},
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
            manifest = _read_manifest(path, archive)
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"{path} was written by graphfmri {manifest['graphfmri']}, in model format "
                    f"{manifest['format']}. Upgrade graphfmri to open it."
                )
            groups = _read_arrays(path, archive)
        if manifest["format"] == 1:
            manifest, groups = from_format_1(manifest, groups)
        return _assemble(manifest, groups)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `graphfmri fit` writes a model.") from error
    except Exception as error:  # a damaged file can fail in the ZIP, the JSON or the arrays
        raise InputError(f"{path} is damaged or is not a graphfmri model ({error}).") from error


def _read_manifest(path: Path, archive: zipfile.ZipFile) -> dict[str, Any]:
    """The manifest, once its length and its count of members have passed the limits."""
    n_bytes = archive.getinfo("manifest.json").file_size
    if n_bytes > MAX_MANIFEST_BYTES:
        raise ValueError(f"its manifest has {n_bytes:,} bytes; the limit is {MAX_MANIFEST_BYTES:,}")
    try:
        manifest = json.loads(archive.read("manifest.json"))
    except RecursionError:
        limit = sys.getrecursionlimit()
        raise ValueError(f"its manifest is nested past the limit of {limit} levels") from None
    PartCount(path).add(len(archive.infolist()) + manifest.get("members", 0))
    return manifest


def _read_arrays(path: Path, archive: zipfile.ZipFile) -> dict[str, Arrays]:
    """The arrays by their folder in the archive, and then by their name."""
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    n_bytes = sum(member.file_size for member in members)
    require_readable_size(path, [n_bytes // 8], "arrays")  # counted in doubles, as most are
    groups: dict[str, Arrays] = defaultdict(dict)
    for member in members:
        name = Path(member.filename)
        with archive.open(member) as file:
            groups[name.parent.name][name.stem] = read_npy(path, file, member.file_size)
    return groups


def _assemble(manifest: dict[str, Any], groups: dict[str, Arrays]) -> SavedModel:
    def options(section: str) -> Any:
        values = manifest[section]
        return options_class(section, values["method"]).model_validate(values)

    if unknown := set(manifest["steps"]) - set(STEP_TYPES):
        raise ValueError(f"it has the unknown step {min(unknown)}")
    training, nodes, arrays = Training(**manifest["training"]), manifest["domain"], groups["domain"]
    n_nodes, coordinates = len(nodes["names"]), arrays.get("coordinates")
    volume = Volume(arrays["volume"], arrays["affine"], n_nodes) if "volume" in arrays else None
    return SavedModel(
        training,
        DOMAINS[nodes["of"]](
            nodes["names"],
            nodes["named"],
            arrays.get("labels"),
            coordinates,
            volume,
            space=nodes.get("space"),
            aliases=nodes.get("aliases"),
            has_two_orders=nodes.get("has_two_orders", False),
            order_is_arbitrary=nodes.get("order_is_arbitrary", False),
            whole=Domain(whole[0], whole[1], aliases=whole[2])
            if (whole := nodes.get("whole"))
            else None,
            kept=arrays.get("kept"),
            surface=Surface.from_arrays(groups["surface"]) if groups.get("surface") else None,
        ),
        options("features"),
        GraphBuilder(
            n_nodes, options("graph"), manifest["tr"], coordinates, groups["graph"].get("weights")
        ),
        [(name, groups[f"step{index}"]) for index, name in enumerate(manifest["steps"])],
        options("model").for_problem(len(training.classes or ())),
        [groups[f"model{index}"] for index in range(manifest["members"])],
        groups.get("typical", {}),
        groups.get("baseline", {}),
        manifest["format"],
    )
