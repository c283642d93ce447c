"""Choosing the graphs against which others are measured."""

from collections.abc import Callable

import numpy as np

from graphfmri.arrays import Array


def choose_prototypes(
    n_graphs: int,
    count: int | None,
    *,
    selection: str,
    distances: Callable[[], Array],
    random: np.random.RandomState,
) -> Array:
    """Return the indices of `count` graphs, or of all if that is None.

    `selection` is `random` or `k_centres`. Only the latter calls for the graphs' `distances`,
    (n_graphs, n_graphs).
    """
    if selection not in ("k_centres", "random"):
        raise ValueError(f"selection must be 'k_centres' or 'random', not {selection!r}")
    if count is None or count >= n_graphs:
        return np.arange(n_graphs)
    if selection == "random":
        return random.choice(n_graphs, count, replace=False)
    return k_centres(distances(), count)


def k_centres(distances: Array, k: int) -> Array:
    """Return (k,) the indices of graphs that lie far apart, from (n_graphs, n_graphs) distances.

    The first is the most central graph, and each further one is the farthest from those chosen.
    """
    most_central = int(distances.sum(axis=1).argmin())
    chosen = [most_central]
    to_nearest_chosen = distances[most_central].astype(float)
    while len(chosen) < k:
        to_nearest_chosen[chosen] = -np.inf  # or one of several equal graphs could be chosen twice
        farthest = int(to_nearest_chosen.argmax())
        chosen.append(farthest)
        to_nearest_chosen = np.minimum(to_nearest_chosen, distances[farthest])
    return np.array(chosen)
