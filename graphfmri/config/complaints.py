"""Pydantic's validation errors, as messages that name a config's key and its line."""

from collections import defaultdict
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from graphfmri.config.document import Document, Location
from graphfmri.errors import suggest
from graphfmri.methods.models.estimator import Estimator


def describe_errors(
    error: ValidationError,
    options: type[BaseModel],
    values: dict[str, Any],
    location: Location,
    document: Document,
) -> list[str]:
    """Return a message for each key of `values` that `options` refused. They lie at `location`."""
    complaints: dict[Location, list[str]] = defaultdict(list)
    for detail in error.errors():
        path, owner = _config_path(options, values, detail["loc"])
        complaints[path].append(_complaint(detail, owner))
    # Each branch of a union complains; the one that got furthest is the one that was meant.
    deepest = [
        path for path in complaints if not any(_is_within(other, path) for other in complaints)
    ]
    return [_message((*location, *path), complaints[path], document) for path in deepest]


def _is_within(inner: Location, outer: Location) -> bool:
    return len(inner) > len(outer) and inner[: len(outer)] == outer


def _config_path(
    options: type[BaseModel], values: Any, error_location: Location
) -> tuple[Location, type[BaseModel]]:
    """Return the config's keys in pydantic's location, and the class that the last belongs to.

    Pydantic also lists the branch of each union, which is no key and is left out.
    """
    path: list[str | int] = []
    owner = options
    nested = options  # the class whose fields the next key may name
    for part in error_location:
        is_written = isinstance(values, dict) and part in values
        if not (isinstance(part, int) or part in nested.model_fields or is_written):
            continue
        path.append(part)
        values = values[part] if is_written else None
        owner = nested
        nested = _class_of_field(owner, str(part)) or owner
    return tuple(path), owner


def _class_of_field(options: type[BaseModel], name: str) -> type[BaseModel] | None:
    """Return the class of options that a field can hold, such as `Events` for `Events | None`."""
    field = options.model_fields.get(name)
    if field is None:
        return None
    for annotation in (field.annotation, *get_args(field.annotation)):
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return annotation
    return None


def _complaint(detail: Any, owner: type[BaseModel]) -> str:
    """Return one of pydantic's errors as the rest of a sentence that begins with the key."""
    value = detail["input"]
    match detail["type"]:
        case "extra_forbidden" if owner is Estimator:
            return "is not a known key here. An estimator's own arguments go under `params`."
        case "extra_forbidden":
            return f"is not a known key here. {suggest(detail['loc'][-1], owner.model_fields)}"
        case "missing":
            return "is required."
        case "value_error":
            reason = str(detail["ctx"]["error"]).rstrip(". ")
            return f"is wrong: {reason}" if reason.endswith("?") else f"is wrong: {reason}."
        case "model_type":
            return f"should be a mapping, not {value!r}."
    # The others read like "Input should be a valid integer".
    requirement = detail["msg"].removeprefix("Input ").removeprefix("List ")
    return f"{requirement}, not {value!r}."


def _message(location: Location, complaints: list[str], document: Document) -> str:
    """Return one sentence for all complaints about a key.

    "should be a number, not 'x'." and "should be a mapping, not 'x'." become "should be a number or
    a mapping, not 'x'."
    """
    key = ".".join(part for part in location if isinstance(part, str))
    *others, last = dict.fromkeys(complaints)
    requirements = [other.rsplit(", not ", maxsplit=1)[0] for other in others]
    text = " or ".join([*requirements, last]).replace(" or should be ", " or ")
    return f"{document.where(location)}: {key} {text}"
