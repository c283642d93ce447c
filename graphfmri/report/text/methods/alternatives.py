"""The statements of all variants as sentences: what they share once, and what differs as a list.

A topic in which variants differ is a *factor*, unless another factor settles it. Z-scoring goes
with the kind of features, say, and then reads "With graph wavelets, we z-scored each feature".
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from pathlib import Path

from graphfmri.errors import list_in_words
from graphfmri.options import Phrase, Setting
from graphfmri.report.text.methods.statements import DEPENDING, Statement, sentence
from graphfmri.report.text.methods.topics import Topic, form_of

Section = Sequence[list[Statement] | None]
"""Each variant's statements, or None if the section does not apply to it."""


class Alternatives:
    """The sections of a paragraph, by name. Variants are known by their positions in the config."""

    def __init__(self, sections: Mapping[str, Section]) -> None:
        self._topics = {name: _topics_of(section) for name, section in sections.items()}
        in_order = [topic for topics in self._topics.values() for topic in topics]
        choices = [topic for topic in in_order if topic.name and len(topic.distinct) > 1]
        factors = [topic for topic in choices if topic.is_main]
        for topic in choices:
            if not any(_settles(factor, topic) for factor in factors):
                factors.append(topic)
        self.factors = [topic for topic in choices if topic in factors]
        """In the order of the text."""

    def sentences(self, *sections: str) -> list[str]:
        """Return the sentences of these sections."""
        clauses: list[str] = []
        may_continue = False
        for topic in (topic for name in sections for topic in self._topics[name]):
            texts = topic.texts(topic.phrases)
            is_said_by_all = len(topic.distinct) == 1 and len(texts) == 1
            if may_continue and is_said_by_all and topic.lead.joint:
                clauses[-1] += f"{topic.lead.joint} {texts[0]}"
            else:
                clauses += self._clauses(topic)
            may_continue = is_said_by_all
        return [sentence(clause) for clause in clauses]

    def of_variant(self, variant: int) -> str:
        """Return what sets a variant apart, as in `ridge and no ComBat`; empty if nothing does."""
        labels = [
            factor.label([factor.options[variant]])
            for factor in self.factors
            if variant in factor.options
        ]
        return list_in_words(labels) if labels else ""

    def _clauses(self, topic: Topic) -> Iterator[str]:
        if len(topic.distinct) == 1:
            yield topic.clause(topic.phrases)
        elif topic in self.factors:
            clause = topic.clause(topic.phrases)
            if None in topic.distinct:
                yield f"in some variants, {clause}"
            elif len(topic.texts(topic.phrases)) == 1:  # or its "or" might be read as one choice
                yield f"{DEPENDING} {clause}"
            else:
                yield clause
        else:
            yield from self._conditional_clauses(topic)

    def _conditional_clauses(self, topic: Topic) -> list[str]:
        """Return a clause for each option of a topic that is no factor, saying when it holds."""
        cases = []
        for option in filter(None, topic.distinct):
            variants = topic.variants_with(option)
            cases.append((self._condition(variants, among=topic.phrases), topic.clause(variants)))
        if len(cases) == len(topic.distinct) == 2:
            # The case that is quicker to name, and then "otherwise".
            (condition, clause), (_, other) = sorted(cases, key=lambda case: len(case[0]))
            return [f"{condition}, {clause}; otherwise, {other}"]
        return [f"{condition}, {clause}" for condition, clause in cases]

    def _condition(self, variants: Collection[int], among: Collection[int]) -> str:
        """Return words such as `with ridge` that pick out exactly these variants."""
        others = set(among) - set(variants)
        for factor in self.factors:
            if not all(variant in factor.options for variant in variants):
                continue
            theirs = {factor.options[variant] for variant in variants}
            not_theirs = {factor.options[other] for other in others if other in factor.options}
            if theirs & not_theirs or not not_theirs:
                continue
            label = factor.label(theirs)
            exceptions = factor.label(not_theirs)
            covers_all = others <= factor.options.keys()
            if covers_all and len(theirs) > 2 and len(exceptions) < len(label):
                return f"except with {exceptions}"
            return f"with {label}"
        return "in some variants"


def _settles(factor: Topic, topic: Topic) -> bool:
    """Return whether a variant's option in `factor` tells which it has in `topic`."""
    if not topic.options.keys() <= factor.options.keys():
        return False
    pairs = {(factor.options[variant], option) for variant, option in topic.options.items()}
    return len(pairs) == len({of_factor for of_factor, _ in pairs})


def _topics_of(section: Section) -> list[Topic]:
    """Return the section's topics, in an order that agrees with each variant's own."""
    order: list[Hashable] = []
    said: dict[Hashable, dict[int, Statement]] = defaultdict(dict)
    for variant, statements in enumerate(section):
        place = 0
        for statement in statements or ():
            key = statement.topic or form_of(statement.phrase)
            if key not in said:
                order.insert(place, key)
            place = order.index(key) + 1
            said[key][variant] = statement

    applying = [variant for variant, statements in enumerate(section) if statements is not None]
    topics = []
    for key in order:
        first = next(iter(said[key].values()))
        phrases = _with_files_numbered(said[key])
        topics.append(
            Topic(
                name=first.topic,
                lead=first.lead,
                is_main=first.is_main,
                phrases={variant: phrases.get(variant) for variant in applying},
            )
        )
    return topics


def _with_files_numbered(statements: dict[int, Statement]) -> dict[int, Phrase]:
    """Return each variant's phrase. Those of one name but of different files get `(no. 2)`."""
    files_by_name: dict[str, list[tuple[Path, ...]]] = defaultdict(list)
    for statement in statements.values():
        if statement.files not in files_by_name[statement.phrase.name]:
            files_by_name[statement.phrase.name].append(statement.files)
    phrases = {}
    for variant, statement in statements.items():
        phrase = statement.phrase
        files = files_by_name[phrase.name]
        if len(files) > 1:
            numbering = Setting("(no. {})", files.index(statement.files) + 1)
            phrase = Phrase(phrase.name, (*phrase.parts, numbering))
        phrases[variant] = phrase
    return phrases
