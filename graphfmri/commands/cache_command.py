"""`graphfmri cache`: what the cache of stage results holds, and pruning it."""

import math
from collections.abc import Iterator

from graphfmri.runtime.cache import Cache
from graphfmri.runtime.folders import cache_folder
from graphfmri.runtime.resources import format_bytes, parse_bytes


def prune_and_describe(
    *, clear: bool, older_than: float | None, max_size: str | None
) -> Iterator[str]:
    """Prune the cache as far as these ask, and yield the lines that say what is left.

    `older_than` is in days, and `max_size` a text such as `20GB`.
    """
    most_bytes: float = math.inf
    if clear:
        most_bytes = 0
    elif max_size is not None:
        most_bytes = parse_bytes(max_size)
    most_days = math.inf if older_than is None else older_than

    cache = Cache(cache_folder())
    yield str(cache.root)
    if most_bytes < math.inf or older_than is not None:
        n_entries, n_bytes = cache.prune(most_days, most_bytes)
        yield f"{'Cleared' if clear else 'Pruned'}: {n_entries} entries, {format_bytes(n_bytes)}."
    for stage, (n_entries, n_bytes) in cache.usage().items():
        yield f"{stage:10} {n_entries:8} entries {format_bytes(n_bytes):>10}"
