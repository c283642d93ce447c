"""Inferring a `files` pattern from the names in a folder."""

import re
from collections import defaultdict
from pathlib import Path

from graphfmri.io.columns import id_key
from graphfmri.sources.companions import stem

_ENTITY_COLUMNS = {"sub": "subject", "ses": "session"}
_NAMES_BY_LOOK = {
    "subject": r"(sub|subj|subject|participant)\d.*",
    "run": r"run\d+",
    "session": r"(ses|session|visit|day)\d+",
}


def infer_pattern(folder: Path, files: list[Path], known_ids: set[str]) -> tuple[Path, list[Path]]:
    """The pattern of the largest family of names, and the files of that family.

    `known_ids` are the `id_key`s of a phenotype table, which show where a name holds the person.
    """
    families = defaultdict(list)
    for path in files:
        _, separators = _split(folder, path)
        families[tuple(separators)].append(path)
    family = max(families.values(), key=len)
    columns = list(zip(*(_split(folder, path)[0] for path in family), strict=True))
    separators = _split(folder, family[0])[1]

    prefixes = [_entity_prefix(words) for words in columns]
    values = [
        tuple(word.removeprefix(prefix) for word in words)
        for words, prefix in zip(columns, prefixes, strict=True)
    ]
    fields = {
        own: prefix for own, prefix in zip(values, prefixes, strict=True) if len(set(own)) > 1
    }
    names = _field_names(fields, known_ids)
    words = [f"{{{names[own]}}}" if own in names else own[0] for own in values]
    parts = zip(prefixes, words, separators, strict=True)
    return folder / "".join(map("".join, parts)), family


def _split(folder: Path, path: Path) -> tuple[list[str], list[str]]:
    """The words of a relative path, and what follows each; the extension follows the last."""
    name = stem(path)
    words = re.split(r"([/_ ])", (path.parent.relative_to(folder) / name).as_posix())
    if len(words) == 1 and not re.match(r"(sub|run|ses)-[^-]*$", name):
        words = re.split(r"([-.])", name)
    return words[::2], [*words[1::2], path.name.removeprefix(name)]


def _entity_prefix(words: tuple[str, ...]) -> str:
    match = re.match(r"[a-z]+-", words[0])
    return match[0] if match and all(word.startswith(match[0]) for word in words) else ""


def _field_names(
    fields: dict[tuple[str, ...], str], known_ids: set[str]
) -> dict[tuple[str, ...], str]:
    names: dict[tuple[str, ...], str] = {}
    for values, prefix in fields.items():
        looks = (
            name
            for name, look in _NAMES_BY_LOOK.items()
            if all(re.fullmatch(look, value, re.IGNORECASE) for value in values)
        )
        name = _ENTITY_COLUMNS.get(prefix[:-1], prefix[:-1]) or next(looks, "")
        if name and name not in names.values():
            names[values] = name
    unnamed = [values for values in fields if values not in names]
    if "subject" not in names.values() and unnamed:
        person = max(
            unnamed,
            key=lambda values: (len(known_ids & set(map(id_key, values))), len(set(values))),
        )
        # In run-01_rest and run-01_task, the word that varies is no person.
        if not names or any(character.isdigit() for character in "".join(person)) or known_ids:
            names[person] = "subject"
            unnamed.remove(person)
    people = next((values for values, name in names.items() if name == "subject"), None)
    for number, values in enumerate(unnamed, 1):
        name = "run" if "".join(values).isdigit() else "condition"
        if people and len(set(zip(people, values, strict=True))) == len(set(people)):
            name = "cohort"  # the same in all of a person's files
        names[values] = f"{name}{number}" if name in names.values() else name
    return names
