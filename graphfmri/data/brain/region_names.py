"""What a region's name says, whichever way a tool spells it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from graphfmri.data.table.columns import label_key

PLACEHOLDER = re.compile(r"v|x|var|col|column|row|unnamed:?")
"""What R, MATLAB and pandas put before the number of a column that has no name."""

_SIDE_BY_WORD = {
    "l": "left",
    "lh": "left",
    "left": "left",
    "r": "right",
    "rh": "right",
    "right": "right",
}
# Schaefer's `7Networks_`, Glasser's `_ROI` and FreeSurfer's `ctx-`. They are removed by name, since
# regions that were added to those atlases lack them, so that not all names share them.
_DECORATION = re.compile(r"^x?1?7networks[\W_]|[\W_]roi$|^ctx[\W_]")
# `LeftInsula` and `InsulaLeft`. One letter is no side there: `rACC` is rostral.
_JOINED_SIDE = re.compile(
    r"(?<![a-zA-Z])([Ll]eft|[Rr]ight|lh|rh)(?=[A-Z])|(?<=[a-zA-Z\d])(Left|Right)(?![a-z])"
)
_SEPARATORS = re.compile(r"(?:[^\w']|_)+")
_WORD_OR_NUMBER = re.compile(r"\d+|\D+")
_NUMBERED = re.compile(r"(?P<stem>\D*)(?P<number>\d+)(?P<ending>[\W_]*(roi)?)")
_BACKGROUND = re.compile(
    r"background|unknown|none|null|nan|n a|(medial ?)?wall|mw|no (label|region)"
    r"|un(labell?ed|assigned|defined)"
)


def is_background(name: str) -> bool:
    """Return whether this is what atlases call the label 0: `???` and `L_unknown`, but not `V1`."""
    if not name.strip() or "???" in name:
        return True
    _, words = _side_and_words(name)
    return bool(_BACKGROUND.fullmatch(" ".join(words)))


@dataclass(frozen=True)
class Numbering:
    """Names that are no more than numbers."""

    numbers: list[int]
    stem: str = ""
    """The word before every number, such as `roi`."""

    @property
    def counts(self) -> bool:
        """Whether these are the numbers from 0 or from 1 on, in any order."""
        first = min(self.numbers)
        return first <= 1 and sorted(self.numbers) == list(range(first, first + len(self.numbers)))

    @property
    def ascends(self) -> bool:
        return self.numbers == sorted(self.numbers)


def numbering_of(names: Sequence[str]) -> Numbering | None:
    """Return the numbers of names that differ in nothing else, or None.

    `2001, 2002` and `ROI_01, ROI_02` are numberings. `Vis_1, Default_1` is not.
    """
    numbers = []
    stems = set()
    for name in names:
        match = _NUMBERED.fullmatch(label_key(name))
        if match is None:
            return None
        numbers.append(int(match["number"]))
        stems.add(_SEPARATORS.sub("", match["stem"]))
    return Numbering(numbers, stems.pop()) if len(stems) == 1 else None


@dataclass(frozen=True)
class Essence:
    """What tells a region from the others of its list."""

    side: str
    """`left`, `right`, or empty where the name does not say."""
    rest: str
    """Its other words and numbers, in lower case and run together, as in `vis1.`."""


def essences(names: Sequence[str]) -> tuple[list[Essence], set[str]]:
    """Return each name's essence, and the words that all names begin or end with.

    Case, separators, leading zeros and the way to write the side do not count, so
    `7Networks_LH_Vis_01` and `Vis 1 (left)` have one essence. `LH_Vis_1` and `RH_Vis_1` do not.
    """
    sides, words_by_name = zip(*map(_side_and_words, names), strict=True)
    beginning = _shared_beginning(words_by_name)
    remainders = [words[len(beginning) :] for words in words_by_name]
    ending = _shared_beginning([remainder[::-1] for remainder in remainders])
    middles = [remainder[: len(remainder) - len(ending)] for remainder in remainders]
    rests = map(_run_together, middles)
    return list(map(Essence, sides, rests)), {*beginning, *ending}


def _run_together(words: list[str]) -> str:
    """Return the words as one. A point after each number keeps `9-46` apart from `946`."""
    return "".join(f"{word}." if word.isdecimal() else word for word in words)


def _shared_beginning(words_by_name: Sequence[list[str]]) -> list[str]:
    """Return the words with which all these lists begin."""
    beginning = []
    for nth_words in zip(*words_by_name, strict=False):
        if len(set(nth_words)) > 1:
            break
        beginning.append(nth_words[0])
    return beginning


def _side_and_words(name: str) -> tuple[str, list[str]]:
    """Return the hemisphere that a name mentions first, and its other words and numbers.

    `7Networks_LH_Vis_01` gives `left`, with `vis` and `1`. `rACC` gives no side, with `racc`.
    """
    spaced = _JOINED_SIDE.sub(r" \g<0> ", name)
    parts = _SEPARATORS.split(_DECORATION.sub("", label_key(spaced)))
    side_words = [part for part in parts if part in _SIDE_BY_WORD]
    side = ""
    if side_words:
        side = _SIDE_BY_WORD[side_words[0]]
        parts.remove(side_words[0])
    return side, [label_key(word) for part in parts for word in _WORD_OR_NUMBER.findall(part)]
