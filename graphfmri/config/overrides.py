"""`--set KEY=VALUE` and `--over KEY=A,B`, applied to a config before it is validated.

Throughout, `origin` is what a message about the value begins with, such as `--set model.C`.
"""

from collections.abc import Mapping
from typing import Any

from graphfmri.config.document import Document, parse_yaml
from graphfmri.config.sections import SECTIONS, entries, has_option, is_known_option, option_names
from graphfmri.config.variants import TRAINING_SIZE_KEY
from graphfmri.errors import InputError, suggest

_OPTIONS_OF_ONE_ATLAS = ("resolution", "version", "names", "radius", "join")
"""They would be wrong for any other atlas, so a sweep over atlases does not pass them on."""
SAME_FOR_ALL_VARIANTS = ("source", "target", "problem", "positive", "subject", "draws", "recode")
"""The options of `dataset` that say what the question is, and so cannot be an axis."""


def parse_assignment(text: str, option: str) -> tuple[str, Any]:
    """Return the key and the value of `KEY=VALUE`. If `option` is `--over`, the value is a list."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        example = "features.kernel=meyer,warped" if option == "--over" else "model.C=1"
        raise InputError(f"{option} {text}: expected KEY=VALUE, such as {example}.")
    origin = f"{option} {key}"
    if option != "--over":
        return key.strip(), parse_yaml(value, origin)
    values = parse_yaml(f"[{value}]", origin)
    # `[a,b]` is the two values `a,b` in brackets, whereas `[a],[b]` is two lists.
    is_bracketed = value.lstrip().startswith("[") and len(values) == 1
    return key.strip(), values[0] if is_bracketed else values


def set_value(document: Document, key: str, value: Any, origin: str) -> None:
    """Replace one value. In a list of methods, every one that has the option gets it.

    With `model: [ridge, svm]`, the key `model.C` changes `svm` alone.
    """
    section, *path = key.split(".")
    if not path or section not in SECTIONS:
        document.values = _with_value(document.values, [section, *path], value)
        document.overrides[section, *path] = origin
        return
    raw = document.values.get(section)
    located = entries(section, raw)
    option = path[0]
    # Where no method has the option all of them get it, and validation then says so.
    is_known = any(has_option(section, entry, option) for _, entry in located)
    changed = []
    for location, entry in located:
        if is_known and not has_option(section, entry, option):
            changed.append(entry)
            continue
        if option == "data" and len(path) > 1 and isinstance(entry.get("data"), str):
            # `data: song` is short for a mapping, and must keep its source beside the new key.
            entry = {**entry, "data": {"source": entry["data"]}}
        changed.append(_with_value(entry, path, value))
        document.overrides[*location, *path] = origin
    document.values[section] = changed if isinstance(raw, list) or len(changed) > 1 else changed[0]


def check_axis(document: Document, key: str, origin: str) -> None:
    """Refuse a key that cannot differ between variants, or that no method has."""
    section, *path = key.split(".")
    sweepable = [name for name in SECTIONS if name != "cv"]
    if section not in sweepable and key != TRAINING_SIZE_KEY:
        raise InputError(
            f"{origin}: variants share their folds and settings, so only keys under "
            f"{', '.join(sweepable)} can vary. {suggest(section, sweepable)}"
        )
    if section == "dataset" and (not path or path[0] in SAME_FOR_ALL_VARIANTS):
        raise InputError(f"{origin}: variants must answer one question. Use a config for each.")
    if path and not is_known_option(section, path[0], document):
        raise InputError(f"{origin}: unknown key. {suggest(path[0], option_names(section))}")


def add_axis(document: Document, key: str, values: list[Any], origin: str) -> None:
    """Give a stage one entry for each of the `values`, keeping its other options where they apply.

    A method that lacks the option stays as it is. Its copies merge when variants are combined.
    """
    section, *path = key.split(".")
    tag = SECTIONS[section].tag
    varies_method = path in ([], [tag])
    original = [entry for _, entry in entries(section, document.values.get(section))]
    varied = []
    for entry in original:
        for value in values:
            if varies_method:
                varied.append(_with_method(section, entry, value))
            elif has_option(section, entry, path[0]):
                varied.append(_with_value(entry, path, value))
            else:
                varied.append(entry)
    if path and not any(has_option(section, entry, path[0]) for entry in original):
        raise InputError(f"{origin}: no {section} {tag} in this config has that option.")
    document.values[section] = varied
    document.overrides[(section,)] = f"{document.where((section,))} with {origin}"


def _with_method(section: str, entry: dict[str, Any], method: Any) -> dict[str, Any]:
    """Return another `method`, given as a name or a mapping, with the entry's options that it has.

    `{method: svm, C: 1, covariates: age}` with `ridge` keeps `covariates`, and loses `C`.
    """
    tag = SECTIONS[section].tag
    _, replacement = entries(section, method)[0]
    is_same = all(replacement.get(key) == entry.get(key) for key in (tag, "join"))
    dropped = () if is_same else _OPTIONS_OF_ONE_ATLAS
    kept = {
        option: value
        for option, value in entry.items()
        if has_option(section, replacement, option) and option not in dropped
    }
    return kept | replacement


def _with_value(mapping: Any, path: list[str], value: Any) -> dict[str, Any]:
    """Return a copy of `mapping` with `value` at `path`, making any mappings that are missing."""
    copied = dict(mapping) if isinstance(mapping, Mapping) else {}
    key, *deeper = path
    copied[key] = _with_value(copied.get(key), deeper, value) if deeper else value
    return copied
