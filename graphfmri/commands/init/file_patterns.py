"""Inferring a `files` pattern from the names in a folder.

The names are split into words and set one under another. A position at which all have the same
word stays in the pattern. One at which they differ becomes a placeholder, unless its words are
versions of the same scan, of which one is kept:

    p1/rest_aal.txt
    p1/rest_cc200.txt    ->    {subject}/{condition}_aal.txt
    p1/film_aal.txt
    p2/film_aal.txt

Every guess lands in a draft that the user reads, so these rules need only cover the usual cases.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from graphfmri.commands.init.file_names import IdPlace, Name
from graphfmri.data.sources.bids_names import PROCESSING
from graphfmri.data.study.samples.people import is_group_of_people
from graphfmri.data.table.columns import column_key, label_key, natural_key
from graphfmri.data.table.roles import RECORDING, has_role

Words = tuple[str, ...]
"""The word that each file's name has at one position. Positions with the same words are one."""
TableColumns = Mapping[str, Collection[str | None]]
"""The cells of a table of people, by column."""

_ENTITY_COLUMNS = {"sub": "subject", "ses": "session"}
_NAMES_BY_LOOK = {
    "subject": r"(sub|subj|subject|participant)\d.*",
    "run": r"run\d+",
    "session": r"(ses|session|visit|day)\d+",
}
"""A placeholder's name, and what all its words must look like to be given it."""
_SERIES_WORDS = r"time_?series|ts|bold|roisignals"
_VERSION_WORDS = re.compile(
    rf"(aal|cc|craddock|schaefer|basc|glasser|gordon|power|dosenbach|yeo|shen|difumo|msdl|mni|fs"
    rf"|brainnetome|bn|desikan|destrieux|harvard_?oxford)(\d.*|lr|average.*|pediatric.*|infant.*)?"
    rf"|ho|ez|tt|dk|t1w|native|talairach|cpac|ccs|dparsf|niak|(no)?(filt|global|gsr)|{_SERIES_WORDS}"
    r"|matrix|corr(elation)?|cov(ariance)?|fc|sc|structure|roicorrelation|fisherz|spmt|spmf|tstat\d*",
    re.IGNORECASE,
)
"""Atlases, templates, pipelines and types of file."""
_BEFORE_A_VERSION = ("atlas", "parcellation", "rois", "space", "template")
_MOST_NUMBERED_VERSIONS = 5
"""More words that differ only in their number, such as `cc01` to `cc40`, are people."""


@dataclass(frozen=True)
class Pattern:
    """A pattern for `dataset.pattern`, and what the user should be told or asked about it."""

    text: str
    """Relative to the data's folder."""
    matched: list[int]
    """The positions of the names that it stands for."""
    remarks: list[str]
    before_the_id: dict[str, list[str]]
    """The placeholders before the id under which an id comes again, with their values. Only the
    user knows whether `north/01` and `south/01` are one person."""


def infer_pattern(names: list[Name], id_place: IdPlace | None, table: TableColumns) -> Pattern:
    """Return the pattern of the largest family of names.

    `id_place` is where they hold the ids of `table`, if a table of people was found to join.
    """
    ids = [id_place.id_in(name) if id_place else None for name in names]
    if id_place:
        names = [id_place.with_id_as_one_word(name) for name in names]
    matched, remarks = _in_one_version(names, _largest_family(names))

    known_ids = tuple(ids[file] or "" for file in matched)
    prefixes = []
    words_by_position = []
    for words in zip(*(names[file].words for file in matched), strict=True):
        prefix = _entity_prefix(words)
        # Ids join with or without `sub-`, but any other prefix, as in `pat-01`, is part of them.
        if words == known_ids and prefix != "sub-":
            prefix = ""
        prefixes.append(prefix)
        words_by_position.append(_without_prefix(words, prefix))
    if _entity_prefix(known_ids) == "sub-":
        known_ids = _without_prefix(known_ids, "sub-")

    prefix_of_varying = {
        words: prefix
        for words, prefix in zip(words_by_position, prefixes, strict=True)
        if len(set(words)) > 1
    }
    placeholders = _name_placeholders(prefix_of_varying, known_ids, table)
    separators = names[matched[0]].separators
    text = ""
    for prefix, words, separator in zip(prefixes, words_by_position, separators, strict=True):
        word = f"{{{placeholders[words]}}}" if words in placeholders else words[0]
        text += prefix + word + separator
    return Pattern(
        text=text,
        matched=matched,
        remarks=remarks,
        before_the_id=_before_the_id(prefix_of_varying, placeholders),
    )


def _largest_family(names: list[Name]) -> list[int]:
    """Return the positions of the most names that have the same separators and extension."""
    families = defaultdict(list)
    for file, name in enumerate(names):
        families[name.separators].append(file)
    return max(families.values(), key=len)


def _in_one_version(names: list[Name], family: list[int]) -> tuple[list[int], list[str]]:
    """Return the family narrowed to one version of each scan, and a remark on each choice."""
    remarks = []
    for position in range(len(names[family[0]].words)):
        counts = Counter(names[file].words[position] for file in family)
        word_before = names[family[0]].words[position - 1] if position > 0 else ""
        if len(counts) > 1 and _are_versions(counts, word_before):
            kept = _preferred_version(counts)
            family = [file for file in family if names[file].words[position] == kept]
            remarks.append(f"The files come in versions ({', '.join(counts)}). This takes {kept}.")
    return family, remarks


def _are_versions(words: Collection[str], word_before: str) -> bool:
    """Whether these distinct words make copies of a scan, and so are nothing to predict.

    `aal` and `cc200` do, as do `atlas-a` and `atlas-b`, or any words after `atlas_`. `rest` and
    `film` do not.
    """
    entity = _entity_prefix(tuple(words)).removesuffix("-")
    if word_before.lower() in _BEFORE_A_VERSION or entity in PROCESSING:
        return True
    differ_only_in_number = len({word.rstrip("0123456789") for word in words}) == 1
    if differ_only_in_number and len(words) > _MOST_NUMBERED_VERSIONS:
        return False
    known_versions = [word for word in words if _VERSION_WORDS.fullmatch(word)]
    return len(known_versions) >= len(words) / 2


def _preferred_version(counts: Counter[str]) -> str:
    """Return time series, from which all else can be computed, or else the commonest version."""

    def preference(word: str) -> tuple[bool, int, list[object]]:
        is_series = re.search(_SERIES_WORDS, word, re.IGNORECASE)
        return not is_series, -counts[word], natural_key(word)

    return min(counts, key=preference)


def _entity_prefix(words: Words) -> str:
    """Return the `key-` that all words start with, such as `run-`, or an empty text."""
    match = re.match(r"[a-z]+-", words[0])
    return match[0] if match and all(word.startswith(match[0]) for word in words) else ""


def _without_prefix(words: Words, prefix: str) -> Words:
    return tuple(word.removeprefix(prefix) for word in words)


def _name_placeholders(
    prefix_of_varying: dict[Words, str], known_ids: Words, table: TableColumns
) -> dict[Words, str]:
    """Return a different name for each position that varies, from the best evidence there is.

    That is a table's ids, then an entity or the words' look, then how they vary with the people.
    """
    names = {known_ids: "subject"} if known_ids in prefix_of_varying else {}
    for words, prefix in prefix_of_varying.items():
        name = _evident_name(words, prefix)
        if name and name not in names.values():
            names.setdefault(words, name)

    unnamed = [words for words in prefix_of_varying if words not in names]
    if "subject" not in names.values() and unnamed:
        most_varied = max(unnamed, key=lambda words: len(set(words)))
        has_digits = any(character.isdigit() for character in "".join(most_varied))
        # In run-01_rest and run-02_task, the word that is left is no person.
        if not names or has_digits:
            names[most_varied] = "subject"
            unnamed.remove(most_varied)

    people = _words_named("subject", names)
    for words in unnamed:
        name = _column_with(words, table, used=set(names.values()))
        if name is None:
            name = _unused(_guessed_name(words, people), taken=[*names.values(), *table])
        names[words] = name
    return names


def _evident_name(words: Words, prefix: str) -> str | None:
    """Return the name that a prefix (`task-`) or the words' look (`visit1`) gives, or None."""
    entity = prefix.removesuffix("-")
    if entity:
        return _ENTITY_COLUMNS.get(entity, entity)
    for name, look in _NAMES_BY_LOOK.items():
        if all(re.fullmatch(look, word, re.IGNORECASE) for word in words):
            return name
    return None


def _guessed_name(words: Words, people: Words | None) -> str:
    """Return a name for words that do not say what they are.

    Words that are fixed for each person are a `group`, or a `file_id` if no two people share one.
    Words that vary within a person are a `run` if they are numbers, and else a `condition`.
    """
    if any(map(is_group_of_people, words)):
        return "group"
    if people and not _varies_within(words, people):
        return "file_id" if len(set(words)) == len(set(people)) else "group"
    return "run" if "".join(words).isdigit() else "condition"


def _column_with(words: Words, table: TableColumns, used: set[str]) -> str | None:
    """Return the column with exactly these values, so that files and rows are joined on it too.

    Folders north and south match a column `Site` of North and South. Numbers match nothing, since
    any coded column may hold 1 and 2.
    """
    if "".join(words).isdigit():
        return None
    values = set(map(label_key, words))
    for name, cells in table.items():
        can_be_placeholder = name.isidentifier() and name.isascii() and name not in used
        if can_be_placeholder and values == set(map(label_key, cells)):
            return name
    return None


def _unused(name: str, taken: list[str]) -> str:
    """Return `name`, or if that is taken, the first free one of `name2`, `name3` and so on."""
    taken_keys = set(map(column_key, taken))
    candidate = name
    number = 1
    while candidate in taken_keys:
        number += 1
        candidate = f"{name}{number}"
    return candidate


def _before_the_id(
    prefix_of_varying: dict[Words, str], placeholders: dict[Words, str]
) -> dict[str, list[str]]:
    """Return the placeholders before {subject} that may have their own numbering of people.

    `{site}/{subject}` has one if an id occurs at both sites. An entity, a session or a run is none.
    """
    people = _words_named("subject", placeholders)
    if people is None:
        return {}
    values_by_name = {}
    for words, prefix in prefix_of_varying.items():
        if words == people:
            break
        name = placeholders[words]
        if not prefix and not has_role(name, RECORDING) and _varies_within(words, people):
            values_by_name[name] = sorted(set(words))
    return values_by_name


def _words_named(name: str, placeholders: dict[Words, str]) -> Words | None:
    return next((words for words in placeholders if placeholders[words] == name), None)


def _varies_within(words: Words, people: Words) -> bool:
    """Whether some person has files with different words."""
    return len(set(zip(people, words, strict=True))) > len(set(people))
