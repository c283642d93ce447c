"""From a file or a mapping to a validated `Config`."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from graphfmri.config import overrides
from graphfmri.config.document import Document, as_plain, read_document
from graphfmri.config.sections import SECTIONS, read_section, require_few_variants, validate
from graphfmri.config.settings import Settings
from graphfmri.config.shown_names import variants_shown_as
from graphfmri.config.variant_checks import baseline_variant, check_variant_keys, runnable_variants
from graphfmri.config.variants import STAGES, TRAINING_SIZE_KEY, Variant, combine, with_names
from graphfmri.data.sources.dataset import Dataset
from graphfmri.errors import InputError, Problems, suggest
from graphfmri.numerics.graphs.kernels import FEWEST_FILTERS
from graphfmri.validation.design.cv_methods import CrossValidation

SWEPT_WAVELETS = ["haar", "db2", "sym4", "sym8", "coif2"]
"""What `sweep` tries on a config with subbands, unless it is given an axis."""
_MOST_VARIANTS_LISTED = 40
_MOST_MERGED = 20
"""Combinations that differ only in an unused stage merge into one variant. So there may be this
many times more of them than the limit on variants, before they are refused without being built."""

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]
"""The path of a YAML file, or its values."""
Sections = dict[str, list[Any]]
"""For each section, the validated options of each of its variants."""


@dataclass(frozen=True)
class Config:
    """A valid config, expanded into its variants. None of its data have been read."""

    settings: Settings
    cv: CrossValidation
    """As written. Each variant's own has a single size of a learning curve."""
    variants: list[Variant]
    all_variants: list[Variant]
    """The same, but it keeps the others when a single variant is picked."""
    baseline: Variant | None
    """The baseline variant, which the others are compared with."""
    resolved: dict[str, Any]
    """Plain values with every default and absolute paths, which load to the same config."""
    document: Document
    is_whole: bool = True
    """False once a single variant has been picked."""

    @property
    def axes(self) -> list[str]:
        """The keys in which the variants differ, such as `features` and `model.C`."""
        return list(self.variants[0].axes)

    @property
    def draws(self) -> int:
        """The number of datasets that a simulator draws; 1 for real data."""
        return self.variants[0].dataset.n_draws

    def variant(self, name: str) -> Variant:
        """Return the variant of that name, which must exist."""
        return next(variant for variant in self.variants if variant.name == name)

    def only(self, name: str | None, stages: Sequence[str] = (*STAGES, "cv")) -> "Config":
        """Return the config of one variant, without permutations, `selected` or a baseline.

        The name is that of the CSV files, or the one that tables show.
        No name is needed where the variants are alike in the `stages` that matter to the caller.
        The first of them is then taken.
        """
        named = [variant for variant in self.variants if name is None or variant.name == name]
        if name and not named:
            named = variants_shown_as(name, self.variants, self.settings)
        n_different = len({variant.identity_in(stages) for variant in named})
        if n_different != 1:
            problem = f"has no variant '{name}'" if name else f"has {n_different} variants"
            offered = self.variants[:_MOST_VARIANTS_LISTED]
            names = "".join(f"\n  {variant.name}" for variant in offered)
            raise InputError(f"{self.document.name} {problem}. Choose one with --variant:{names}")
        settings = self.settings.model_copy(update={"permutations": 0, "selected": False})
        return replace(self, variants=named[:1], baseline=None, settings=settings, is_whole=False)


def load_config(
    source: ConfigSource,
    changes: Sequence[str] = (),
    sweep: bool = False,
    over: Sequence[str] = (),
) -> Config:
    """Return a config, once it is read, overridden, validated and expanded.

    `changes` and `over` are the `KEY=VALUE` texts of `--set` and `--over`. `sweep` adds `selected`,
    and the axes in `over` or else the usual ones.
    """
    document = _open(source, changes)
    if sweep:
        _add_sweep(document, over)
    return _build(document)


def load_dataset(source: ConfigSource, changes: Sequence[str] = ()) -> tuple[Dataset, int]:
    """Return the `dataset` section alone, and the seed that a simulator would use."""
    document = _open(source, changes)
    seed_only = {"name": "-", "seed": document.values.get("seed", 0)}
    settings = validate(Settings, seed_only, location=(), document=document)
    (dataset,) = read_section("dataset", document.values.get("dataset"), document)
    return dataset, settings.seed


def _open(source: ConfigSource, changes: Sequence[str]) -> Document:
    """Return the document with a name and with its `changes`. Any `???` that is left is refused."""
    if isinstance(source, Mapping):
        values = {"name": "analysis", **as_plain(source)}
        document = Document(values, name="config", folder=Path.cwd())
    elif isinstance(source, str | os.PathLike):
        document = read_document(Path(source))
        document.values.setdefault("name", Path(source).stem)
    else:
        raise InputError(f"Expected a path or a mapping, not a {type(source).__name__}.")
    for text in _as_texts(changes):
        key, value = overrides.parse_assignment(text, "--set")
        overrides.set_value(document, key, value, origin=f"--set {key}")
    questions = list(document.questions())
    if questions:
        raise InputError(*questions)
    return document


def _as_texts(assignments: Sequence[str]) -> Sequence[str]:
    """Return the assignments, of which a Python caller may give a single one without its list."""
    return [assignments] if isinstance(assignments, str) else assignments


def _add_sweep(document: Document, over: Sequence[str]) -> None:
    """Turn on `selected`, and add the command line's axes to those of the document's `over`."""
    axes = dict(overrides.parse_assignment(text, "--over") for text in _as_texts(over))
    written_axes = document.values.get("over") or {}
    if not axes and not written_axes:
        axes = _default_axes(_build(copy.deepcopy(document)))
    for key in axes:
        document.overrides["over", key] = f"--over {key}"
    document.values["selected"] = True
    if isinstance(written_axes, dict):  # or else validation refuses it
        document.values["over"] = written_axes | axes


def _default_axes(config: Config) -> dict[str, Any]:
    """Return what a sweep varies unless told: the graph wavelets' kernel, or the subbands' wavelet.

    With neither, it only chooses among the config's own variants, and so refuses a single one.
    """
    variants = config.variants
    filter_counts = [
        variant.value("features.filters")
        for variant in variants
        if variant.value("features.kernel")
    ]
    if filter_counts:
        n_filters = min(filter_counts)
        kernels = [kernel for kernel, fewest in FEWEST_FILTERS.items() if fewest <= n_filters]
        return {"features.kernel": kernels}
    if any(variant.features.n_subbands or variant.value("graph.subband") for variant in variants):
        return {"graph.wavelet": SWEPT_WAVELETS}
    if len(variants) == 1:
        raise InputError(
            f"{config.document.name} uses neither graph wavelets nor subbands, so there is no "
            "kernel to sweep. Name an axis, such as --over model=ridge,svm."
        )
    return {}


def _build(document: Document) -> Config:
    """Return the config of a document. The axes of `over` are written into the document."""
    problems = Problems()
    settings = _read_settings(document, problems)
    dataset_axes = _apply_axes(settings.over, document, problems)
    sections = _read_sections(document, problems)
    check_variant_keys(settings, document, problems)
    problems.raise_any()

    (dataset,) = sections["dataset"]
    (cv,) = sections["cv"]
    if dataset.n_draws > 1 and cv.n_repeats > 1:
        raise InputError(f"{document.where(('cv',))}: each draw is a repeat. Remove cv.repeats.")
    n_datasets = prod(len(values) for values in dataset_axes.values())
    n_combinations = n_datasets * prod(len(sections[stage]) for stage in STAGES) * len(cv.by_size())
    require_few_variants(n_combinations // _MOST_MERGED, origin=document.name)

    datasets = _swept_datasets(document, dataset_axes)
    resolved = _resolved(settings, sections)
    # The other axes are now lists in their sections, which `dataset` cannot hold.
    resolved["over"] = {key: _swept_values(key, datasets) for key in dataset_axes}
    variants = runnable_variants(combine(sections | {"dataset": datasets}), settings, document)
    variants = with_names(variants, dataset_axes)
    return Config(
        settings=settings,
        cv=cv,
        variants=variants,
        all_variants=variants,
        baseline=baseline_variant(variants, settings, document),
        resolved=resolved,
        document=document,
    )


def _read_settings(document: Document, problems: Problems) -> Settings:
    """Return the keys beside the sections, and add any unknown key to `problems`.

    If they are wrong, defaults stand in for them, so that the sections can still be checked.
    """
    known = [*SECTIONS, *Settings.model_fields]
    for key in document.values:
        if key not in known:
            problems.add(f"{document.where((key,))}: unknown key '{key}'. {suggest(key, known)}")
    values = {key: value for key, value in document.values.items() if key in Settings.model_fields}
    try:
        return validate(Settings, values, location=(), document=document)
    except InputError as error:
        problems.add(*error.problems)
        return Settings(name="unnamed")


def _apply_axes(
    axes: Mapping[str, list[Any]], document: Document, problems: Problems
) -> dict[str, list[Any]]:
    """Write the `axes` into their sections as lists, and return those of `dataset`.

    A list in `dataset` is one value, so its axes have to be expanded apart.
    """
    dataset_axes = {}
    for key, values in axes.items():
        with problems.collect():
            origin = document.where(("over", key))
            overrides.check_axis(document, key, origin)
            if key.startswith("dataset."):
                dataset_axes[key] = values
            elif key == TRAINING_SIZE_KEY:
                overrides.set_value(document, key, values, origin)
            else:
                overrides.add_axis(document, key, values, origin)
    return dataset_axes


def _read_sections(document: Document, problems: Problems) -> Sections:
    """Return the sections that are valid. An absent `parcellation` is `[None]`."""
    sections: Sections = {}
    for section in SECTIONS:
        raw = document.values.get(section)
        if section == "parcellation" and raw is None:
            sections[section] = [None]
            continue
        with problems.collect():
            sections[section] = read_section(section, raw, document)
    return sections


def _resolved(settings: Settings, sections: Sections) -> dict[str, Any]:
    """Return `Config.resolved`: the name and the seed, the sections, and the other settings."""
    other_settings = settings.model_dump(mode="json")
    resolved = {"name": other_settings.pop("name"), "seed": other_settings.pop("seed")}
    for section in SECTIONS:
        dumps = [options.model_dump(mode="json") for options in sections[section] if options]
        if dumps:
            resolved[section] = dumps if len(dumps) > 1 else dumps[0]
    return resolved | other_settings


def _swept_datasets(document: Document, axes: dict[str, list[Any]]) -> list[Dataset]:
    """Return the dataset with each combination of the `axes`' values; without axes, as it is."""
    datasets = []
    for values in product(*axes.values()):
        varied = copy.deepcopy(document)
        for key, value in zip(axes, values, strict=True):
            overrides.set_value(varied, key, value, origin=document.where(("over", key)))
        datasets += read_section("dataset", varied.values["dataset"], varied)
    return datasets


def _swept_values(key: str, datasets: list[Dataset]) -> list[Any]:
    """Return the different values of a `dataset.` key as validated, and so with absolute paths."""
    _, *path = key.split(".")
    values = []
    for dataset in datasets:
        value = dataset.model_dump(mode="json")
        for name in path:
            value = value[name]
        if value not in values:
            values.append(value)
    return values
