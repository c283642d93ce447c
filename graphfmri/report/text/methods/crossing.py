"""The sentence on which combinations of the alternatives were analysed."""

from collections.abc import Sequence
from itertools import product
from math import prod

from graphfmri.errors import list_in_words
from graphfmri.report.text.methods.products import as_products
from graphfmri.report.text.methods.topics import Option, Topic

Row = tuple[Option, ...]
"""An option of each factor."""

_MOST_COMBINATIONS_PER_ROW = 4  # with more, those that did not run are not worth listing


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
    included = _in_words(tied, rows, names_whole_factors=True)
    if prod(len(factor.distinct) for factor in tied) <= _MOST_COMBINATIONS_PER_ROW * len(rows):
        everything = product(*(factor.distinct for factor in tied))
        present = set(rows)
        absent = [row for row in everything if row not in present]
        excluded = _in_words(tied, absent, names_whole_factors=False)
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
    each graph that another variant has.
    """
    complete = [
        variant
        for variant in range(n_variants)
        if all(variant in factor.options for factor in factors)
    ]
    rows = []
    for variant in range(n_variants):
        for other in [variant] if variant in complete or not complete else complete:
            rows.append(
                tuple(factor.options.get(variant, factor.options.get(other)) for factor in factors)
            )
    return list(dict.fromkeys(rows))


def _without_free_factors(factors: list[Topic], rows: list[Row]) -> tuple[list[Topic], list[Row]]:
    """Return the factors and rows, less each factor whose options all go with every other row."""
    for place, factor in enumerate(factors):
        rest = list(dict.fromkeys(row[:place] + row[place + 1 :] for row in rows))
        if len(rest) * len(factor.distinct) == len(rows):
            return _without_free_factors(factors[:place] + factors[place + 1 :], rest)
    return factors, rows


def _in_words(factors: Sequence[Topic], rows: Sequence[Row], names_whole_factors: bool) -> str:
    """Return words such as `ridge with PCA; and the lasso with any choice of features`."""
    descriptions = []
    for combination in as_products(rows):
        labels = []
        whole = []
        for factor, options in zip(factors, combination, strict=True):
            if len(options) < len(factor.distinct):
                labels.append(factor.label(options))
            elif names_whole_factors:
                whole.append(f"any choice of {factor.name}")
        first, *others = labels + whole
        descriptions.append(f"{first} with {list_in_words(others)}" if others else first)
    *earlier, last = descriptions
    return f"{'; '.join(earlier)}; and {last}" if earlier else last
