"""One topic of the methods paragraph, with what each variant says of it.

Phrases that differ only in their values are said together, as in `with 4 or 6 filters`.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from graphfmri.errors import list_in_words
from graphfmri.options import Detail, Phrase, Setting
from graphfmri.report.text.methods.products import as_products
from graphfmri.report.text.methods.statements import Lead, number, spelt_out

Option = Phrase | None
"""What a variant chose: its phrase without the details, or None if it did without."""

_MOST_DETAILS_LISTED = 4  # more counts than this are given as a range


@dataclass(frozen=True, eq=False)
class Topic:
    """Variants are known by their positions in the config."""

    name: str
    """As in `Statement.topic`."""
    lead: Lead
    is_main: bool
    phrases: dict[int, Phrase | None]
    """For each variant that its section applies to; None if that says nothing of it."""

    @cached_property
    def options(self) -> dict[int, Option]:
        """What each of those variants chose."""
        return {
            variant: phrase and _without_details(phrase) for variant, phrase in self.phrases.items()
        }

    @cached_property
    def distinct(self) -> list[Option]:
        """The different options, as they first appear."""
        return list(dict.fromkeys(self.options.values()))

    def variants_with(self, option: Option) -> list[int]:
        """Return the variants that chose this option."""
        return [variant for variant, chosen in self.options.items() if chosen == option]

    def texts(self, variants: Iterable[int]) -> list[str]:
        """Return the alternatives among what these variants say, without their lead."""
        phrases = [phrase for variant in variants if (phrase := self.phrases[variant])]
        return [_said_together(group) for group in _groups(phrases)]

    def clause(self, variants: Iterable[int]) -> str:
        """Return what these variants say, of which at least one must say something."""
        texts = self.texts(variants)
        if len(texts) == 1:
            return f"{self.lead.one} {texts[0]}".strip()
        *others, last = (f"({place}) {text}" for place, text in enumerate(texts, start=1))
        lead = self.lead.several.format(spelt_out(len(texts)))
        return f"{lead} {'; '.join(others)}; {self.lead.conjunction} {last}"

    def label(self, options: Collection[Option]) -> str:
        """Return a few words for some of its options, as in `ridge or the lasso (α = 1)`."""
        labels = []
        for option in self.distinct:
            if option not in options:
                continue
            if option is None:
                labels.append(f"no {self.name}")
                continue
            namesakes = [other for other in self.distinct if other and other.name == option.name]
            if all(other in options for other in namesakes):
                labels.append(option.name)
            else:
                settings = _what_sets_apart(option, namesakes)
                names_itself = option.name in settings  # as `subband 2` does
                labels.append(settings if names_itself else f"{option.name} ({settings})")
        return list_in_words(dict.fromkeys(labels), "or")


def _without_details(phrase: Phrase) -> Phrase:
    parts = tuple(part for part in phrase.parts if not isinstance(part, Detail))
    return Phrase(phrase.name, parts)


def form_of(phrase: Phrase) -> Hashable:
    """Return what phrases have in common if they can be said together.

    A setting that is a list itself counts in full, since `a or b or c` would not show where one
    variant's list ends.
    """
    form: list[Hashable] = [phrase.name]
    for part in phrase.parts:
        if isinstance(part, str) or (isinstance(part, Setting) and _is_a_list(part.value)):
            form.append(part)
        else:
            form.append((isinstance(part, Setting), part.wording))
    return tuple(form)


def _is_a_list(value: str | float) -> bool:
    return isinstance(value, str) and (" and " in value or " or " in value)


def _settings(phrase: Phrase) -> tuple[Setting, ...]:
    return tuple(part for part in phrase.parts if isinstance(part, Setting))


def _groups(phrases: Sequence[Phrase]) -> list[list[Phrase]]:
    """Return the phrases in groups of one form, within which every mix of the settings occurs."""
    by_form = defaultdict(list)
    for phrase in dict.fromkeys(phrases):
        by_form[form_of(phrase)].append(phrase)
    groups = []
    for alike in by_form.values():
        for product in as_products(map(_settings, alike)):
            groups.append([phrase for phrase in alike if _lies_in(_settings(phrase), product)])
    return groups


def _lies_in(row: Sequence[Setting], product: Sequence[Collection[Setting]]) -> bool:
    return all(value in values for value, values in zip(row, product, strict=True))


def _said_together(phrases: Sequence[Phrase]) -> str:
    """Return the text of phrases of one form, with all their values in each place."""
    text = ""
    for parts in zip(*(phrase.parts for phrase in phrases), strict=True):
        first = parts[0]
        if isinstance(first, str):
            words = first
        else:
            values = list(dict.fromkeys(part.value for part in parts))
            words = first.wording.format(_values_in_words(values, isinstance(first, Detail)))
        text += words if words[0] in ",;:" else f" {words}"
    return text.strip()


def _values_in_words(values: list[str | float], may_be_a_range: bool) -> str:
    are_numbers = not any(isinstance(value, str) for value in values)
    if may_be_a_range and are_numbers and len(values) > _MOST_DETAILS_LISTED:
        return f"{number(min(values))} to {number(max(values))}"
    return list_in_words(map(number, values), "or")


def _what_sets_apart(option: Phrase, namesakes: Sequence[Phrase]) -> str:
    """Return those of its settings that some other option of its name lacks."""
    words = [
        setting.wording.format(number(setting.value)).strip(", ()")
        for setting in _settings(option)
        if not all(setting in other.parts for other in namesakes)
    ]
    return ", ".join(words) or "plain"
