"""The JSON Schema and the reference page, both generated from the option classes."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from graphfmri.config.option_texts import option_texts, schema_with_texts
from graphfmri.config.sections import LITERAL_OPTIONS, SECTIONS, all_classes
from graphfmri.config.settings import ExplainOptions, Settings, TableLayout
from graphfmri.data.brain.parcellation import NAMED_ATLASES, Parcellation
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
"""For each section, the class with the options that all its methods share."""
_INTRODUCTION = """\
# Config reference

Generated from the schema by `make reference`. [Configs](configs.md) explains lists, paths and
overrides.
"""
_TABLE_HEADER = "| Key | Values | Default | Meaning |\n|---|---|---|---|\n"
_TYPE_NAMES = {"null": "", "string": "text", "object": "mapping", "boolean": "`true`, `false`"}
"""The page's words for JSON's types. `number` and `integer` keep their own."""

Schema = dict[str, Any]


def json_schema() -> str:
    """Return the JSON Schema of a config, with which editors complete and check one.

    Pydantic describes validated options. This adds the short forms that a file may use: a method's
    name alone, and lists that make variants.
    """
    schema = schema_with_texts(Settings)
    definitions = schema.setdefault("$defs", {})
    for section, rules in SECTIONS.items():
        _define_section(section, definitions)
        entry = {"$ref": f"#/$defs/{section}"}
        schema["properties"][section] = _or_list(entry) if rules.expands else entry
    _allow_nested_datasets(definitions)
    table_options = definitions["TableLayout"]["properties"]
    table_options["metrics"] = _or_list(table_options["metrics"]["items"])
    schema |= {"title": "graphfmri config", "required": ["dataset", "features", "model"]}
    return json.dumps(schema, separators=(",", ":")) + "\n"


def _define_section(section: str, definitions: Schema) -> None:
    """Add to `definitions` one entry of a section: a name, or the mapping of any method."""
    rules = SECTIONS[section]
    forms: list[Schema] = [{"enum": list(rules.classes or NAMED_ATLASES)}]
    if rules.fallback:  # the name of a scikit-learn class, or an atlas's file
        forms.append({"type": "string"})
    for options in all_classes(section):
        form = schema_with_texts(options)
        definitions |= form.pop("$defs", {})
        if rules.expands:
            _allow_lists(form, methods=list(rules.classes))
        forms.append(form)
    definitions[section] = {"anyOf": forms}


def _allow_lists(form: Schema, methods: list[str]) -> None:
    """Let each option of one method's schema be a list of its values too."""
    for name, option in form["properties"].items():
        if name in LITERAL_OPTIONS:
            continue
        # Editors show these only if they stand outside the alternatives.
        annotations = {key: option.pop(key) for key in ("description", "default") if key in option}
        if "const" in option:  # the method's name, or a list of methods that includes this one
            listed = {"type": "array", "contains": option, "items": {"enum": methods}}
            form["properties"][name] = annotations | {"anyOf": [option, listed]}
        else:
            form["properties"][name] = annotations | _or_list(option)


def _allow_nested_datasets(definitions: Schema) -> None:
    """Let `graph.data` and the members of a pool take any form that `dataset` does."""
    any_dataset = {"$ref": "#/$defs/dataset"}
    _, *graph_forms = definitions["graph"]["anyOf"]  # the first form is a name alone
    for form in graph_forms:
        form["properties"]["data"]["anyOf"] = [any_dataset, {"enum": ["training", None]}]
    _, *dataset_forms = definitions["dataset"]["anyOf"]
    for form in dataset_forms:
        if "datasets" in form["properties"]:
            form["properties"]["datasets"]["additionalProperties"] = any_dataset


def _or_list(schema: Schema) -> Schema:
    """Return the schema of one such value, or of a list of them."""
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


def reference_page() -> str:
    """Return the text of `docs/reference.md`."""
    parts = [_INTRODUCTION, "## Top level\n", _table(Settings)]
    for section in SECTIONS:
        parts += _section_parts(section)
    parts += ["## table\n", _table(TableLayout), "## explain\n", _table(ExplainOptions)]
    return "\n".join(part for part in parts if part)


def _section_parts(section: str) -> list[str]:
    """Return a section's headings, paragraphs and tables: what its methods share, and then each."""
    base = _BASES[section]
    parts = [f"## {section}\n"]
    if section != "features":  # whose base class has no text for users
        parts.append(_summary(base))
    parts.append(_table(base))
    for name, options in SECTIONS[section].classes.items():
        parts += [f"### `{section}: {name}`\n", _summary(options), _table(options, base)]
    if section == "model":
        parts += ["### A scikit-learn class\n", _summary(Estimator), _table(Estimator, base)]
    if section == "dataset":
        parts += ["### `dataset.events`\n", _summary(Events), _table(Events)]
        parts += ["### `dataset.denoise`\n", _summary(Denoise), _table(Denoise)]
    return parts


def _summary(options: type[BaseModel]) -> str:
    """Return the class's docstring as a paragraph on one line."""
    return " ".join(str(options.__doc__).split()) + "\n"


def _table(options: type[BaseModel], base: type[BaseModel] | None = None) -> str:
    """Return a table of the options that have a docstring, less those that `base` describes alike.

    With no such option it is an empty text.
    """
    schemas = options.model_json_schema()["properties"]
    texts = option_texts(options)
    inherited = option_texts(base) if base else {}
    rows = []
    for name, field in options.model_fields.items():
        if name not in texts or texts[name] == inherited.get(name):
            continue
        values = _describe_values(schemas[name])
        meaning = " ".join(texts[name].split())
        rows.append(f"| `{name}` | {values} | {_describe_default(field)} | {meaning} |\n")
    return _TABLE_HEADER + "".join(rows) if rows else ""


def _describe_default(field: FieldInfo) -> str:
    """Return an option's default as a config would spell it; empty if it is required or unset."""
    default = field.get_default(call_default_factory=True)
    if isinstance(default, BaseModel):
        default = default.model_dump(exclude_defaults=True)
    if field.is_required() or default in (None, [], {}):
        return ""
    as_yaml = json.dumps(default).replace('"', "")
    return f"`{as_yaml}`"


def _describe_values(schema: Schema) -> str:
    """Return what an option's schema allows, such as `number` or `list of text`."""
    if "anyOf" in schema:
        alternatives = dict.fromkeys(_describe_values(form) for form in schema["anyOf"])
        return ", ".join(text for text in alternatives if text)
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if "$ref" in schema or "oneOf" in schema:
        return "`{tune: [..]}`" if "Tune" in schema.get("$ref", "") else "mapping"
    if schema.get("type") == "array":
        return f"list of {_describe_values(schema['items'])}"
    if schema.get("format") == "path":
        return "path"
    json_type = str(schema.get("type", "text or a list"))
    return _TYPE_NAMES.get(json_type, json_type)
