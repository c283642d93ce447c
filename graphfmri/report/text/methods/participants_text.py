"""Whose data were analysed: the source, the user's filters, the exclusions and the target."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from graphfmri.data.sources.dataset import Dataset, Range
from graphfmri.data.sources.pooled import MEMBER
from graphfmri.data.study.samples.nuisance import site_names
from graphfmri.data.study.select import Selection
from graphfmri.data.study.study import OutOfRange, Sample, Study, Unlabelled
from graphfmri.data.table.columns import column_key, label_key, optional_column
from graphfmri.data.table.roles import PERSON, has_role
from graphfmri.errors import list_in_words, plural
from graphfmri.options import Cite, Detail, Part, Phrase, Setting, phrase
from graphfmri.report.anonymous import may_name_people
from graphfmri.report.text.display_names import Labels
from graphfmri.report.text.methods.statements import (
    Lead,
    Statement,
    choice,
    count_of,
    fact,
    files_of,
    quoted,
    quoted_list,
    so_many,
    span,
    spelt_out,
)

_MOST_NAMED_CLASSES = 8
_AFTER_THE_SOURCE = Lead(one="the data comprised", joint=", comprising")
_AFTER_CHOICES = Lead(one="the final data comprised")
_LISTED_NOUNS = {"series": "scan", "map": "map", "matrix": "connectome"}


def describe_participants(
    selection: Selection, study: Study, lead: Lead, cite: Cite
) -> Iterator[Statement]:
    """Yield statements from the source to the final numbers. `lead` introduces the source."""
    files = tuple(path for part in selection.parts for path in files_of(part.dataset))
    yield Statement(_source(selection, cite), topic="dataset", lead=lead, files=files)
    choices = for_members(selection, lambda member: _describe_columns(member, study))
    if selection.members:
        choices += for_members(
            selection, lambda member: _describe_filters(member, selection, study)
        )
    choices += _describe_filters(selection, selection, study)
    choices += _describe_exclusions(study)
    yield from choices
    yield fact(
        count_of("", len(study.samples), sample_noun(study)),
        *_subjects(selection, study),
        lead=_AFTER_CHOICES if choices else _AFTER_THE_SOURCE,
    )
    if selection.dataset.site == "none":
        yield choice("disregard of sites", "we did not distinguish between sites")


def for_members(
    selection: Selection, describe: Callable[[Selection], Iterable[Statement]]
) -> list[Statement]:
    """Return the statements on a plain dataset, or on a pool's members: once if all say it."""
    if not selection.members:
        return list(describe(selection))
    said = {name: list(describe(member)) for name, member in selection.members.items()}
    statements = [
        statement if all(statement in other for other in said.values()) else statement.within(name)
        for name, of_member in said.items()
        for statement in of_member
    ]
    return list(dict.fromkeys(statements))


def sample_noun(study: Study) -> str:
    """Return what a sample is, such as `scan` or `window`."""
    dataset = study.dataset
    if dataset.window:
        return "window"
    if dataset.events and dataset.events.unit == "block":
        return "block"
    return "sample" if dataset.events or dataset.combine else _LISTED_NOUNS[study.kind]


def values_in_words(
    column: str, values: Sequence[str | None], selection: Selection, study: Study
) -> str:
    """Return `“NYU” or “USM”`, or only `one of 11 listed values` if they may name people."""
    if may_name_people(column, values, study, id_column=selection.subject):
        return "one listed value" if len(values) == 1 else f"one of {len(values)} listed values"
    return list_in_words(("missing" if value is None else quoted(value) for value in values), "or")


def _source(selection: Selection, cite: Cite) -> Phrase:
    if not selection.members:
        return selection.dataset.in_words(selection.listing, cite)
    parts: list[Part] = [f"{spelt_out(len(selection.members))} pooled datasets:"]
    for place, (name, member) in enumerate(selection.members.items()):
        parts.append(f"{'; ' if place else ''}{quoted(name)}, that is,")
        parts += member.dataset.in_words(member.listing, cite).parts
    return phrase(f"the pool of {quoted_list(selection.members)}", *parts)


def _describe_columns(selection: Selection, study: Study) -> Iterator[Statement]:
    """Yield how a plain dataset's table was read, where the config had to say."""
    dataset = selection.dataset
    if dataset.rename:
        pairs = (f"{quoted(old)} as {quoted(new)}" for old, new in dataset.rename.items())
        yield choice("renaming", "we refer to the variable", Setting("{}", list_in_words(pairs)))
    if dataset.missing:
        yield choice(
            "missing codes", Setting("we read {} as missing", quoted_list(dataset.missing))
        )
    columns = [*dataset.naming_columns, dataset.id_column] if dataset.id_column else []
    if len(columns) > 1:
        names = Setting("{}", quoted_list(columns))
        yield choice("subject identifier", "a subject was identified by", names, "together")
    elif columns and not has_role(columns[0], PERSON):
        name = Setting("{}", quoted(columns[0]))
        yield choice("subject identifier", "we treated each value of", name, "as one subject")
    target = selection.listed_target
    if target and study.target_name and column_key(target) != column_key(study.target_name):
        yield choice("target's variable", "the target came from", Setting("{}", quoted(target)))


def _describe_filters(selection: Selection, whole: Selection, study: Study) -> Iterator[Statement]:
    """Yield the own `where` and `recode` of the `whole` dataset or of one of its members."""
    dataset = selection.dataset
    of_files: list[str] = []
    of_events: list[str] = []
    for column, values in dataset.wanted_values.items():
        is_listed = optional_column(selection.listing.table, column)
        condition = f"{quoted(column)} was {values_in_words(column, values, selection, study)}"
        (of_files if is_listed else of_events).append(condition)

    listed = plural(_LISTED_NOUNS[study.kind])
    if of_files:
        conditions = f"whose {' and whose '.join(of_files)}"
        parts: list[Part] = [f"we kept only the {listed}"]
        if selection is whole:  # a member's rows have been through the pool's filter too
            parts = [
                count_of("of the", len(selection.listing.table), _LISTED_NOUNS[study.kind]),
                Detail(", we kept the {}", sum(len(part.rows) for part in selection.parts)),
            ]
        yield choice("selection", *parts, conditions, name=f"the {listed} {conditions}")
    if of_events:
        events = f"the events whose {' and whose '.join(of_events)}"
        yield choice("selection of events", f"we used only {events}", name=events)
    yield from _describe_recoding(dataset)
    left_out = samples_of(selection, whole, study.left_out)
    for column, limits in dataset.ranges.items():
        yield choice(
            f"limit on {quoted(column)}",
            f"we required {_column_in_words(column)} to be",
            Setting("{}", str(limits)),
            Detail(", which excluded {}", _losses(column, limits, left_out, study)),
        )


def samples_of(member: Selection, whole: Selection, samples: list[Sample]) -> list[Sample]:
    """Return those of the `whole` dataset's samples that come from the member, which may be it."""
    if member is whole:
        return samples
    return [sample for sample in samples if whole.members[str(sample.columns[MEMBER])] is member]


def _losses(column: str, limits: Range, left_out: list[Sample], study: Study) -> str:
    """Return words such as `11 samples, 2 of them for lack of a value`."""
    unknown = OutOfRange(column, limits, has_value=False)
    outside = OutOfRange(column, limits, has_value=True)
    lost = [sample for sample in left_out if sample.left_out in (unknown, outside)]
    if not lost:
        return "none"
    n_unknown = sum(sample.left_out == unknown for sample in lost)
    text = _counted_by_class(lost, study)
    return f"{text}, {n_unknown:,} of them for lack of a value" if n_unknown else text


def _column_in_words(column: str) -> str:
    is_motion = column_key(column) == "mean_fd"
    return "the mean framewise displacement (in mm)" if is_motion else quoted(column)


def _describe_recoding(dataset: Dataset) -> Iterator[Statement]:
    old_by_new = defaultdict(list)
    for old, new in dataset.recode.items():
        old_by_new[new].append(old)
    changes = [
        f"{quoted_list(olds)} as {'missing' if new is None else quoted(new)}"
        for new, olds in old_by_new.items()
    ]
    if changes:
        yield choice("recoding", "we recoded the target's", Setting("{}", list_in_words(changes)))


def _describe_exclusions(study: Study) -> Iterator[Statement]:
    """Yield the user's limit on volumes, and the samples that no range left out."""
    if study.dataset.min_volumes:
        fewest = Setting("at least {} usable volumes", study.dataset.min_volumes)
        yield choice("minimum length", "we required each sample to have", fewest)
    reasons = {Unlabelled: "that had no value of the target", str: "with too little usable signal"}
    for kind, words in reasons.items():
        lost = [sample for sample in study.left_out if isinstance(sample.left_out, kind)]
        if lost:
            yield fact("we excluded", Detail("{}", _counted_by_class(lost, study)), words)


def _counted_by_class(samples: list[Sample], study: Study) -> str:
    """Return words such as `11 samples (10 “autism” and 1 “control”)`."""
    total = so_many(len(samples), "sample")
    if not study.classes or len(study.classes) > _MOST_NAMED_CLASSES:
        return total
    counts = Counter(label_key(sample.columns.get(str(study.target_name))) for sample in samples)
    sizes = [
        f"{counts[label_key(name)]:,} {quoted(study.class_labels.get(label_key(name), name))}"
        for name in study.classes
        if counts[label_key(name)]
    ]
    return f"{total} ({list_in_words(sizes)})" if sizes else total


def _subjects(selection: Selection, study: Study) -> Iterator[Detail]:
    """Yield words such as `from 30 subjects` and `(20 in “a” and 10 in “b”)`."""
    if not study.has_ids:
        return
    yield count_of("from", len(set(study.subjects)), "subject")
    if selection.members:
        members = {sample.subject: sample.columns[MEMBER] for sample in study.samples}
        sizes = (f"{size:,} in {quoted(name)}" for name, size in Counter(members.values()).items())
        yield Detail("({})", list_in_words(sizes))
    elif study.sites:
        yield count_of("at", len(set(site_names(study))), "site")


def describe_target(study: Study, labels: Labels) -> Iterator[Statement]:
    """Yield what was predicted, with the sizes of its classes or its range."""
    assert study.target is not None
    column = str(study.target_name)
    meaning = labels.for_name(column)
    target = Setting("{}", f"{meaning} ({quoted(column)})" if meaning else quoted(column))
    if not study.classes:
        values = Detail("{}", span(float(f"{value:.4g}") for value in study.target))
        yield choice("target", "the target was", target, ", a quantity that ranged from", values)
        return
    sizes = [int((study.target == code).sum()) for code in range(len(study.classes))]
    if len(sizes) > _MOST_NAMED_CLASSES:
        classes = Detail(f"{len(sizes)} classes of {{}} samples each", span(sizes))
        yield choice("target", "the target was", target, ", with", classes)
        return
    parts: list[Part] = ["the target was", target, ", with the classes"]
    for code, size in enumerate(sizes):
        if code:
            parts.append("and" if code == len(sizes) - 1 else ",")
        parts += [quoted(labels.classes[code]), Detail("(n = {})", size)]
    if len(sizes) == 2:
        parts.append(", of which the second counted as positive")
    yield choice("target", *parts)
