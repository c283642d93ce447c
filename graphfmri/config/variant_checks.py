"""Which variants run, and which is the baseline; with checks of the settings that say so.

`exclude` and `baseline` name variants by *patterns*, such as `{features: sgwt, model.C: [1, 10]}`.
"""

from collections.abc import Iterator
from typing import Any

from graphfmri.config.document import Document, Location
from graphfmri.config.overrides import SAME_FOR_ALL_VARIANTS
from graphfmri.config.sections import (
    is_known_option,
    option_names,
    options_class,
    require_few_variants,
)
from graphfmri.config.settings import Settings
from graphfmri.config.variants import STAGES, TRAINING_SIZE_KEY, Variant
from graphfmri.errors import InputError, Problems, suggest
from graphfmri.limits import MAX_TUNING

_MOST_BASELINES_LISTED = 12


def check_variant_keys(settings: Settings, document: Document, problems: Problems) -> None:
    """Add to `problems` each unknown key or method in `exclude`, `baseline` and `table`.

    A mistyped one would otherwise just match nothing.
    """
    for location, key, value in _keys_that_name_variants(settings):
        with problems.collect(f"{document.where(location)}: "):
            if not _is_variant_key(key, document):
                options = [f"{stage}.{name}" for stage in STAGES for name in option_names(stage)]
                known = [*STAGES, TRAINING_SIZE_KEY, *options]
                raise InputError(f"unknown key '{key}'. {suggest(key, known)}")
            for name in value if isinstance(value, list) else [value]:
                if key in STAGES and isinstance(name, str):
                    options_class(key, name)  # which refuses an unknown method


def _is_variant_key(key: str, document: Document) -> bool:
    """Return whether variants can differ in a key such as `model` or `model.C`."""
    section, *path = key.split(".")
    if not path:
        return section in STAGES
    option = path[0]  # what lies deeper, as in `params`, is free
    if section in STAGES:
        return is_known_option(section, option, document)
    return f"{section}.{option}" == TRAINING_SIZE_KEY


def _keys_that_name_variants(settings: Settings) -> Iterator[tuple[Location, str, Any]]:
    """Yield the location of each such key, the key, and the values that it is to match."""
    for index, pattern in enumerate(settings.exclude):
        for key, value in pattern.items():
            yield ("exclude", index, key), key, value
    if isinstance(settings.baseline, dict):
        for key, value in settings.baseline.items():
            yield ("baseline", key), key, value
    for key in settings.table.rows:
        yield ("table", "rows"), key, []
    for key in settings.table.columns:
        yield ("table", "columns"), key, []


def runnable_variants(
    variants: list[Variant], settings: Settings, document: Document
) -> list[Variant]:
    """Return the variants that are not excluded, and refuse any of those that could not run."""
    _refuse_excluded_samples(variants, settings, document)
    kept = [
        variant
        for variant in variants
        if not any(variant.matches(pattern) for pattern in settings.exclude)
    ]
    if not kept:
        raise InputError(f"{document.where(('exclude',))}: this excludes every variant.")
    require_few_variants(len(kept), origin=document.name)

    problems = Problems()
    remedy = " Change that, or list the combination under `exclude`." if len(kept) > 1 else ""
    for variant in kept:
        conflict = variant.features.conflict(variant.graph) if variant.graph else None
        if conflict:
            section, reason = conflict
            problems.add(f"{document.where((section,))}: {reason}.{remedy}")
        n_tuned = variant.features.n_alternatives * variant.model.n_values
        if n_tuned > MAX_TUNING:
            problems.add(
                f"{document.where(('model',))}: the tuned values make {n_tuned:,} combinations, "
                f"and the limit is {MAX_TUNING:,}. Tune fewer parameters, or fewer values of each."
            )
    problems.raise_any()
    return kept


def _refuse_excluded_samples(
    variants: list[Variant], settings: Settings, document: Document
) -> None:
    """Refuse an entry of `exclude` that no variant could ever match, as if it left out people.

    Refused: `{dataset.subject: sub-01}`. Accepted: `{model: mlp}` after `--set model=ridge`.
    """
    fixed_keys = {f"dataset.{name}" for name in SAME_FOR_ALL_VARIANTS}
    for index, pattern in enumerate(settings.exclude):
        conditions = dict(pattern)
        nested = pattern.get("dataset")
        if isinstance(nested, dict):
            conditions |= {f"dataset.{name}": value for name, value in nested.items()}
        for key, value in conditions.items():
            if key in fixed_keys and not variants[0].matches({key: value}):
                raise InputError(
                    f"{document.where(('exclude', index))}: no variant has that `{key}`. `exclude` "
                    "skips variants. To choose samples, use `dataset.where`."
                )


def baseline_variant(
    variants: list[Variant], settings: Settings, document: Document
) -> Variant | None:
    """Return the variant that `baseline` names, if it is set. It must match exactly one."""
    wanted = settings.baseline
    if wanted is None:
        return None
    if isinstance(wanted, str):
        matching = [variant for variant in variants if variant.name == wanted]
    else:
        matching = [variant for variant in variants if variant.matches(wanted)]
    if len(matching) != 1:
        offered = matching or variants
        names = "; ".join(variant.name for variant in offered[:_MOST_BASELINES_LISTED])
        raise InputError(
            f"{document.where(('baseline',))}: baseline must name one variant, but it matches "
            f"{len(matching)}. Name one of: {names}."
        )
    return matching[0]
