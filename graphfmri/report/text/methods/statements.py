"""What one variant says of itself, and the words that all sections use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from graphfmri.errors import list_in_words, plural
from graphfmri.options import Citation, Detail, Options, Part, Phrase, phrase

DEPENDING = "depending on the variant,"
_PLAIN_UNITS = ("subject", "sample", "run", "session", "visit", "block", "family", "pair", "site")
_SMALL_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class Lead(NamedTuple):
    """How a sentence begins, before one phrase or before a list of alternatives."""

    one: str = ""
    several: str = DEPENDING
    """`{}` stands for their number."""
    conjunction: str = "or"
    joint: str = ""
    """If not empty, this joins it to the sentence before, in place of `one`, where both hold for
    all variants."""


_NO_LEAD = Lead()
AND = Lead(joint=", and")
"""For a clause that may continue the sentence before."""


@dataclass(frozen=True)
class Statement:
    """One sentence about one variant, without its capital and its full stop."""

    phrase: Phrase
    topic: str = ""
    """What was chosen, as a noun that can follow "no". Empty for a fact that was not chosen."""
    lead: Lead = _NO_LEAD
    is_main: bool = False
    """Whether its topic is the graph, the features or the model, by which others are explained."""
    files: tuple[Path, ...] = ()
    """The user's files behind it. They are never named, but tell like phrases apart."""

    def within(self, member: str) -> "Statement":
        """Return the statement as one about a member of a pool."""
        parts = (f"in {quoted(member)},", *self.phrase.parts)
        topic = self.topic and f"{self.topic} in {quoted(member)}"
        return replace(self, phrase=Phrase(self.phrase.name, parts), topic=topic, lead=_NO_LEAD)


def choice(topic: str, *parts: Part | None, name: str = "", lead: Lead = _NO_LEAD) -> Statement:
    """Return a clause on something that the config chose. `name` refers to this way of doing it."""
    return Statement(phrase(name or topic, *parts), topic=topic, lead=lead)


def fact(*parts: Part | None, lead: Lead = _NO_LEAD) -> Statement:
    """Return a clause on something that follows from the data, or from other choices."""
    return Statement(phrase("", *parts), lead=lead)


class References:
    """The works that a text cites. Citing is the only way in, so text and list always agree."""

    def __init__(self) -> None:
        self._works: set[Citation] = set()

    def cite(self, *works: Citation) -> str:
        """Return words such as `(Johnson et al. 2007; Fortin et al. 2017)`."""
        self._works.update(works)
        return f"({'; '.join(work.short for work in works)})"

    def listed(self) -> list[str]:
        """Return the full references, alphabetically."""
        return sorted(work.full for work in self._works)


def files_of(options: Options) -> tuple[Path, ...]:
    """Return the paths among a section's own keys."""
    return tuple(value for _, value in options if isinstance(value, Path))


def quoted(name: object) -> str:
    """Return the user's own word for a column or a value, in quotation marks."""
    return f"“{name}”"


def quoted_list(names: Iterable[object], conjunction: str = "and") -> str:
    """Return words such as `“age” and “sex”`."""
    return list_in_words(map(quoted, names), conjunction)


def unit_noun(unit_name: str) -> str:
    """Return a noun for what goes into a fold whole: `subject`, `run` or `“fam_id” group`."""
    return unit_name if unit_name in _PLAIN_UNITS else f"{quoted(unit_name)} group"


def number(value: str | float) -> str:
    """Return `6,216` or `0.5`. Text stays as it is."""
    return value if isinstance(value, str) else f"{value:,.10g}"


def spelt_out(count: int) -> str:
    """Return `three`, but `12`."""
    return _SMALL_NUMBERS[count] if count < len(_SMALL_NUMBERS) else number(count)


def so_many(count: int, noun: str) -> str:
    """Return `1 sample` or `2,959 samples`."""
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def count_of(lead: str, count: int, noun: str) -> Detail:
    """Return a detail such as `from 27 subjects`, or for two studies `from 27 or 30 subjects`."""
    return Detail(f"{lead} {{}} {noun if count == 1 else plural(noun)}".strip(), count)


def span(values: Iterable[float]) -> str:
    """Return `1.5 to 3`, or `2` if all values are equal. There must be at least one."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(number(round(end, 4)) for end in (ordered[0], ordered[-1])))


def sentence(clause: str) -> str:
    """Return the clause with a capital and a full stop."""
    return f"{clause[0].upper()}{clause[1:]}."
