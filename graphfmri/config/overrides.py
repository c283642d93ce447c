"""`--set KEY=VALUE` and `--over KEY=A,B`, applied to a config before it is validated."""

from collections.abc import Mapping
from typing import Any

from graphfmri.config.document import Document, parse_yaml
from graphfmri.config.sections import KINDS, entries, option_names, options_class
from graphfmri.config.variants import SIZE
from graphfmri.errors import InputError, suggest

_OF_ONE_ATLAS = ("resolution", "version", "names")
SAME_FOR_ALL_VARIANTS = ("source", "target", "problem", "positive", "subject", "draws", "recode")


def parse_assignment(text: str, option: str) -> tuple[str, Any]:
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
    """Replace one value. In a list of methods, every one that has the option gets it."""
    section, *path = key.split(".")
    if not path or section not in KINDS:
        document.values = _with_value(document.values, [section, *path], value)
        document.overrides[section, *path] = origin
        return
    found = entries(section, document.values.get(section))
    takers = [index for index, (_, entry) in enumerate(found) if _takes(section, entry, path[0])]
    changed = [entry for _, entry in found]
    for index in takers or range(len(found)):  # where none has it, validation says so
        entry = changed[index]
        if path[0] == "data" and isinstance(entry.get("data"), str) and len(path) > 1:
            entry = {**entry, "data": {"source": entry["data"]}}
        changed[index] = _with_value(entry, path, value)
        document.overrides[*found[index][0], *path] = origin
    listed = isinstance(document.values.get(section), list)
    document.values[section] = changed if listed or len(changed) > 1 else changed[0]


def check_axis(key: str, origin: str) -> None:
    section, *path = key.split(".")
    sweepable = [name for name in KINDS if name != "cv"]
    if section not in sweepable and key != SIZE:
        raise InputError(
            f"{origin}: variants share their folds and settings, so only keys under "
            f"{', '.join(sweepable)} can vary. {suggest(section, sweepable)}"
        )
    if section == "dataset" and (not path or path[0] in SAME_FOR_ALL_VARIANTS):
        raise InputError(f"{origin}: variants must answer one question. Use a config for each.")
    if path and path[0] not in option_names(section):
        raise InputError(f"{origin}: unknown key. {suggest(path[0], option_names(section))}")


def add_axis(document: Document, key: str, values: list[Any], origin: str) -> None:
    """Give a stage one variant for each value, keeping its other options where they apply."""
    section, *path = key.split(".")
    tag = KINDS[section].tag
    original = [entry for _, entry in entries(section, document.values.get(section))]
    varied = []
    for entry in original:
        for value in values:
            if path in ([], [tag]):
                chosen = entries(section, value)[0][1]
                own = () if chosen.get(tag) == entry.get(tag) else _OF_ONE_ATLAS
                kept = {
                    k: v for k, v in entry.items() if _takes(section, chosen, k) and k not in own
                }
                varied.append({**kept, **chosen})
            elif _takes(section, entry, path[0]):
                varied.append(_with_value(entry, path, value))
            else:
                varied.append(entry)
    if path and not any(_takes(section, entry, path[0]) for entry in original):
        raise InputError(f"{origin}: no {section} {tag} in this config has that option.")
    document.values[section] = varied
    document.overrides[(section,)] = f"{document.where((section,))} with {origin}"


def _takes(section: str, entry: dict[str, Any], option: str) -> bool:
    try:
        return option in options_class(section, entry.get(KINDS[section].tag)).model_fields
    except InputError:  # an unknown method is reported by validation
        return False


def _with_value(mapping: Any, path: list[str], value: Any) -> dict[str, Any]:
    current = dict(mapping) if isinstance(mapping, Mapping) else {}
    first, *rest = path
    return {**current, first: _with_value(current.get(first), rest, value) if rest else value}
