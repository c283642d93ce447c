"""Inferring a `files` pattern from the names in a folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain, count, takewhile

from graphfmri.commands.init.file_names import Name, Place
from graphfmri.data.sources.companions import PROCESSING
from graphfmri.data.study.samples.people import is_group_of_people
from graphfmri.data.table.columns import column_key, label_key, natural_key
from graphfmri.data.table.roles import RECORDING, has_role

Values = tuple[str, ...]
"""One word of every file's name."""
Columns = Mapping[str, Collection[str | None]]

_ENTITY_COLUMNS = {"sub": "subject", "ses": "session"}
_NAMES_BY_LOOK = {
    "subject": r"(sub|subj|subject|participant)\d.*",
    "run": r"run\d+",
    "session": r"(ses|session|visit|day)\d+",
}
_SERIES_WORDS = r"time_?series|ts|bold|roisignals"
_VERSION_WORDS = re.compile(
    rf"(aal|cc|craddock|schaefer|basc|glasser|gordon|power|dosenbach|yeo|shen|difumo|msdl|mni|fs"
    rf"|brainnetome|bn|desikan|destrieux|harvard_?oxford)(\d.*|lr|average.*|pediatric.*|infant.*)?"
    rf"|ho|ez|tt|dk|t1w|native|talairach|cpac|ccs|dparsf|niak|(no)?(filt|global|gsr)|{_SERIES_WORDS}"
    r"|matrix|corr(elation)?|cov(ariance)?|fc|sc|structure|roicorrelation|fisherz|spmt|spmf|tstat\d*",
    re.IGNORECASE,
)
_BEFORE_A_VERSION = ("atlas", "parcellation", "rois", "space", "template")


@dataclass(frozen=True)
class Pattern:
    text: str
    members: list[int]
    """The positions of the names that it stands for."""
    remarks: list[str]
    above: dict[str, list[str]]
    """The placeholders before the id, which may or may not part people, with their values."""


def infer_pattern(names: list[Name], ids: Place | None, table: Columns) -> Pattern:
    """That of the largest family of names. `table` is one to be joined."""
    people = [ids.text(name) if ids else None for name in names]
    names = [ids.as_one_word(name) for name in names] if ids else names
    families = defaultdict(list)
    for position, name in enumerate(names):
        families[name.separators].append(position)
    members, remarks = max(families.values(), key=len), []
    for word in range(len(names[members[0]].words)):
        counts = Counter(names[member].words[word] for member in members)
        if len(counts) > 1 and _are_versions(
            counts, names[members[0]].words[word - 1] if word else ""
        ):
            kept = min(
                counts,
                key=lambda v: (
                    not re.search(_SERIES_WORDS, v, re.IGNORECASE),
                    -counts[v],
                    natural_key(v),
                ),
            )
            members = [member for member in members if names[member].words[word] == kept]
            remarks.append(f"The files come in versions ({', '.join(counts)}). This takes {kept}.")

    columns = list(zip(*(names[member].words for member in members), strict=True))
    person = tuple(people[member] or "" for member in members)
    prefixes = list(map(_entity_prefix, columns))
    if _entity_prefix(person) == "sub-":  # ids join with or without it
        person = tuple(word.removeprefix("sub-") for word in person)
    else:
        prefixes = [
            "" if words == person else p for words, p in zip(columns, prefixes, strict=True)
        ]
    values = [
        tuple(word.removeprefix(prefix) for word in words)
        for words, prefix in zip(columns, prefixes, strict=True)
    ]
    fields = {
        own: prefix for own, prefix in zip(values, prefixes, strict=True) if len(set(own)) > 1
    }
    placeholders = _placeholders(fields, person, table)
    words = [placeholders.get(own, own[0]) for own in values]
    parts = zip(prefixes, words, names[members[0]].separators, strict=True)
    return Pattern("".join(map("".join, parts)), members, remarks, _above(fields, placeholders))


def _above(fields: dict[Values, str], placeholders: dict[Values, str]) -> dict[str, list[str]]:
    people = next((own for own in fields if placeholders[own] == "{subject}"), None)
    if people is None:
        return {}
    return {
        placeholders[own].strip("{}"): sorted(set(own))
        for own in takewhile(lambda own: own != people, fields)
        if not (fields[own] or has_role(placeholders[own].strip("{}"), RECORDING))
        and len(set(zip(people, own, strict=True))) > len(set(people))
    }


def _are_versions(words: Collection[str], before: str) -> bool:
    """Atlases, templates and kinds of file make copies of a scan, and are nothing to predict."""
    if before.lower() in _BEFORE_A_VERSION or _entity_prefix(tuple(words))[:-1] in PROCESSING:
        return True
    numbered = len({word.rstrip("0123456789") for word in words}) == 1 and len(words) > 5
    return not numbered and 2 * sum(bool(_VERSION_WORDS.fullmatch(w)) for w in words) >= len(words)


def _entity_prefix(words: Values) -> str:
    match = re.match(r"[a-z]+-", words[0])
    return match[0] if match and all(word.startswith(match[0]) for word in words) else ""


def _placeholders(fields: dict[Values, str], person: Values, table: Columns) -> dict[Values, str]:
    names: dict[Values, str] = {person: "subject"} if person in fields else {}
    for values, prefix in fields.items():
        looks = (
            name
            for name, look in _NAMES_BY_LOOK.items()
            if all(re.fullmatch(look, value, re.IGNORECASE) for value in values)
        )
        name = _ENTITY_COLUMNS.get(prefix[:-1], prefix[:-1]) or next(looks, "")
        if name and name not in names.values():
            names.setdefault(values, name)
    unnamed = [values for values in fields if values not in names]
    if "subject" not in names.values() and unnamed:
        likeliest = max(unnamed, key=lambda values: len(set(values)))
        # In run-01_rest and run-01_task, the word that varies is no person.
        if not names or any(character.isdigit() for character in "".join(likeliest)):
            names[likeliest] = "subject"
            unnamed.remove(likeliest)
    people = next((values for values, name in names.items() if name == "subject"), None)
    for values in unnamed:
        name = "run" if "".join(values).isdigit() else "condition"
        if people and len(set(zip(people, values, strict=True))) == len(set(people)):
            name = "file_id" if len(set(values)) == len(set(people)) else "group"
        if any(map(is_group_of_people, values)):
            name = "group"
        taken = set(map(column_key, [*names.values(), *table]))
        free = next(n for n in chain([name], (f"{name}{i}" for i in count(2))) if n not in taken)
        names[values] = _column_with(values, table, set(names.values())) or free
    return {values: f"{{{name}}}" for values, name in names.items()}


def _column_with(values: Values, table: Columns, used: set[str]) -> str | None:
    """The table's name for these words, so that files and rows are joined on it too."""
    words = set(map(label_key, values))
    for name, cells in table.items():
        usable = name.isidentifier() and name.isascii() and name not in used
        if usable and not "".join(values).isdigit() and words == set(map(label_key, cells)):
            return name
    return None
