"""The sentence on which combinations of the alternatives were analysed."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product
from math import prod
from typing import TypeVar

from graphfmri.errors import list_in_words
from graphfmri.report.text.methods.products import as_products
from graphfmri.report.text.methods.topics import Option, Topic

Item = TypeVar("Item")
Row = tuple[Option, ...]
"""An option of each factor."""

_MOST_PATTERNS = 20_000  # to look through for the combinations that did not run


def describe_crossing(
    factors: Sequence[Topic], n_variants: int, some_lack_a_graph: bool
) -> list[str]:
    """Return a sentence that tells exactly which variants there were, or none for a single one."""
    if n_variants == 1:
        return []
    total = f"{n_variants:,} variants of the analysis"
    if some_lack_a_graph and any(len(factor.options) < n_variants for factor in factors):
        total += " (features that need no graph were not repeated for each graph)"
    if len(factors) < 2:
        return [f"This gave {total}."]

    tied, rows = _without_free_factors(list(factors), _rows(factors, n_variants))
    if not tied:
        return [f"We analysed every combination of these alternatives, which gave {total}."]
    included = _listed(_in_words(tied, rows))
    if prod(1 + len(factor.distinct) for factor in tied) <= _MOST_PATTERNS:
        excluded = _listed(list(_exclusions(tied, rows)))
        if len(excluded) <= len(included):
            return [
                f"We analysed every combination of these alternatives except {excluded}.",
                f"This gave {total}.",
            ]
    rest = "Crossed with all the other alternatives, this" if len(tied) < len(factors) else "This"
    return [f"We combined {included}.", f"{rest} gave {total}."]


def _rows(factors: Sequence[Topic], n_variants: int) -> list[Row]:
    """Return the combinations that the variants stand for.

    A variant without a graph would be the same with any. So it stands for its combination with
    each graph that another variant has, and likewise for any factor that does not apply to it.
    """
    chosen = [
        {factor: factor.options[variant] for factor in factors if variant in factor.options}
        for variant in range(n_variants)
    ]

    @cache
    def ways_to_fill(lacking: tuple[Topic, ...]) -> list[dict[Topic, Option]]:
        if not lacking:
            return [{}]
        loans = dict.fromkeys(
            tuple((factor, options[factor]) for factor in lacking if factor in options)
            for options in chosen
            if lacking[0] in options
        )
        return [
            loan | rest
            for loan in map(dict, loans)
            for rest in ways_to_fill(tuple(factor for factor in lacking if factor not in loan))
        ]

    rows = []
    for options in chosen:
        for filling in ways_to_fill(tuple(factor for factor in factors if factor not in options)):
            complete = options | filling
            rows.append(tuple(complete[factor] for factor in factors))
    return list(dict.fromkeys(rows))


def _without_free_factors(factors: list[Topic], rows: list[Row]) -> tuple[list[Topic], list[Row]]:
    """Return the factors and rows, less each factor whose options all go with every other row."""
    for place, factor in enumerate(factors):
        rest = list(dict.fromkeys(_without(row, place) for row in rows))
        if len(rest) * len(factor.distinct) == len(rows):
            return _without_free_factors(factors[:place] + factors[place + 1 :], rest)
    return factors, rows


def _exclusions(factors: Sequence[Topic], rows: Sequence[Row]) -> Iterator[str]:
    """Yield the combinations that no row has, each of as few factors as it takes.

    If ridge never has PCA, that is said once, and not again for each kind of features. So a
    combination is listed only if, without any one of its options, some row has it.
    """

    @cache
    def present(places: tuple[int, ...]) -> set[Row]:
        return {tuple(row[place] for place in places) for row in rows}

    for size in range(2, len(factors) + 1):
        for places in combinations(range(len(factors)), size):
            some = [factors[place] for place in places]
            absent = [
                row
                for row in product(*(factor.distinct for factor in some))
                if row not in present(places)
                and all(
                    _without(row, index) in present(_without(places, index))
                    for index in range(size)
                )
            ]
            yield from _in_words(some, absent)


def _without(items: tuple[Item, ...], index: int) -> tuple[Item, ...]:
    return items[:index] + items[index + 1 :]


def _in_words(factors: Sequence[Topic], rows: Sequence[Row]) -> list[str]:
    """Return words such as `ridge with PCA` and `the lasso with any choice of features`."""
    descriptions = []
    for combination in as_products(rows):
        labels = []
        whole = []
        for factor, options in zip(factors, combination, strict=True):
            if len(options) < len(factor.distinct):
                labels.append(factor.label(options))
            else:
                whole.append(f"any choice of {factor.name}")
        first, *others = labels + whole
        descriptions.append(f"{first} with {list_in_words(others)}")
    return descriptions


def _listed(descriptions: Sequence[str]) -> str:
    *earlier, last = descriptions
    return f"{'; '.join(earlier)}; and {last}" if earlier else last
