"""From one section's raw values to validated options, with errors that name the line."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from graphfmri.config.document import Document, Location
from graphfmri.data.brain.atlases import Parcellation
from graphfmri.data.sources.pooled import INHERITED, PooledSource
from graphfmri.data.sources.registry import SOURCES
from graphfmri.errors import InputError, Problems, suggest
from graphfmri.limits import MAX_VARIANTS
from graphfmri.methods.features.registry import FEATURES
from graphfmri.methods.graph.graph_methods import GRAPHS
from graphfmri.methods.models.estimator import Estimator, estimator_classes
from graphfmri.methods.models.registry import MODELS
from graphfmri.options import Options, Section
from graphfmri.validation.design.cv_methods import CROSS_VALIDATIONS

LITERAL_OPTIONS = ("covariates", "categorical", "params", "data")


@dataclass(frozen=True)
class Kind:
    """A section whose `tag` key selects its class of options."""

    tag: str
    classes: Mapping[str, type[Options]]
    expands: bool = False
    default: str | None = None
    otherwise: type[Options] | None = None


KINDS = {
    "dataset": Kind("source", SOURCES),
    "parcellation": Kind("atlas", {}, expands=True, otherwise=Parcellation),
    "graph": Kind("method", GRAPHS, expands=True, default="correlation"),
    "features": Kind("method", FEATURES, expands=True),
    "model": Kind("method", MODELS, expands=True, otherwise=Estimator),
    "cv": Kind("method", CROSS_VALIDATIONS, default="kfold"),
}


def options_class(section: str, name: Any) -> type[Options]:
    kind = KINDS[section]
    if section == "parcellation":
        return Parcellation
    if isinstance(name, str) and name in kind.classes:
        return kind.classes[name]
    known = [*kind.classes, *(estimator_classes() if kind.otherwise is Estimator else ())]
    if name in known:
        return Estimator
    if name is None:
        raise InputError(f"{section} needs a `{kind.tag}`. Choose from: {', '.join(kind.classes)}.")
    raise InputError(f"unknown {section} {kind.tag} '{name}'. {suggest(name, known)}")


def option_names(section: str) -> list[str]:
    """The options that any method of a section has."""
    return list(dict.fromkeys(name for c in all_classes(section) for name in c.model_fields))


def all_classes(section: str) -> list[type[Options]]:
    """The named methods' classes, and the one that any other name selects."""
    kind = KINDS[section]
    return [*kind.classes.values(), *filter(None, [kind.otherwise])]


def entries(section: str, raw: Any) -> list[tuple[Location, dict[str, Any]]]:
    """A name, a mapping or a list of those, as mappings with their locations."""
    kind = KINDS[section]
    listed = isinstance(raw, list) and kind.expands
    found: list[tuple[Location, dict[str, Any]]] = []
    for index, entry in enumerate(raw if listed else [raw]):
        mapping = dict(entry) if isinstance(entry, Mapping) else {kind.tag: entry}
        if mapping.get(kind.tag) is None and kind.default:
            mapping[kind.tag] = kind.default
        names = mapping.get(kind.tag)
        for name in names if kind.expands and isinstance(names, list) and names else [names]:
            found.append(((section, index) if listed else (section,), {**mapping, kind.tag: name}))
    return found


def read_section(section: str, raw: Any, document: Document) -> list[Any]:
    """The options of every variant of a section."""
    problems = Problems()
    found: list[Options] = []
    if raw == []:
        problems.add(f"{document.where((section,))}: {section} is an empty list.")
    for location, mapping in entries(section, raw):
        with problems.collect():
            for values in _expand(section, mapping, location, document, len(found)):
                found.append(_read_entry(section, values, location, document))
    problems.raise_any()
    return found


def _expand(
    section: str, mapping: dict[str, Any], location: Location, document: Document, so_far: int
) -> Iterator[dict[str, Any]]:
    choices = {
        key: value
        if isinstance(value, list) and KINDS[section].expands and key not in LITERAL_OPTIONS
        else [value]
        for key, value in mapping.items()
    }
    count = prod(map(len, choices.values()))
    if count == 0:
        raise InputError(f"{document.where(location)}: {section} has an empty list of values.")
    if so_far + count > MAX_VARIANTS:
        raise InputError(
            f"{document.where(location)}: more than {MAX_VARIANTS:,} variants. Shorten the lists."
        )
    for values in product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def _read_entry(
    section: str, values: dict[str, Any], location: Location, document: Document
) -> Options:
    tag = KINDS[section].tag
    try:
        options = options_class(section, values.get(tag))
    except InputError as error:
        raise InputError(f"{document.where((*location, tag))}: {error}") from None
    if section == "graph" and values.get("data") not in (None, "none", "training"):
        data = entries("dataset", values["data"])[0][1]
        values = {**values, "data": _read_entry("dataset", data, (*location, "data"), document)}
    if options is PooledSource and isinstance(values.get("datasets"), dict):
        values = {**values, "datasets": _members(values, (*location, "datasets"), document)}
    return validate(options, values, location, document)


def _members(values: dict[str, Any], location: Location, document: Document) -> dict[str, Options]:
    inherited = {key: values[key] for key in INHERITED if values.get(key) is not None}
    members, problems = {}, Problems()
    for name, raw in values["datasets"].items():
        with problems.collect():
            own = inherited | entries("dataset", raw)[0][1]
            members[name] = _read_entry("dataset", own, (*location, name), document)
    problems.raise_any()
    return members


def validate(
    options: type[Section], values: dict[str, Any], location: Location, document: Document
) -> Section:
    try:
        return options.model_validate(values, context={"folder": document.folder})
    except ValidationError as error:
        complaints: dict[Location, list[str]] = defaultdict(list)
        for detail in error.errors():
            path, owner = _follow(options, values, detail["loc"])
            complaints[path].append(_complaint(detail, owner))
        # Each branch of a union complains; the one that got furthest is the one that was meant.
        deepest = [
            path
            for path in complaints
            if not any(other != path and other[: len(path)] == path for other in complaints)
        ]
        raise InputError(
            *(_message((*location, *path), complaints[path], document) for path in deepest)
        ) from None


def _follow(
    options: type[BaseModel], values: Any, steps: Location
) -> tuple[Location, type[BaseModel]]:
    """The config keys among pydantic's steps, and the class that the last of them belongs to."""
    path: list[str | int] = []
    owner = inner = options
    for step in steps:
        if isinstance(step, int) or step in inner.model_fields or _holds(values, step):
            path.append(step)
            owner = inner
            values = values[step] if _holds(values, step) else None
            if field := owner.model_fields.get(str(step)):
                nested = [field.annotation, *get_args(field.annotation)]
                classes = [c for c in nested if isinstance(c, type) and issubclass(c, BaseModel)]
                inner = classes[0] if classes else owner
    return tuple(path), owner


def _holds(values: Any, step: str | int) -> bool:
    return isinstance(values, dict) and step in values


def _complaint(detail: Any, owner: type[BaseModel]) -> str:
    value = detail["input"]
    match detail["type"]:
        case "extra_forbidden" if owner is Estimator:
            return "is not a known key here. An estimator's own arguments go under `params`."
        case "extra_forbidden":
            return f"is not a known key here. {suggest(detail['loc'][-1], owner.model_fields)}"
        case "missing":
            return "is required."
        case "value_error":
            return f"is wrong: {str(detail['ctx']['error']).rstrip('.')}."
        case "model_type":
            return f"should be a mapping, not {value!r}."
    return f"{detail['msg'].removeprefix('Input ').removeprefix('List ')}, not {value!r}."


def _message(location: Location, complaints: list[str], document: Document) -> str:
    key = ".".join(step for step in location if isinstance(step, str))
    *others, last = dict.fromkeys(complaints)
    text = " or ".join([*(other.rsplit(", not ", 1)[0] for other in others), last])
    return f"{document.where(location)}: {key} {text.replace(' or should be ', ' or ')}"
