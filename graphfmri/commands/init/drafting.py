"""The commented config that `graphfmri init PATH` writes."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

import yaml

from graphfmri.commands.init.discovery import Discovery, Question, discover
from graphfmri.commands.init.folder_contents import id_column, label_image, surface_atlases
from graphfmri.commands.init.likely_targets import is_likely, possible_targets
from graphfmri.commands.init.survey import Survey, survey
from graphfmri.config.document import QUESTION
from graphfmri.data.formats.surface_files import SurfaceScan
from graphfmri.data.sources.companions import entities
from graphfmri.data.sources.registry import SOURCES
from graphfmri.data.study.scans.layout import MATRICES
from graphfmri.data.table.columns import as_labels, id_key, optional_column
from graphfmri.errors import list_with_dots

_SHOWN = 15


def draft_config(path: Path, config_folder: Path) -> str:
    """YAML for the file or folder at `path`, with paths relative to `config_folder`."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolving links would rename the data)
    discovery = discover(path)
    found = _surveyed(discovery)
    folder = path if path.is_dir() else path.parent
    lines = [
        "# Drafted from your files. Read it, and answer any questions. Then run",
        "# `graphfmri check` and `graphfmri run` on it.",
        f"name: {_yaml(path.name if path.is_dir() else path.stem, config_folder)}",
        "",
        "dataset:",
        *(f"  {line}" for line in _dataset(discovery, found, config_folder)),
        "",
        *_parcellation(found, folder, config_folder),
        *_methods(found, _cuts_by_events(found)),
        "",
        _cross_validation(found, config_folder),
    ]
    return "\n".join(lines) + "\n"


def _surveyed(discovery: Discovery) -> Survey:
    keys = {k: v.likeliest if isinstance(v, Question) else v for k, v in discovery.keys.items()}
    if keys.get("path", "") is None:
        return Survey(kind="map" if "maps" in keys else "series")
    return survey(SOURCES[discovery.keys["source"]].model_validate(keys))


def _dataset(discovery: Discovery, found: Survey, folder: Path) -> list[str]:
    problems = [f"To be mended: {problem}" for problem in found.problems[:1]]
    lines = [_comment(remark) for remark in [*discovery.remarks, *problems]]
    lines += [_line(key, value, folder) for key, value in discovery.keys.items()]
    if found.subject is None and len(found.table):
        lines.append(_subject(found, "variable" in discovery.keys, folder))
    if found.image and len(layers := found.image.layers) > 1 and "index" not in found.table:
        part = "map" if isinstance(found.image, SurfaceScan) else "part of the fifth dimension"
        ask = f"Which {part} of each image to take: {', '.join(layers[:_SHOWN])}."
        lines += [] if "maps" in discovery.keys else [_line("variable", Question(ask), folder)]
    cut = _cuts_by_events(found)
    if found.kind == "series" and found.conditions:
        gaps = ", gaps: rest" if found.conditions == 1 else ""
        lines.append("# Predict the events' conditions; lag is the haemodynamic delay in seconds.")
        lines.append(f"{'' if cut else '# '}events: {{lag: 5{gaps}}}")
    lines += _target(found, cut, folder)
    if found.kind in MATRICES and "kind" not in discovery.keys:
        lines.append(
            f"kind: {found.kind}  # Check it: matrix, or fisher_z for z-transformed correlations."
        )
    if found.kind == "series":
        lines += _series_options(found, cut, folder)
    return lines


def _subject(found: Survey, of_several_arrays: bool, folder: Path) -> str:
    if column := id_column(found.table):
        return _line("subject", column, folder)
    if "row" not in found.table:
        ask = f"The column that names the person; add one if need be: {_columns(found.table)}."
    elif "column" in found.table or of_several_arrays:
        ask = "Which counts people: row, column, or [variable, row] if each array has its own."
    else:
        return "subject: row  # Check it: this takes each sample for another person."
    return _line("subject", Question(ask), folder)


def _target(found: Survey, cut: bool, folder: Path) -> list[str]:
    targets, lines = possible_targets(found.table, found.subject), []
    if not cut and targets and (len(targets) == 1 or is_likely(targets[0])):
        values = as_labels(found.table[target := targets.pop(0)])[1]
        span = ", ".join(values) if len(values) <= 4 else f"{values[0]} to {values[-1]}"
        lines.append(
            f"target: {_yaml(target, folder)}  {_comment(f'A guess at what to predict: {span}.')}"
        )
    elif not cut:
        ask = f"The column to predict: {_columns(targets)}."
        lacking = "What to predict. Add a column to the table, or give a table as `phenotypes`."
        return [_line("target", Question(ask if targets else lacking), folder)]
    return [*lines, *([_comment(f"Other columns: {_columns(targets)}")] if targets else [])]


def _columns(names: Iterable[str]) -> str:
    return list_with_dots(list(names), _SHOWN)


def _cuts_by_events(found: Survey) -> bool:
    targets = possible_targets(found.table, found.subject)
    has_events = found.kind == "series" and found.conditions > 0
    return has_events and not any(map(is_likely, targets)) and (found.knows_tr or not targets)


def _series_options(found: Survey, cut: bool, folder: Path) -> list[str]:
    lines = []
    if found.regions:
        lines.append(f"regions: {found.regions}  # The other axis of a file is time.")
    elif found.shape:
        rows, columns = found.shape
        ask = (
            f"{rows} or {columns}? The series are {rows} x {columns}, and do not say which is time."
        )
        lines.append(_line("regions", Question(ask), folder))
    if not found.knows_tr and cut:
        lines.append(_line("tr", Question("Seconds between volumes, for the events."), folder))
    elif not found.knows_tr:
        lines.append("# tr: 2.0  # Seconds between volumes, which frequency bands need.")
    if found.confounds:
        lines.append("# denoise: scrubbing  # Also censor motion. The default is simple.")
    lines.append("# length: shortest  # Crop all series to one length.")
    return lines


def _parcellation(found: Survey, data: Path, folder: Path) -> list[str]:
    if not found.image:
        return []
    if isinstance(found.image, SurfaceScan):
        return [_line("parcellation", _surface_atlas(found.image, data, folder), folder)]
    own = label_image(data)
    space = entities(found.image.path).get("space", "MNI152")
    atlas: object = {"atlas": own} if own else {"atlas": "basc", "resolution": 122}
    if not (own or space.startswith("MNI152") or space == "MNI"):
        atlas = Question(f"The path of a label image in the images' space, {space}.")
    return [
        "# In MNI space: aal, basc, schaefer or harvard_oxford. Or the path of a label image.",
        _line("parcellation", atlas, folder),
    ]


def _surface_atlas(scan: SurfaceScan, data: Path, folder: Path) -> object:
    atlases = surface_atlases(data)
    if len(atlases) == 1:
        return {"atlas": atlases[0]}
    size = max(scan.points.meshes.values(), default=0)
    here = " or ".join(_yaml({"atlas": atlas}, folder) for atlas in atlases[:3])
    return Question(
        f"An atlas on the scans' mesh of {size:,} vertices: "
        + (here or "FILE.dlabel.nii, or {atlas: {left: FILE, right: FILE}} of .label.gii or .annot")
    )


def _methods(found: Survey, cut: bool) -> list[str]:
    if found.kind == "map":
        return [
            "features: regions",
            "model: ridge",
            "# To compare with graph wavelets, give resting scans of the same regions and use:",
            "# graph: {method: correlation, data: {source: table, path: rest/samples.tsv}}",
            "# features: [regions, sgwt]",
        ]
    if found.kind != "series":
        return ["graph: dataset", "features: direct", "model: ridge"]
    features = ["logarithm", "direct", "regions"] if cut else ["logarithm", "direct"]
    return [
        "graph: correlation",
        f"features: [{', '.join(features)}]",
        "model: ridge",
        "baseline: {features: direct}",
    ]


def _cross_validation(found: Survey, folder: Path) -> str:
    if found.subject is None or len(set(map(id_key, found.table[found.subject]))) > 1:
        return "cv: kfold  # A person is never on both sides of a split."
    group = _yaml(optional_column(found.table, "run", "session") or "run", folder)
    return (
        f"cv: {{method: leave_one_group_out, group: {group}, within_subject: true}}"
        "  # One person only."
    )


def _line(key: str, value: object, folder: Path) -> str:
    if isinstance(value, Question):
        return f"{key}: {QUESTION}  {_comment(value.text)}"
    return f"{key}: {_yaml(value, folder)}"


def _comment(text: str) -> str:
    return f"# {' '.join(text.split())}"


def _yaml(value: object, folder: Path) -> str:
    """A value on one line, in quotes wherever YAML might read it as something else."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_yaml(item, folder)}' for key, item in value.items())}}}"
    if isinstance(value, Path):
        value = _relative(value, folder)
    if not isinstance(value, str):
        return json.dumps(value)
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", value) and yaml.safe_load(value) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _relative(path: Path, folder: Path) -> str:
    same_drive = path.drive == folder.absolute().drive
    return (Path(os.path.relpath(path, folder)) if same_drive else path).as_posix()
