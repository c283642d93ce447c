"""The JSON Schema and the reference page, both generated from the option classes."""

import json
from typing import Any

from pydantic import BaseModel

from graphfmri.config.sections import KINDS, LITERAL_OPTIONS, all_classes
from graphfmri.config.settings import ExplainOptions, Settings, TableLayout
from graphfmri.data.brain.atlases import NAMED_ATLASES, Parcellation
from graphfmri.data.sources.dataset import Dataset, Denoise, Events
from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.methods.graph.graph_methods import GraphMethod
from graphfmri.methods.models.estimator import Estimator
from graphfmri.methods.models.model import Model
from graphfmri.validation.design.cv_methods import CrossValidation

_BASES: dict[str, type[BaseModel]] = {
    "dataset": Dataset,
    "parcellation": Parcellation,
    "graph": GraphMethod,
    "features": FeatureMethod,
    "model": Model,
    "cv": CrossValidation,
}
_INTRODUCTION = """\
# Config reference

Generated from the schema by `make reference`. [Configs](configs.md) explains lists, paths and
overrides.
"""


def json_schema() -> str:
    schema = Settings.model_json_schema()
    definitions = schema.setdefault("$defs", {})
    for section, kind in KINDS.items():
        forms: list[Any] = []
        for options in all_classes(section):
            own = options.model_json_schema()
            definitions |= own.pop("$defs", {})
            forms.append(_with_lists(own, list(kind.classes)) if kind.expands else own)
        names: list[Any] = [{"enum": list(kind.classes or NAMED_ATLASES)}]
        names += [{"type": "string"}] if section in ("model", "parcellation") else []
        definitions[section] = {"anyOf": [*names, *forms]}
        entry = {"$ref": f"#/$defs/{section}"}
        schema["properties"][section] = _or_list(entry) if kind.expands else entry
    for form in definitions["graph"]["anyOf"][1:]:
        data = form["properties"]["data"]
        data["anyOf"] = [{"$ref": "#/$defs/dataset"}, {"enum": ["training", None]}]
    for form in definitions["dataset"]["anyOf"][1:]:
        if members := form["properties"].get("datasets"):
            members["additionalProperties"] = {"$ref": "#/$defs/dataset"}
    schema["$defs"]["TableLayout"]["properties"]["metrics"] = _or_list(
        schema["$defs"]["TableLayout"]["properties"]["metrics"]["items"]
    )
    schema |= {"title": "graphfmri config", "required": ["dataset", "features", "model"]}
    return json.dumps(schema, separators=(",", ":")) + "\n"


def _or_list(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


def _with_lists(schema: dict[str, Any], methods: list[str]) -> dict[str, Any]:
    for name, option in schema["properties"].items():
        if name not in LITERAL_OPTIONS:
            about = {key: option.pop(key) for key in ("description", "default") if key in option}
            schema["properties"][name] = {**about, **_or_list(option)}
            if "const" in option:  # a list of methods that includes this one
                listed = {"type": "array", "contains": option, "items": {"enum": methods}}
                schema["properties"][name]["anyOf"][1] = listed
    return schema


def reference_page() -> str:
    parts = [_INTRODUCTION, "## Top level\n", _table(Settings)]
    for section, kind in KINDS.items():
        base = _BASES[section]
        parts += [f"## {section}\n", _summary(base) if section != "features" else "", _table(base)]
        named: dict[str, type[BaseModel]] = {**kind.classes}
        named |= {"A scikit-learn class": Estimator} if section == "model" else {}
        for name, options in named.items():
            title = name if " " in name else f"`{section}: {name}`"
            parts += [f"### {title}\n", _summary(options), _table(options, base)]
        if section == "dataset":
            for name, options in (("events", Events), ("denoise", Denoise)):
                parts += [f"### `dataset.{name}`\n", _summary(options), _table(options)]
    parts += ["## table\n", _table(TableLayout), "## explain\n", _table(ExplainOptions)]
    return "\n".join(filter(None, parts))


def _summary(options: type[BaseModel]) -> str:
    return " ".join(str(options.__doc__).split()) + "\n"


def _table(options: type[BaseModel], inherited: type[BaseModel] | None = None) -> str:
    schema, rows = options.model_json_schema()["properties"], []
    for name, field in options.model_fields.items():
        above = inherited.model_fields.get(name) if inherited else None
        if field.description is None or (above and above.description == field.description):
            continue
        default = field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            default = default.model_dump(exclude_defaults=True)
        unset = field.is_required() or default in (None, [], {})
        shown = "" if unset else "`" + json.dumps(default).replace('"', "") + "`"
        description = " ".join(field.description.split())
        rows.append(f"| `{name}` | {_values(schema[name])} | {shown} | {description} |\n")
    return (
        "| Key | Values | Default | Meaning |\n|---|---|---|---|\n" + "".join(rows) if rows else ""
    )


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", ".join(dict.fromkeys(filter(None, map(_values, schema["anyOf"]))))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if "$ref" in schema or "oneOf" in schema:
        return "`{tune: [..]}`" if "Tune" in schema.get("$ref", "") else "mapping"
    if schema.get("type") == "array":
        return f"list of {_values(schema['items'])}"
    kinds = {"null": "", "string": "text", "object": "mapping", "boolean": "`true`, `false`"}
    kind = str(schema.get("type", "text or a list"))
    return "path" if schema.get("format") == "path" else kinds.get(kind, kind)
