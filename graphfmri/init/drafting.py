"""The commented config that `graphfmri init PATH` writes."""

import json
import os
import re
from pathlib import Path

import yaml

from graphfmri.init.discovery import DatasetKeys, discover, label_image
from graphfmri.init.survey import Survey, survey
from graphfmri.io.columns import as_labels, as_numbers, column_key, id_key, optional_column
from graphfmri.sources.registry import SOURCES

_LIKELY_TARGETS = (
    *("target", "diagnosis", "dx", "dx_group", "condition", "group", "label", "class", "task"),
    *("cohort", "rating", "score"),
)
_NOT_TARGETS = re.compile(
    r"file|events|confounds|tr|run\d*|trial|split|holdout|fold|space|res|den|atlas|stat|desc|dir"
    r"|acq|echo|subject|(.+_)?id|unnamed:_0"
)
_LAST_RESORTS = ("site", "session")
_MAX_CLASSES = 10
_COLUMNS_SHOWN = 15


def draft_config(path: Path, config_folder: Path) -> str:
    """YAML for the sample table or folder at `path`, with paths relative to `config_folder`."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolving links would rename the data)
    section, remarks = discover(path)
    found = survey(SOURCES[section["source"]].model_validate(section))
    folder = path if path.is_dir() else path.parent
    lines = [
        "# Drafted from your files. Read it, then run `graphfmri check` and `graphfmri run` on it.",
        f"name: {_yaml(path.name if path.is_dir() else path.stem, config_folder)}",
        "",
        "dataset:",
        *(f"  {line}" for line in _dataset(section, remarks, found, config_folder)),
        "",
        *_parcellation(found, label_image(folder), config_folder),
        *_methods(found, _cuts_by_events(found)),
        "",
        _cross_validation(found, config_folder),
    ]
    return "\n".join(lines) + "\n"


def _dataset(section: DatasetKeys, remarks: list[str], found: Survey, folder: Path) -> list[str]:
    lines = [_comment(remark) for remark in remarks]
    lines += [f"{key}: {_yaml(value, folder)}" for key, value in section.items()]
    if found.subject is None:
        lines.append("# subject: COLUMN  # Needed: add a column that names each sample's person.")
    targets = _possible_targets(found)
    cut = _cuts_by_events(found)
    if found.kind == "series" and found.conditions:
        gaps = ", gaps: rest" if found.conditions == 1 else ""
        lines.append("# Predict the events' conditions; lag is the haemodynamic delay in seconds.")
        lines.append(f"{'' if cut else '# '}events: {{lag: 5{gaps}}}")
    if targets and not cut:
        lines.append(f"target: {_yaml(targets.pop(0), folder)}  # A guess at what to predict.")
    elif not cut:
        lines.append("# target: COLUMN  # Needed: a placeholder above, or a column of a table.")
    if targets:
        more = ", ..." if len(targets) > _COLUMNS_SHOWN else ""
        lines.append(_comment(f"Other columns: {', '.join(targets[:_COLUMNS_SHOWN])}{more}"))
    if found.kind in ("matrix", "fisher_z"):
        lines.append(f"kind: {found.kind}  # matrix, or fisher_z for z-transformed correlations.")
    if found.kind == "series":
        lines += _series_options(found, cut)
    return lines


def _cuts_by_events(found: Survey) -> bool:
    targets = _possible_targets(found)
    likely = bool(targets) and column_key(targets[0]) in _LIKELY_TARGETS
    has_events = found.kind == "series" and found.conditions > 0
    return has_events and not likely and (found.knows_tr or not targets)


def _series_options(found: Survey, cut: bool) -> list[str]:
    lines = []
    if found.regions:
        why = "A guess. Check it: it decides" if found.regions_guessed else "This settles"
        lines.append(f"regions: {found.regions}  # {why} which axis of a file is time.")
    if not found.knows_tr:
        use = "Needed for the events" if cut else "Frequency bands need it"
        lines.append(f"# tr: 2.0  # Seconds between volumes; the files do not say. {use}.")
    if found.confounds:
        lines.append("# denoise: scrubbing  # Also censor motion. The default is simple.")
    lines.append("# length: shortest  # Crop all series to one length.")
    return lines


def _possible_targets(found: Survey) -> list[str]:
    """The columns that vary, the likeliest target first."""
    ranks = {}
    for column in found.table.columns:
        key, classes = column_key(column), as_labels(found.table[column])[1]
        numeric = as_numbers(found.table[column]) is not None
        if column == found.subject or _NOT_TARGETS.fullmatch(key) or len(classes) < 2:
            continue
        if numeric or len(classes) <= max(_MAX_CLASSES, len(found.table) / 4):
            likely = _LIKELY_TARGETS.index(key) if key in _LIKELY_TARGETS else len(_LIKELY_TARGETS)
            ranks[column] = (likely, key in _LAST_RESORTS, len(classes) > _MAX_CLASSES or numeric)
    return sorted(ranks, key=ranks.__getitem__)


def _parcellation(found: Survey, own: Path | None, folder: Path) -> list[str]:
    if not found.images:
        return []
    atlas = {"atlas": own} if own else {"atlas": "basc", "resolution": 122}
    return [
        "# In MNI space: aal, basc, schaefer or harvard_oxford. Or the path of a label image.",
        f"parcellation: {_yaml(atlas, folder)}",
    ]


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


def _comment(text: str) -> str:
    return f"# {' '.join(text.split())}"


def _yaml(value: object, folder: Path) -> str:
    """A value on one line, in quotes wherever YAML might read it as something else."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_yaml(item, folder)}' for key, item in value.items())}}}"
    if isinstance(value, Path):
        value = _relative(value, folder)
    if not isinstance(value, str):
        return str(value)
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", value) and yaml.safe_load(value) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _relative(path: Path, folder: Path) -> str:
    same_drive = path.drive == folder.absolute().drive
    return (Path(os.path.relpath(path, folder)) if same_drive else path).as_posix()
