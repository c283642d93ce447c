"""From a file or a mapping to a validated `Config`."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import prod
from operator import getitem
from pathlib import Path
from typing import Any

from graphfmri.config import overrides
from graphfmri.config.document import Document, Location, as_plain, read_document
from graphfmri.config.sections import KINDS, option_names, options_class, read_section, validate
from graphfmri.config.settings import Settings
from graphfmri.config.variants import SIZE, STAGES, Variant, combine, identity, with_names
from graphfmri.data.sources.dataset import Dataset
from graphfmri.errors import InputError, Problems, suggest
from graphfmri.limits import MAX_TUNING, MAX_VARIANTS
from graphfmri.numerics.graphs.kernels import FEWEST_FILTERS
from graphfmri.validation.design.cv_methods import CrossValidation

SWEPT_WAVELETS = ["haar", "db2", "sym4", "sym8", "coif2"]
ConfigSource = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Config:
    settings: Settings
    cv: CrossValidation
    variants: list[Variant]
    baseline: Variant | None
    resolved: dict[str, Any]
    """Plain values with every default and absolute paths, which load to the same config."""
    document: Document
    is_whole: bool = True
    """False once a single variant has been picked."""

    @property
    def axes(self) -> list[str]:
        return list(self.variants[0].axes)

    @property
    def draws(self) -> int:
        return self.variants[0].dataset.n_draws

    def variant(self, name: str) -> Variant:
        return next(variant for variant in self.variants if variant.name == name)

    def only(self, name: str | None, stages: Sequence[str] = (*STAGES, "cv")) -> "Config":
        """No name is needed where the variants are alike in the `stages` that matter."""
        named = [variant for variant in self.variants if name in (None, variant.name)]
        chosen = list({identity(*(getattr(v, s) for s in stages)): v for v in named[::-1]}.values())
        if len(chosen) != 1:
            problem = f"has no variant '{name}'" if name else f"has {len(chosen)} variants"
            names = "".join(f"\n  {variant.name}" for variant in self.variants[:40])
            raise InputError(f"{self.document.name} {problem}. Choose one with --variant:{names}")
        settings = self.settings.model_copy(update={"permutations": 0, "selected": False})
        return replace(self, variants=chosen, baseline=None, settings=settings, is_whole=False)


def load_config(
    source: ConfigSource,
    changes: Sequence[str] = (),
    sweep: bool = False,
    over: Sequence[str] = (),
) -> Config:
    """Read, override, validate and expand a config. `changes` and `over` are `KEY=VALUE` texts."""
    document = _open(source, changes)
    if not sweep:
        return _build(document)
    axes = dict(
        overrides.parse_assignment(text, "--over")
        for text in ([over] if isinstance(over, str) else over)
    )
    own_axes = document.values.get("over") or {}
    if not axes and not own_axes:
        axes = _default_axes(_build(copy.deepcopy(document)))
    document.overrides.update({("over", key): f"--over {key}" for key in axes})
    merged = {**own_axes, **axes} if isinstance(own_axes, dict) else own_axes
    document.values.update(selected=True, over=merged)
    return _build(document)


def load_dataset(source: ConfigSource, changes: Sequence[str] = ()) -> tuple[Dataset, int]:
    """The `dataset` section alone, and the seed that a simulator would use."""
    document = _open(source, changes)
    settings = validate(
        Settings, {"name": "-", "seed": document.values.get("seed", 0)}, (), document
    )
    return read_section("dataset", document.values.get("dataset"), document)[0], settings.seed


def _open(source: ConfigSource, changes: Sequence[str]) -> Document:
    if isinstance(source, Mapping):
        document = Document({"name": "analysis", **as_plain(source)}, "config", Path.cwd())
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a path or a mapping, not a {type(source).__name__}.")
    else:
        document = read_document(Path(source))
        document.values.setdefault("name", Path(source).stem)
    for text in [changes] if isinstance(changes, str) else changes:
        key, value = overrides.parse_assignment(text, "--set")
        overrides.set_value(document, key, value, f"--set {key}")
    if questions := list(document.questions()):
        raise InputError(*questions)
    return document


def _default_axes(config: Config) -> dict[str, Any]:
    banks = [v.value("features.filters") for v in config.variants if v.value("features.kernel")]
    if banks:
        filters = min(banks)
        return {"features.kernel": [k for k, fewest in FEWEST_FILTERS.items() if fewest <= filters]}
    if any(v.features.subbands or v.value("graph.subband") for v in config.variants):
        return {"graph.wavelet": SWEPT_WAVELETS}
    if len(config.variants) == 1:
        raise InputError(
            f"{config.document.name} uses neither graph wavelets nor subbands, so there is no "
            "kernel to sweep. Name an axis, such as --over model=ridge,svm."
        )
    return {}


def _build(document: Document) -> Config:
    problems = Problems()
    known = [*KINDS, *Settings.model_fields]
    for key in document.values:
        if key not in known:
            problems.add(f"{document.where((key,))}: unknown key '{key}'. {suggest(key, known)}")
    plain = {key: value for key, value in document.values.items() if key in Settings.model_fields}
    settings = Settings(name="unnamed")
    with problems.collect():
        settings = validate(Settings, plain, (), document)

    dataset_axes = {}
    for key, values in settings.over.items():
        with problems.collect():
            origin = document.where(("over", key))
            overrides.check_axis(key, origin)
            if key.startswith("dataset."):
                dataset_axes[key] = values
            elif key == SIZE:
                overrides.set_value(document, key, values, origin)
            else:
                overrides.add_axis(document, key, values, origin)

    sections: dict[str, list[Any]] = {"parcellation": [None]}
    for section in KINDS:
        raw = document.values.get(section)
        if section != "parcellation" or raw is not None:
            with problems.collect():
                sections[section] = read_section(section, raw, document)
    _check_keys(settings, document, problems)
    problems.raise_any()

    if sections["dataset"][0].n_draws > 1 and sections["cv"][0].n_repeats > 1:
        raise InputError(f"{document.where(('cv',))}: each draw is a repeat. Remove cv.repeats.")
    resolved = _resolved(settings, sections)
    sizes = [*map(len, dataset_axes.values()), *(len(sections[name]) for name in STAGES)]
    sizes.append(len(sections["cv"][0].by_size()))
    # Unused stages merge, so the raw product may be a good deal larger than the limit.
    _require_few_variants(prod(sizes) // 20, document)
    sections["dataset"] = _datasets(document, dataset_axes)
    resolved["over"] = {key: _values_of(key, sections["dataset"]) for key in dataset_axes}
    variants = _runnable(combine(sections), settings, document)
    variants = with_names(variants, dataset_axes)
    baseline = _baseline(variants, settings, document)
    return Config(settings, sections["cv"][0], variants, baseline, resolved, document)


def _resolved(settings: Settings, sections: dict[str, list[Any]]) -> dict[str, Any]:
    plain = settings.model_dump(mode="json")
    resolved = {"name": plain.pop("name"), "seed": plain.pop("seed")}
    for section in KINDS:
        dumps = [options.model_dump(mode="json") for options in sections[section] if options]
        if dumps:
            resolved[section] = dumps if len(dumps) > 1 else dumps[0]
    return {**resolved, **plain}


def _datasets(document: Document, axes: dict[str, list[Any]]) -> list[Dataset]:
    datasets = []
    for values in product(*axes.values()):
        varied = copy.deepcopy(document)
        for key, value in zip(axes, values, strict=True):
            overrides.set_value(varied, key, value, document.where(("over", key)))
        datasets += read_section("dataset", varied.values["dataset"], varied)
    return datasets


def _values_of(key: str, datasets: list[Dataset]) -> list[Any]:
    """A swept option's values as validated, so with absolute paths."""
    dumps = ({"dataset": dataset.model_dump(mode="json")} for dataset in datasets)
    values = [reduce(getitem, key.split("."), dump) for dump in dumps]
    return [value for index, value in enumerate(values) if value not in values[:index]]


def _require_few_variants(count: int, document: Document) -> None:
    if count > MAX_VARIANTS:
        raise InputError(
            f"{document.name}: more than {MAX_VARIANTS:,} variants. Shorten the lists."
        )


def _runnable(variants: list[Variant], settings: Settings, document: Document) -> list[Variant]:
    _refuse_excluded_samples(variants, settings, document)
    variants = [v for v in variants if not any(map(v.matches, settings.exclude))]
    if not variants:
        raise InputError(f"{document.where(('exclude',))}: this excludes every variant.")
    _require_few_variants(len(variants), document)
    problems = Problems()
    remedy = " Change that, or list the combination under `exclude`." if len(variants) > 1 else ""
    for variant in variants:
        if variant.graph and (found := variant.features.conflict(variant.graph)):
            problems.add(f"{document.where((found[0],))}: {found[1]}.{remedy}")
        if (count := variant.features.n_alternatives * variant.model.n_values) > MAX_TUNING:
            problems.add(
                f"{document.where(('model',))}: the tuned values make {count:,} combinations, and "
                f"the limit is {MAX_TUNING:,}. Tune fewer parameters, or fewer values of each."
            )
    problems.raise_any()
    return variants


def _refuse_excluded_samples(
    variants: list[Variant], settings: Settings, document: Document
) -> None:
    """Refuse an entry of `exclude` that no variant could ever match, as if it left out people.

    Refused: `{dataset.subject: sub-01}`. Accepted: `{model: mlp}` after `--set model=ridge`.
    """
    fixed_keys = {f"dataset.{name}" for name in overrides.SAME_FOR_ALL_VARIANTS}
    for index, pattern in enumerate(settings.exclude):
        of_dataset = pattern.get("dataset")
        nested = of_dataset if isinstance(of_dataset, dict) else {}
        conditions = pattern | {f"dataset.{name}": value for name, value in nested.items()}
        for key, value in conditions.items():
            if key in fixed_keys and not variants[0].matches({key: value}):
                raise InputError(
                    f"{document.where(('exclude', index))}: no variant has that `{key}`. `exclude` "
                    "skips variants. To choose samples, use `dataset.where`."
                )


def _check_keys(settings: Settings, document: Document, problems: Problems) -> None:
    """A mistyped key in `exclude`, `baseline` or `table` would otherwise just match nothing."""
    uses: list[tuple[Location, str, Any]] = []
    for index, pattern in enumerate(settings.exclude):
        uses += [(("exclude", index, key), key, value) for key, value in pattern.items()]
    if isinstance(settings.baseline, dict):
        uses += [(("baseline", key), key, value) for key, value in settings.baseline.items()]
    for part in ("rows", "columns"):
        uses += [(("table", part), key, []) for key in getattr(settings.table, part)]
    known = [
        *STAGES,
        SIZE,
        *(f"{stage}.{name}" for stage in STAGES for name in option_names(stage)),
    ]
    for location, key, value in uses:
        with problems.collect(f"{document.where(location)}: "):
            if ".".join(key.split(".")[:2]) not in known:
                raise InputError(f"unknown key '{key}'. {suggest(key, known)}")
            for name in value if isinstance(value, list) else [value]:
                if key in STAGES and isinstance(name, str):
                    options_class(key, name)


def _baseline(variants: list[Variant], settings: Settings, document: Document) -> Variant | None:
    wanted = settings.baseline
    if wanted is None:
        return None
    if isinstance(wanted, str):
        found = [variant for variant in variants if variant.name == wanted]
    else:
        found = [variant for variant in variants if variant.matches(wanted)]
    if len(found) != 1:
        names = "; ".join(variant.name for variant in (found or variants)[:12])
        raise InputError(
            f"{document.where(('baseline',))}: baseline must name one variant, but it matches "
            f"{len(found)}. Name one of: {names}."
        )
    return found[0]
