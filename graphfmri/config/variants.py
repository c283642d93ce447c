"""One analysis for each combination of the stages' options, and its name.

An *axis* is a key in which the variants differ. A variant is named after its values on those, with
its features and its model always included: `subband=2,direct,svm`.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from graphfmri.config.sections import SECTIONS
from graphfmri.data.brain.parcellation import Atlas, Parcellation
from graphfmri.data.sources.dataset import Dataset
from graphfmri.methods.features.feature_method import FeatureMethod
from graphfmri.methods.graph.graph_methods import GraphMethod
from graphfmri.methods.models.model import Model
from graphfmri.validation.design.cv_methods import CrossValidation

STAGES = ("dataset", "parcellation", "graph", "features", "model")
"""The sections in which variants may differ freely."""
TRAINING_SIZE_KEY = "cv.training_subjects"
"""The one key of `cv` that can be an axis."""


@dataclass(frozen=True)
class Variant:
    """One combination of a config's options."""

    dataset: Dataset
    parcellation: Parcellation | None
    graph: GraphMethod | None
    """None if its features use no graph."""
    features: FeatureMethod
    model: Model
    cv: CrossValidation
    name: str = ""
    axes: dict[str, str] = field(default_factory=dict)
    """Its value, as text, on each axis that varies; empty where that option is absent or unset."""

    def value(self, key: str) -> Any:
        """Return the option that a key such as `graph.knn` names, or None if it has none.

        A section alone, such as `model`, gives the name of its method, or the parts of a `join`.
        """
        if key == "parcellation" and self.parcellation and self.parcellation.join:
            return self.parcellation.join
        section, *path = key.split(".")
        value = getattr(self, section)
        for name in path or [SECTIONS[section].tag]:
            value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
        return value

    def identity_in(self, sections: Sequence[str]) -> str:
        """Return a text that is equal for variants whose options are equal in these sections."""
        return identity(*(getattr(self, section) for section in sections))

    @property
    def axes_in_use(self) -> dict[str, str]:
        """`axes` without the options that are unset, or off by default and off here."""
        off_by_default = {
            f"{stage}.{name}" for stage in STAGES for name in _off_by_default(getattr(self, stage))
        }
        return {
            key: text
            for key, text in self.axes.items()
            if text and not (text == "false" and key in off_by_default)
        }

    def name_without(self, keys: tuple[str, ...]) -> str:
        """Return its name, less the axes that begin with any of these `keys`."""
        axes = {key: text for key, text in self.axes.items() if not key.startswith(keys)}
        return _name(replace(self, axes=axes))

    def matches(self, pattern: dict[str, Any]) -> bool:
        """Return whether it has every value of a pattern, as `exclude` and `baseline` give them.

        An SVM with a C of 1 matches `{model: [ridge, svm]}`, `{model.C: 1}` and `{model: {C: 1}}`.
        It does not match `{model: svm, model.C: 10}`.
        """
        return all(self._has_value(key, wanted) for key, wanted in pattern.items())

    def _has_value(self, key: str, wanted: Any) -> bool:
        if isinstance(wanted, dict) and key in STAGES:
            return self.matches({f"{key}.{name}": value for name, value in wanted.items()})
        # A list is first tried as one value, such as `covariates`, and then as alternatives.
        if as_text(self.value(key)) == as_text(wanted):
            return True
        return isinstance(wanted, list) and any(self._has_value(key, item) for item in wanted)


def _off_by_default(options: BaseModel | None) -> list[str]:
    """Return the names of the options whose default is `false`."""
    if options is None:
        return []
    return [name for name, option in type(options).model_fields.items() if option.default is False]


def as_text(value: Any) -> str:
    """Return an option's value as it is shown in names and tables.

    `[age, sex]` is `age+sex`, `{tune: [1, 10]}` is `tune:1+10`, and a path is its file's name.
    """
    if isinstance(value, Atlas):
        return value.title
    if isinstance(value, BaseModel):
        source = {"source": value.source} if isinstance(value, Dataset) else {}
        value = source | value.model_dump(exclude_defaults=True)
    if isinstance(value, dict):
        return " ".join(f"{key}:{as_text(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list | tuple):
        return "+".join(map(as_text, value)) or "none"
    if isinstance(value, Path):
        return value.name
    if isinstance(value, float):
        return f"{value:.12g}"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)


def identity(*options: BaseModel | None) -> str:
    """Return a text that is equal for equal options."""
    dumps = [None if item is None else item.model_dump(mode="json") for item in options]
    return json.dumps(dumps, sort_keys=True)


def combine(sections: dict[str, list[Any]]) -> list[Variant]:
    """Return every combination of the sections' options, as yet unnamed.

    Each loses the options that it does not use, and those that are then equal become one. So two
    graphs with `features: [direct, regions]` give three variants, since `regions` uses no graph.
    """
    (cv,) = sections["cv"]
    by_identity = {}
    for dataset, parcellation, graph, features, model, sized_cv in product(
        *(sections[stage] for stage in STAGES), cv.by_size()
    ):
        variant = Variant(
            dataset=dataset,
            parcellation=parcellation,
            graph=_graph_as_used(graph, features),
            features=features,
            model=model,
            cv=sized_cv,
        )
        by_identity[variant.identity_in((*STAGES, "cv"))] = variant
    return list(by_identity.values())


def _graph_as_used(graph: GraphMethod | None, features: FeatureMethod) -> GraphMethod | None:
    """Return the graph with defaults in place of the options that these features ignore."""
    if graph is None or features.graph_use == "none":
        return None
    unused = []
    if features.n_subbands and features.graph_use == "own":  # they choose their bands themselves
        unused.append("subband")
    if not features.n_subbands and graph.subband is None:  # no series is split into bands
        unused += ["wavelet", "boundary"]
    defaults = {name: GraphMethod.model_fields[name].default for name in unused}
    return graph.model_copy(update=defaults)


def with_names(variants: list[Variant], dataset_axes: Iterable[str]) -> list[Variant]:
    """Return the variants with their `axes` and `name`. `dataset_axes` are the swept keys there."""
    axes = [key for key in dataset_axes if _differ(variant.value(key) for variant in variants)]
    for stage in STAGES:
        if stage != "dataset":
            axes += _varying_keys(variants, stage)
    if any(variant.value(TRAINING_SIZE_KEY) for variant in variants):
        axes.append(TRAINING_SIZE_KEY)
    texts = {key: _axis_texts([variant.value(key) for variant in variants]) for key in axes}
    named = []
    for index, variant in enumerate(variants):
        with_axes = replace(variant, axes={key: texts[key][index] for key in axes})
        named.append(replace(with_axes, name=_name(with_axes)))
    return named


def _axis_texts(values: list[Any]) -> list[str]:
    """Return a text for each variant's value on one axis, which is empty where that is unset.

    Different values that read alike are numbered: `a/sc.npy` is `sc.npy`, and `b/sc.npy` is then
    `sc.npy#2`.
    """
    values_by_text: dict[str, list[Any]] = defaultdict(list)
    texts = []
    for value in values:
        text = "" if value in (None, [], {}) else as_text(value)
        if value not in values_by_text[text]:
            values_by_text[text].append(value)
        number = values_by_text[text].index(value) + 1
        texts.append(f"{text}#{number}" if text and number > 1 else text)
    return texts


def _varying_keys(variants: list[Variant], section: str) -> list[str]:
    """Return the keys of a section that are axes, such as `model` and `model.C`.

    An option is compared only among the methods that have it with the same default. Two methods
    that are each left at a default of their own make no axis of it. Nor do two atlases that each
    have their own `names`.
    """
    tag = SECTIONS[section].tag
    values_by_option = defaultdict(list)
    for variant in variants:
        options = getattr(variant, section)
        if options is None:
            continue
        for name, value in options:
            default = type(options).model_fields[name].get_default(call_default_factory=True)
            # Each method has its own name as the default of the tag, which is always compared.
            compared_within = "" if name == tag else repr(default)
            if isinstance(options, Parcellation) and name == "names":
                compared_within = repr(options.atlas)
            values_by_option[name, compared_within].append(value)
    varying = [name for (name, _), values in values_by_option.items() if _differ(values)]
    keys = [section if name in (tag, "join") else f"{section}.{name}" for name in varying]
    return list(dict.fromkeys(keys))


def _differ(values: Iterable[Any]) -> bool:
    first, *others = values
    return any(value != first for value in others)


def _name(variant: Variant) -> str:
    """Return the name that follows from a variant's `axes`: each method, and then its options."""
    axes = variant.axes_in_use
    parts = []
    for section in (*STAGES, "cv"):
        if section in axes:
            parts.append(axes[section])
        elif section in ("features", "model"):
            parts.append(as_text(variant.value(section)))
        for key, text in axes.items():
            if key.startswith(f"{section}."):
                parts.append(f"{key.split('.')[-1]}={text}")
    return ",".join(parts)
