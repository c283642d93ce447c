"""Sentences that hold for some variants, merged so that each is said once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from graphfmri.errors import list_in_words
from graphfmri.report.text.display_names import Labels

_MOST_NAMED_VARIANTS = 3


@dataclass(frozen=True)
class Remark:
    """Something to know about one variant."""

    statement: str
    """One sentence without its full stop, so that the variants can be named at its end."""
    explanation: str = ""
    """Whole sentences that follow."""
    is_detail: bool = False
    """Whether it has no bearing on trusting the scores, so that the terminal can leave it out."""

    def text(self, which_variants: str = "") -> str:
        """Return the sentences, with words such as `in 'Ridge'` in brackets after the first."""
        brackets = f" ({which_variants})" if which_variants else ""
        return f"{self.statement}{brackets}. {self.explanation}".rstrip()


def merged(
    by_variant: Mapping[str, Iterable[Remark]], labels: Labels, with_details: bool = True
) -> list[str]:
    """Return the text of each remark once, with its variants unless it holds for all of them."""
    holders: dict[Remark, list[str]] = {}
    for name, remarks in by_variant.items():
        for remark in dict.fromkeys(remarks):
            holders.setdefault(remark, []).append(name)
    return [
        remark.text(_which_variants(names, list(by_variant), labels))
        for remark, names in holders.items()
        if with_details or not remark.is_detail
    ]


def _which_variants(names: list[str], all_names: list[str], labels: Labels) -> str:
    """Return the fewest words that pick out these variants, or none if they are all."""
    others = [name for name in all_names if name not in names]
    if not others:
        return ""
    if len(others) < len(names) and len(others) <= _MOST_NAMED_VARIANTS:
        return f"except in {_quoted(others, labels)}"
    if len(names) <= _MOST_NAMED_VARIANTS:
        return f"in {_quoted(names, labels)}"

    phrases = {name: labels.variant(name).split(", ") for name in all_names}
    for phrase in phrases[names[0]]:
        if [name for name in all_names if phrase in phrases[name]] == names:
            return f"in the {len(names)} variants with '{phrase}'"
    return f"in {len(names)} of the {len(all_names)} variants, such as {_quoted(names[:1], labels)}"


def _quoted(names: list[str], labels: Labels) -> str:
    return list_in_words([f"'{labels.variant(name)}'" for name in names])
