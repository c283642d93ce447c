"""Several names as words of a sentence."""

from collections.abc import Iterable


def list_in_words(names: Iterable[object]) -> str:
    """Return all the names, as in `a, b and c`. There must be at least one."""
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last
