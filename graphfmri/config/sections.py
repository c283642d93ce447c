"""From one section's raw values to validated options, with errors that name the line.

A section holds *entries*, each of which names a method and gives its options. Lists multiply them:
`model: [ridge, {method: svm, C: [1, 10]}]` has two entries, which expand to three sets of options.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from pydantic import ValidationError

from graphfmri.config.complaints import describe_errors
from graphfmri.config.document import Document, Location
from graphfmri.data.brain.parcellation import Parcellation
from graphfmri.data.sources.pooled import INHERITED, PooledSource
from graphfmri.data.sources.registry import SOURCES
from graphfmri.errors import InputError, Problems, suggest
from graphfmri.limits import MAX_VARIANTS
from graphfmri.methods.features.registry import FEATURES
from graphfmri.methods.graph.graph_methods import GRAPHS
from graphfmri.methods.models.estimator import Estimator
from graphfmri.methods.models.registry import MODELS
from graphfmri.methods.models.scikit_learn_classes import ESTIMATORS
from graphfmri.options import Options, Section
from graphfmri.validation.design.cv_methods import CROSS_VALIDATIONS

LITERAL_OPTIONS = ("covariates", "categorical", "params", "data", "join", "measures")
"""The options in which a list is one value, and makes no variants."""


@dataclass(frozen=True)
class SectionRules:
    """How one section of a config is read."""

    tag: str
    """The key that names the method, and so selects the class of options."""
    classes: Mapping[str, type[Options]]
    """By the method's name."""
    expands: bool = False
    """Whether a list, of entries or of an option's values, makes variants."""
    default: str | None = None
    """The method of an entry that names none."""
    fallback: type[Options] | None = None
    """The class for names that are not among the `classes`."""


SECTIONS = {
    "dataset": SectionRules("source", SOURCES),
    "parcellation": SectionRules("atlas", {}, expands=True, fallback=Parcellation),
    "graph": SectionRules("method", GRAPHS, expands=True, default="correlation"),
    "features": SectionRules("method", FEATURES, expands=True),
    "model": SectionRules("method", MODELS, expands=True, fallback=Estimator),
    "cv": SectionRules("method", CROSS_VALIDATIONS, default="kfold"),
}
"""Every section of a config, in the pipeline's order."""


def options_class(section: str, name: Any) -> type[Options]:
    """Return the class of options of a section's method. An unknown `name` is refused."""
    rules = SECTIONS[section]
    if section == "parcellation":  # any name may be that of an atlas's file
        return Parcellation
    if isinstance(name, str) and name in rules.classes:
        return rules.classes[name]
    estimators = list(ESTIMATORS) if rules.fallback is Estimator else []
    if name in estimators:
        return Estimator
    if name is None:
        raise InputError(
            f"{section} needs a `{rules.tag}`. Choose from: {', '.join(rules.classes)}."
        )
    hint = suggest(name, [*rules.classes, *estimators])
    raise InputError(f"unknown {section} {rules.tag} '{name}'. {hint}")


def has_option(section: str, entry: dict[str, Any], option: str) -> bool:
    """Return whether the entry's method has such an option, be it set or not."""
    try:
        return option in options_class(section, entry.get(SECTIONS[section].tag)).model_fields
    except InputError:  # an unknown method is reported by validation
        return False


def is_known_option(section: str, option: str, document: Document) -> bool:
    """Return whether any method of a section has the option.

    The document's own methods are asked first, so that the others seldom have to be imported.
    """
    located = entries(section, document.values.get(section))
    is_in_use = any(has_option(section, entry, option) for _, entry in located)
    return is_in_use or option in option_names(section)


def option_names(section: str) -> list[str]:
    """Return the options that any method of a section has. This imports all its methods."""
    names = [name for options in all_classes(section) for name in options.model_fields]
    return list(dict.fromkeys(names))


def all_classes(section: str) -> list[type[Options]]:
    """Return the named methods' classes, and the one that any other name selects."""
    rules = SECTIONS[section]
    classes = list(rules.classes.values())
    if rules.fallback:
        classes.append(rules.fallback)
    return classes


def entries(section: str, raw: Any) -> list[tuple[Location, dict[str, Any]]]:
    """Return a section's entries with their locations, each as a mapping that names one method.

    `raw` is a name, a mapping, or a list of those. `ridge` becomes `{method: ridge}`, and
    `{method: [ridge, svm]}` becomes two entries at one location. Nothing is validated yet.
    """
    rules = SECTIONS[section]
    written: list[tuple[Location, Any]] = [((section,), raw)]
    if rules.expands and isinstance(raw, list):
        written = [((section, index), entry) for index, entry in enumerate(raw)]
    located = []
    for location, entry in written:
        mapping = dict(entry) if isinstance(entry, Mapping) else {rules.tag: entry}
        method = mapping.get(rules.tag)
        if method is None:
            method = rules.default
        names_several = rules.expands and isinstance(method, list) and len(method) > 0
        names: Any = method if names_several else [method]
        located += [(location, {**mapping, rules.tag: name}) for name in names]
    return located


def read_section(section: str, raw: Any, document: Document) -> list[Any]:
    """Return the validated options of every variant of a section, or report all its problems."""
    problems = Problems()
    validated: list[Options] = []
    if raw == []:
        problems.add(f"{document.where((section,))}: {section} is an empty list.")
    for location, entry in entries(section, raw):
        with problems.collect():
            for values in _expand(section, entry, location, document, n_earlier=len(validated)):
                validated.append(_read_entry(section, values, location, document))
    problems.raise_any()
    return validated


def _expand(
    section: str, entry: dict[str, Any], location: Location, document: Document, n_earlier: int
) -> Iterator[dict[str, Any]]:
    """Yield an entry once for each combination of its listed values.

    The section's earlier entries gave `n_earlier` combinations, which count towards the limit.
    """
    choices = {}
    for key, value in entry.items():
        is_axis = (
            isinstance(value, list) and SECTIONS[section].expands and key not in LITERAL_OPTIONS
        )
        choices[key] = value if is_axis else [value]
    count = prod(map(len, choices.values()))
    if count == 0:
        raise InputError(f"{document.where(location)}: {section} has an empty list of values.")
    require_few_variants(n_earlier + count, origin=document.where(location))
    for values in product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def require_few_variants(count: int, origin: str) -> None:
    """Refuse more variants than the limit, with a message that begins with `origin`."""
    if count > MAX_VARIANTS:
        raise InputError(f"{origin}: more than {MAX_VARIANTS:,} variants. Shorten the lists.")


def _read_entry(
    section: str, values: dict[str, Any], location: Location, document: Document
) -> Options:
    """Return the validated options of one expanded entry, and of any datasets within it."""
    tag = SECTIONS[section].tag
    try:
        options = options_class(section, values.get(tag))
    except InputError as error:
        raise InputError(f"{document.where((*location, tag))}: {error}") from None
    if section == "graph" and values.get("data") not in (None, "none", "training"):
        values = {**values, "data": _read_dataset(values["data"], (*location, "data"), document)}
    if options is PooledSource and isinstance(values.get("datasets"), dict):
        values = {**values, "datasets": _read_members(values, (*location, "datasets"), document)}
    return validate(options, values, location, document)


def _read_dataset(
    raw: Any, location: Location, document: Document, inherited: dict[str, Any] | None = None
) -> Options:
    """Return a dataset that lies within another entry. Its own options beat `inherited` ones."""
    _, entry = entries("dataset", raw)[0]
    return _read_entry("dataset", (inherited or {}) | entry, location, document)


def _read_members(
    pool: dict[str, Any], location: Location, document: Document
) -> dict[str, Options]:
    """Return, by name, the validated datasets of a pool."""
    inherited = {key: pool[key] for key in INHERITED if pool.get(key) is not None}
    members = {}
    problems = Problems()
    for name, raw in pool["datasets"].items():
        with problems.collect():
            members[name] = _read_dataset(raw, (*location, name), document, inherited)
    problems.raise_any()
    return members


def validate(
    options: type[Section], values: dict[str, Any], location: Location, document: Document
) -> Section:
    """Return `values` as validated `options`, with paths that start from the document's folder."""
    try:
        return options.model_validate(values, context={"folder": document.folder})
    except ValidationError as error:
        raise InputError(*describe_errors(error, options, values, location, document)) from None
