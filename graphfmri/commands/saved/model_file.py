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
from graphfmri.commands.saved.migrations import Folders, Manifest, from_format_1
from graphfmri.config.sections import options_class
from graphfmri.data.brain.domain import DOMAINS, Domain
from graphfmri.data.brain.geometry.label_volumes import Volume
from graphfmri.data.brain.geometry.stored_regions import regions_from_arrays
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
from graphfmri.methods.steps import centring, condensing  # noqa: F401  (they add to `STEP_TYPES`)
from graphfmri.methods.steps.covariates import RemoveCovariates, centred_regressors
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.step import STEP_TYPES
from graphfmri.validation.deciding import without_rounding_errors

FORMAT = 3
HASH_LENGTH = 16
FILE_NAME = "model.graphfmri"


@dataclass(frozen=True)
class Training:
    """What the training data were like, and so what new data must be like.

    The names of these fields are keys of the manifest, and so part of the file format.
    """

    name: str
    variant: str
    kind: str
    target: str | None
    classes: list[str] | None
    dataset: dict[str, Any]
    """The options that shape a sample, such as `denoise` and `events`."""
    denoising: list[str]
    """A description of each way in which training scans were denoised."""
    matching: Matching
    varies_within: bool
    """Whether the target varied within people."""
    volumes: list[int]
    """The fewest and the most volumes in a training sample."""
    coding: Coding
    covariate_spreads: dict[str, list[float]]
    """The mean and SD of each covariate that is a number."""
    nuisance: list[str]
    """The columns of the site and the acquisition that are removed."""
    blank_regions: list[int]
    """The regions that are left out of every sample, counted from 0."""
    choice: dict[str, Any]
    """The hyperparameters that tuning chose, by name."""
    simulated: bool
    scans: list[str]
    """The start of each training scan's hash, to recognise it among new data."""
    site_column: str | None
    sites: list[str]
    constant: float | None
    """The majority class's index, or the mean of the target."""


@dataclass(frozen=True, eq=False)
class SavedModel:
    """All that it takes to prepare a new scan and score it."""

    training: Training
    domain: Domain
    method: FeatureMethod
    builder: GraphBuilder
    steps: list[tuple[str, Arrays]]
    """Each step's name and state."""
    model: Model
    model_states: list[Arrays]
    """One for each fit of the model, as on balanced subsets. Their scores are averaged."""
    typical: Arrays
    """The `means` and `spreads` of the training rows' features before any step, if known. From
    format 3 on, a model of two classes also has `score_size`, the mean square of their scores."""
    baseline: Arrays
    """The coded target's training `means` and `variances`, (n_coded,). Where something is removed,
    also the `slopes` of m(z), (n_regressors, n_coded), and the `weights` with which it is added to
    the scores, (n_coded, n_outputs). Models before format 3 have none of these."""
    format: int = FORMAT
    """The format of the file that it was read from."""

    def scores(self, rows: Array, table: SampleTable) -> Array:
        """Return (n_rows,) the scores of stored rows, or (n_rows, n_outputs) for several classes.

        The rows pass through each step and the model. The baseline is then added to their scores.
        """
        for name, state in self.steps:
            rows = STEP_TYPES[name].transform(state, rows, table)
        scores = self.model.decide_together(self.model_states, rows)
        effects = self.baseline_effects(table)
        if effects is not None:
            scores = scores + (effects @ self.baseline["weights"]).reshape(scores.shape)
        if "score_size" in self.typical:
            scores = without_rounding_errors(scores, self.typical["score_size"])
        return scores

    def baseline_effects(self, table: SampleTable) -> Array | None:
        """Return (n_rows, n_coded) m(z) less the training mean, or None if the model adds none."""
        if "slopes" not in self.baseline:
            return None
        state = dict(self.steps)[RemoveCovariates.name]
        return centred_regressors(state, table) @ self.baseline["slopes"]


def to_bytes(saved: SavedModel) -> bytes:
    """Return the model's file. Entries have a fixed date, so the same model is the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(_manifest(saved), indent=1))
        for folder, arrays in _arrays_by_folder(saved).items():
            for name, array in arrays.items():
                if array is None:
                    continue
                entry = zipfile.ZipInfo(f"{folder}/{name}.npy")
                entry.compress_type = zipfile.ZIP_DEFLATED
                with archive.open(entry, "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)
    return buffer.getvalue()


def _manifest(saved: SavedModel) -> Manifest:
    # A group graph is stored as an array, so where it came from need not be given away.
    graph = saved.builder.options.model_dump(mode="json")
    if graph["data"] != "training":
        graph["data"] = None
    if graph.get("path"):
        graph["path"] = Path(graph["path"]).name
    domain = saved.domain
    whole = domain.whole
    return {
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
            "whole": [whole.names, whole.named, whole.aliases] if whole else None,
        },
        "graph": graph,
        "tr": saved.builder.tr,
        "features": saved.method.model_dump(mode="json"),
        "steps": [name for name, _ in saved.steps],
        "model": saved.model.model_dump(mode="json"),
        "members": len(saved.model_states),
    }


def _arrays_by_folder(saved: SavedModel) -> dict[str, Mapping[str, Array | None]]:
    domain = saved.domain
    # A label image is stored as in every format so far. Maps, spheres and joins have a folder.
    label_image = domain.volume if isinstance(domain.volume, Volume) else None
    return {
        "domain": {
            "labels": domain.labels,
            "coordinates": domain.coordinates,
            "kept": domain.kept,
            "volume": label_image.nodes if label_image else None,
            "affine": label_image.affine if label_image else None,
        },
        "regions": domain.volume.arrays() if domain.volume and not label_image else {},
        "surface": domain.surface.arrays() if domain.surface else {},
        "typical": saved.typical,
        "baseline": saved.baseline,
        "graph": {"weights": saved.builder.group, "networks": saved.builder.networks},
        **{f"step{index}": state for index, (_, state) in enumerate(saved.steps)},
        **{f"model{index}": state for index, state in enumerate(saved.model_states)},
    }


def load_model(path: Path) -> SavedModel:
    """Return the model in a file, or in a folder that `fit` wrote, of any format up to today's."""
    path = path / FILE_NAME if path.is_dir() else path
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _read_manifest(path, archive)
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"{path} was written by graphfmri {manifest['graphfmri']}, in model format "
                    f"{manifest['format']}. Upgrade graphfmri to open it."
                )
            folders = _read_arrays(path, archive)
        if manifest["format"] == 1:
            manifest, folders = from_format_1(manifest, folders)
        return _assemble(manifest, folders)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `graphfmri fit` writes a model.") from error
    except Exception as error:  # a damaged file can fail in the ZIP, the JSON or the arrays
        raise InputError(f"{path} is damaged or is not a graphfmri model ({error}).") from error


def _read_manifest(path: Path, archive: zipfile.ZipFile) -> Manifest:
    """Return the manifest, once its length and the number of parts have passed the limits."""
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


def _read_arrays(path: Path, archive: zipfile.ZipFile) -> Folders:
    """Return the archive's arrays. A folder that it lacks reads as an empty one."""
    entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
    n_bytes = sum(entry.file_size for entry in entries)
    require_readable_size(path, [n_bytes // 8], "arrays")  # counted in doubles, as most are
    folders: Folders = defaultdict(dict)
    for entry in entries:
        name = Path(entry.filename)
        with archive.open(entry) as file:
            folders[name.parent.name][name.stem] = read_npy(path, file, entry.file_size)
    return folders


def _assemble(manifest: Manifest, folders: Folders) -> SavedModel:
    def options(section: str) -> Any:
        values = manifest[section]
        return options_class(section, values["method"]).model_validate(values)

    method = options("features")  # first, since importing its module defines its steps
    unknown_steps = set(manifest["steps"]) - set(STEP_TYPES)
    if unknown_steps:
        raise ValueError(f"it has the unknown step {min(unknown_steps)}")
    training = Training(**manifest["training"])
    domain = _domain(manifest["domain"], folders)
    builder = GraphBuilder(
        n_nodes=len(domain),
        options=options("graph"),
        tr=manifest["tr"],
        coordinates=domain.coordinates,
        networks=folders["graph"].get("networks"),
        group=folders["graph"].get("weights"),
    )
    return SavedModel(
        training=training,
        domain=domain,
        method=method,
        builder=builder,
        steps=[(name, folders[f"step{index}"]) for index, name in enumerate(manifest["steps"])],
        model=options("model").for_problem(len(training.classes or ())),
        model_states=[folders[f"model{index}"] for index in range(manifest["members"])],
        typical=folders.get("typical", {}),
        baseline=folders.get("baseline", {}),
        format=manifest["format"],
    )


def _domain(described: Manifest, folders: Folders) -> Domain:
    """Return the model's nodes. Earlier formats lack some of the keys."""
    arrays = folders["domain"]
    volume = regions_from_arrays(folders["regions"]) if folders.get("regions") else None
    if "volume" in arrays:
        volume = Volume(arrays["volume"], arrays["affine"], len(described["names"]))
    whole = None
    if described.get("whole"):
        names, named, aliases = described["whole"]
        whole = Domain(names, named=named, aliases=aliases)
    return DOMAINS[described["of"]](
        names=described["names"],
        named=described["named"],
        labels=arrays.get("labels"),
        coordinates=arrays.get("coordinates"),
        volume=volume,
        space=described.get("space"),
        aliases=described.get("aliases"),
        has_two_orders=described.get("has_two_orders", False),
        order_is_arbitrary=described.get("order_is_arbitrary", False),
        whole=whole,
        kept=arrays.get("kept"),
        surface=Surface.from_arrays(folders["surface"]) if folders.get("surface") else None,
    )
