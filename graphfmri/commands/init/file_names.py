"""File names as words, and which of those are the ids of a table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from graphfmri.commands.init.folder_contents import Tables, id_column
from graphfmri.commands.init.likely_targets import is_named_like_a_target
from graphfmri.data.sources.bids_names import stem
from graphfmri.data.table.columns import id_key
from graphfmri.data.table.roles import SAVED_INDEX, has_role, holds_ids

_FILES_TO_JUDGE_BY = 500
"""About this many names are compared with the tables, which keeps a large folder quick."""
_MOST_WORDS_IN_AN_ID = 4
"""ABIDE's `UCLA_1_0051201` has three."""


@dataclass(frozen=True)
class Name:
    """A file's path within the data's folder, as words. `p1/rest_a.txt` has p1, rest and a."""

    words: tuple[str, ...]
    separators: tuple[str, ...]
    """What follows each word; the extension follows the last."""

    @classmethod
    def of(cls, path: Path, folder: Path) -> Self:
        """Return the path split at slashes, underscores and spaces.

        A stem that has none of those is split at dashes and dots: `p01-rest`, but not `sub-01`.
        """
        file_stem = stem(path)
        extension = path.name.removeprefix(file_stem)
        relative = path.parent.relative_to(folder) / file_stem
        pieces = re.split(r"([/_ ])", relative.as_posix())
        is_one_word = not re.search("[_ ]", file_stem)
        is_one_entity = re.match(r"(sub|run|ses)-[^-]*$", file_stem)
        if is_one_word and not is_one_entity:
            pieces[-1:] = re.split(r"([-.])", file_stem)
        return cls(words=tuple(pieces[::2]), separators=(*pieces[1::2], extension))


@dataclass(frozen=True)
class IdPlace:
    """Where names hold the id: in all but so many words at either end, or only in its digits.

    Both ends are counted since ids differ in length, as `NYU_0050952` and `UM_1_0050272` do.
    """

    n_before: int
    n_after: int
    digits_only: bool = False

    def id_in(self, name: Name) -> str | None:
        """Return the text at this place, or None if that is empty, long or spans folders.

        With `digits_only`, `s007` gives `007`, and `s7r2` gives None.
        """
        n_words = len(name.words) - self.n_before - self.n_after
        if not 0 < n_words <= _MOST_WORDS_IN_AN_ID:
            return None
        span = slice(self.n_before, self.n_before + n_words)
        if "/" in name.separators[span][:-1]:
            return None
        text = _joined(name.words[span], name.separators[span])
        if not self.digits_only:
            return text
        one_number = re.fullmatch(r"\D*(\d+)\D*", text)
        return one_number[1] if one_number and n_words == 1 else None

    def with_id_as_one_word(self, name: Name) -> Name:
        """Return the name with its id as a word of its own, wherever in the path that occurs."""
        person = self.id_in(name)
        if person is None:
            return name
        if self.digits_only:
            return _with_digits_split_off(name, name.words[self.n_before], digits=person)
        return _with_words_merged(name, person, len(name.words) - self.n_before - self.n_after)


def _joined(words: tuple[str, ...], separators: tuple[str, ...]) -> str:
    """Return the words with their separators between them, and none after the last."""
    between = (*separators[:-1], "")
    return "".join(word + separator for word, separator in zip(words, between, strict=True))


def _with_digits_split_off(name: Name, word_with_id: str, digits: str) -> Name:
    """Return the name with each such word as three: `s007` becomes `s`, `007` and an empty one."""
    head, _, tail = word_with_id.partition(digits)
    words: list[str] = []
    separators: list[str] = []
    for word, separator in zip(name.words, name.separators, strict=True):
        if word == word_with_id:
            words += [head, digits, tail]
            separators += ["", "", separator]
        else:
            words.append(word)
            separators.append(separator)
    return Name(tuple(words), tuple(separators))


def _with_words_merged(name: Name, text: str, n_words: int) -> Name:
    """Return the name with each run of `n_words` that spells `text`, such as `NAP_003`, as one."""
    words = name.words
    separators = name.separators
    # From the end, so that a merge moves none of the words that are still to come.
    for start in reversed(range(len(words) - n_words + 1)):
        stop = start + n_words
        if stop <= len(words) and _joined(words[start:stop], separators[start:stop]) == text:
            words = (*words[:start], text, *words[stop:])
            separators = (*separators[:start], *separators[stop - 1 :])
    return Name(words, separators)


@dataclass(frozen=True)
class Join:
    """A table's column of ids, and where the files' names hold them."""

    table: Path
    column: str
    place: IdPlace


class _Merit(NamedTuple):
    """What speaks for a join. Joins are compared by these fields in turn."""

    table_has_likely_target: bool
    n_people: int
    """Less one if the column is not named like ids, so that it loses a tie."""
    is_id_column: bool
    n_files: int


def find_join(names: list[Name], tables: Tables) -> Join | None:
    """Return the column whose values the most files have in one place of their names, or None.

    Files `s01.txt` to `s20.txt` join a column of 1 to 20, whatever its name. They join no column
    of 18 to 40, since under half of the ids are shared.
    """
    joins = dict(_possible_joins(names, tables))
    return max(joins, key=joins.__getitem__, default=None)


def _possible_joins(names: list[Name], tables: Tables) -> Iterator[tuple[Join, _Merit]]:
    """Yield each column and place that share over half of the ids of the one that has fewer."""
    ids_by_place = _ids_by_place(names[:: max(len(names) // _FILES_TO_JUDGE_BY, 1)])
    for path, table in tables.items():
        has_likely_target = any(map(is_named_like_a_target, table))
        people_column = id_column(table)
        for column in table:
            cells = table[column].dropna()
            table_ids = set(map(id_key, cells))
            may_hold_ids = holds_ids(column) or len(table_ids) == len(cells)
            if has_role(column, SAVED_INDEX) or not may_hold_ids:
                continue
            is_named_like_ids = column == people_column or holds_ids(column)
            for place, file_ids in ids_by_place.items():
                n_people = len(table_ids.intersection(file_ids))
                if n_people < 2 or n_people <= min(len(table_ids), len(set(file_ids))) / 2:
                    continue
                merit = _Merit(
                    table_has_likely_target=has_likely_target,
                    n_people=n_people if is_named_like_ids else n_people - 1,
                    is_id_column=column == people_column,
                    n_files=sum(key in table_ids for key in file_ids),
                )
                yield Join(path, column, place), merit


def _ids_by_place(names: list[Name]) -> dict[IdPlace, list[str]]:
    """Return each place at which the names differ, with the `id_key` of each name that has it.

    Of equally good places the first wins: whole words before digits, and short ids before long.
    """
    most_words = max(len(name.words) for name in names)
    places = [
        IdPlace(n_before=n_before, n_after=n_outside - n_before, digits_only=digits_only)
        for digits_only in (False, True)
        for n_outside in reversed(range(most_words))
        for n_before in range(n_outside + 1)
    ]
    ids_by_place = {}
    for place in places:
        keys = [id_key(text) for text in map(place.id_in, names) if text]
        if len(set(keys)) > 1:
            ids_by_place[place] = keys
    return ids_by_place
