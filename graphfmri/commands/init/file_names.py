"""File names as words, and which of those are the ids of a table."""

import re
from dataclasses import dataclass
from pathlib import Path

from graphfmri.commands.init.folder_contents import Tables, id_column
from graphfmri.commands.init.likely_targets import is_likely
from graphfmri.data.sources.companions import stem
from graphfmri.data.table.columns import id_key
from graphfmri.data.table.roles import SAVED_INDEX, has_role, holds_ids

_FILES_TO_JUDGE_BY = 500
_LONGEST_ID = 4  # words


@dataclass(frozen=True)
class Name:
    words: tuple[str, ...]
    separators: tuple[str, ...]
    """What follows each word; the extension follows the last."""

    @classmethod
    def of(cls, path: Path, folder: Path) -> "Name":
        name = stem(path)
        parts = re.split(r"([/_ ])", (path.parent.relative_to(folder) / name).as_posix())
        if len(re.split("[_ ]", name)) == 1 and not re.match(r"(sub|run|ses)-[^-]*$", name):
            parts[-1:] = re.split(r"([-.])", name)
        return cls(tuple(parts[::2]), (*parts[1::2], path.name.removeprefix(name)))


@dataclass(frozen=True)
class Place:
    """Where names hold the id: all but so many words at either end, or only its digits."""

    before: int
    after: int
    digits_only: bool = False

    def text(self, name: Name) -> str | None:
        span = slice(self.before, len(name.words) - self.after)
        words, between = name.words[span], name.separators[span][:-1]
        if not 0 < len(words) <= _LONGEST_ID or "/" in between or self.after > len(name.words):
            return None
        text = "".join(map("".join, zip(words, [*between, ""], strict=True)))
        if not self.digits_only:
            return text
        match = re.fullmatch(r"\D*(\d+)\D*", text)
        return match[1] if match and len(words) == 1 else None

    def as_one_word(self, name: Name) -> Name:
        """The name with its id as a single word, wherever that occurs."""
        text = self.text(name)
        if text is None:
            return name
        if self.digits_only:
            at = self.before
            head, _, tail = name.words[at].partition(text)
            same = [n for n, word in enumerate(name.words) if word == name.words[at]]
            words = [(head, text, tail) if n in same else (w,) for n, w in enumerate(name.words)]
            ends = [("", "", s) if n in same else (s,) for n, s in enumerate(name.separators)]
            return Name(sum(words, ()), sum(ends, ()))
        pairs, size = (
            list(zip(name.words, name.separators, strict=True)),
            len(name.words) - self.after - self.before,
        )
        for start in reversed(range(len(pairs) - size + 1)):
            span = pairs[start : start + size]
            if len(span) == size and "".join(map("".join, span)).removesuffix(span[-1][1]) == text:
                pairs[start : start + size] = [(text, span[-1][1])]
        return Name(*zip(*pairs, strict=True))


@dataclass(frozen=True)
class Join:
    table: Path
    column: str
    place: Place


def find_join(names: list[Name], tables: Tables) -> Join | None:
    """The column whose values the most files have in one place of their names."""
    names = names[:: max(len(names) // _FILES_TO_JUDGE_BY, 1)]
    longest = max(len(name.words) for name in names)
    ids = {
        place: [id_key(text) for name in names if (text := place.text(name))]
        for digits_only in (False, True)
        for total in reversed(range(longest))
        for before in range(total + 1)
        if (place := Place(before, total - before, digits_only))
    }
    ids = {place: keys for place, keys in ids.items() if len(set(keys)) > 1}
    best, found = (False, 0, False, 0), None
    for path, table in tables.items():
        for column in table:
            cells = table[column].dropna()
            known, named = set(map(id_key, cells)), column == id_column(table)
            if has_role(column, SAVED_INDEX) or not (holds_ids(column) or len(known) == len(cells)):
                continue
            for place, keys in ids.items():
                people, files = known.intersection(keys), sum(key in known for key in keys)
                fits = 2 * len(people) > min(len(known), len(set(keys))) and len(people) > 1
                rank = (
                    any(map(is_likely, table)),
                    len(people) if named or holds_ids(column) else len(people) - 1,
                    named,
                    files,
                )
                if fits and rank > best:
                    best, found = rank, Join(path, column, place)
    return found
