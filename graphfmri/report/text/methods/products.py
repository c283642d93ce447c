"""A set of combinations, as a few lists that are crossed in full."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

Value = TypeVar("Value", bound=Hashable)


def as_products(rows: Iterable[tuple[Value, ...]]) -> list[tuple[frozenset[Value], ...]]:
    """Return Cartesian products that together hold each of the rows once, and no other.

    The rows (a, 1), (a, 2), (b, 1), (b, 2) and (c, 1) give {a, b} × {1, 2} and {c} × {1}. Products
    that differ in one place are merged, place by place. The order of the places matters, so each is
    tried as the first. The result is short, but need not be the shortest.
    """
    singles = [tuple(frozenset([value]) for value in row) for row in dict.fromkeys(rows)]
    n_places = len(singles[0]) if singles else 0
    shortest = singles
    for first in reversed(range(n_places)):
        products = singles
        for step in range(n_places):
            products = _merged_at(products, place=(first - step) % n_places)
        if len(products) < len(shortest):
            shortest = products
    return shortest


def _merged_at(
    products: list[tuple[frozenset[Value], ...]], place: int
) -> list[tuple[frozenset[Value], ...]]:
    values_by_rest: dict[tuple[frozenset[Value], ...], set[Value]] = defaultdict(set)
    for product in products:
        values_by_rest[product[:place] + product[place + 1 :]] |= product[place]
    return [
        (*rest[:place], frozenset(values), *rest[place:]) for rest, values in values_by_rest.items()
    ]
