"""One analysis for each combination of the stages' options."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from graphfmri.config.sections import KINDS
from graphfmri.data.brain.atlases import Parcellation
from graphfmri.data.sources.dataset import Dataset
from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.methods.graph.graph_methods import GraphMethod
from graphfmri.methods.models.model import Model
from graphfmri.validation.design.cv_methods import CrossValidation

STAGES = ("dataset", "parcellation", "graph", "features", "model")
SIZE = "cv.training_subjects"
"""The one key of `cv` that can be an axis."""


@dataclass(frozen=True)
class Variant:
    dataset: Dataset
    parcellation: Parcellation | None
    graph: GraphMethod | None
    features: FeatureMethod
    model: Model
    cv: CrossValidation
    name: str = ""
    axes: dict[str, str] = field(default_factory=dict)
    """Its value, as text, on each axis that varies; empty where that option is absent or unset."""

    def value(self, key: str) -> Any:
        """The option that a key such as `model` or `graph.knn` names; None if it has none."""
        section, *path = key.split(".")
        value = getattr(self, section)
        for step in path or [KINDS[section].tag]:
            value = value.get(step) if isinstance(value, dict) else getattr(value, step, None)
        return value

    @property
    def telling_axes(self) -> dict[str, str]:
        """`axes` without the options that are unset, or off by default and off here."""
        off = {
            f"{stage}.{name}" for stage in STAGES for name in _off_by_default(getattr(self, stage))
        }
        return {
            k: text for k, text in self.axes.items() if text and not (text == "false" and k in off)
        }

    def name_without(self, keys: tuple[str, ...]) -> str:
        """Its name, less the axes that begin so."""
        axes = {key: text for key, text in self.axes.items() if not key.startswith(keys)}
        return _name(replace(self, axes=axes))

    def matches(self, pattern: dict[str, Any]) -> bool:
        return all(self._has(key, wanted) for key, wanted in pattern.items())

    def _has(self, key: str, wanted: Any) -> bool:
        if isinstance(wanted, dict) and key in STAGES:
            return self.matches({f"{key}.{name}": value for name, value in wanted.items()})
        if as_text(self.value(key)) == as_text(wanted):
            return True
        return isinstance(wanted, list) and any(self._has(key, item) for item in wanted)


def _off_by_default(options: BaseModel | None) -> list[str]:
    fields = type(options).model_fields if options else {}
    return [name for name, option in fields.items() if option.default is False]


def as_text(value: Any) -> str:
    """An option's value as it is shown in names and tables."""
    if isinstance(value, BaseModel):
        tags = {"source": value.source} if isinstance(value, Dataset) else {}
        value = {**tags, **value.model_dump(exclude_defaults=True)}
    if isinstance(value, dict):
        return " ".join(f"{key}:{as_text(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list | tuple):
        return "+".join(map(as_text, value)) or "none"
    if isinstance(value, Path):
        return value.name
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def combine(stages: dict[str, list[Any]]) -> list[Variant]:
    """Every combination, without the options that it does not use, and each only once."""
    found = {}
    for options in product(*(stages[name] for name in STAGES), stages["cv"][0].by_size()):
        variant = _without_unused(Variant(*options))
        found[identity(*(getattr(variant, name) for name in STAGES), variant.cv)] = variant
    return list(found.values())


def identity(*options: BaseModel | None) -> str:
    """Text that is equal for equal options."""
    return json.dumps([item and item.model_dump(mode="json") for item in options], sort_keys=True)


def _without_unused(variant: Variant) -> Variant:
    graph, features = variant.graph, variant.features
    if graph is None or features.graph_use == "none":
        return replace(variant, graph=None)
    unused = ["subband"] if features.subbands and features.graph_use == "own" else []
    if not features.subbands and graph.subband is None:
        unused += ["wavelet", "boundary"]
    defaults = {name: GraphMethod.model_fields[name].default for name in unused}
    return replace(variant, graph=graph.model_copy(update=defaults))


def with_names(variants: list[Variant], dataset_axes: Iterable[str]) -> list[Variant]:
    """The variants with their axes, and with names such as `subband=2,direct,svm`."""
    axes = [key for key in dataset_axes if _differ(variant.value(key) for variant in variants)]
    for section in STAGES[1:]:
        axes += _varying_keys(variants, section)
    axes += [SIZE] if any(variant.value(SIZE) for variant in variants) else []
    texts = {key: _axis_texts([variant.value(key) for variant in variants]) for key in axes}
    placed = [replace(v, axes={key: texts[key][i] for key in axes}) for i, v in enumerate(variants)]
    return [replace(variant, name=_name(variant)) for variant in placed]


def _axis_texts(values: list[Any]) -> list[str]:
    """Different values that read alike, such as files of one name in two folders, are numbered."""
    alike: dict[str, list[Any]] = defaultdict(list)
    texts = []
    for value in values:
        text = "" if value in (None, [], {}) else as_text(value)
        if value not in alike[text]:
            alike[text].append(value)
        number = alike[text].index(value) + 1
        texts.append(f"{text}#{number}" if text and number > 1 else text)
    return texts


def _varying_keys(variants: list[Variant], section: str) -> list[str]:
    tag = KINDS[section].tag
    used = [options for variant in variants if (options := getattr(variant, section))]
    values = defaultdict(list)
    for options in used:
        for name, value in options:
            # An option that several methods share, but with other defaults, is not an axis.
            default = type(options).model_fields[name].get_default(call_default_factory=True)
            values[name, repr(default) if name != tag else ""].append(value)
    varying = dict.fromkeys(name for (name, _), found in values.items() if _differ(found))
    return [section if name == tag else f"{section}.{name}" for name in varying]


def _differ(values: Iterable[Any]) -> bool:
    first, *others = values
    return any(value != first for value in others)


def _name(variant: Variant) -> str:
    parts, axes = [], variant.telling_axes
    for section in (*STAGES, "cv"):
        if section in axes or section in ("features", "model"):
            parts.append(axes.get(section) or as_text(variant.value(section)))
        for key, text in axes.items():
            if key.startswith(f"{section}."):
                parts.append(f"{key.split('.')[-1]}={text}")
    return ",".join(parts)
