"""What the tests keep of a null's drawn t, which are far too many to hold.

1000 draws of the edges of 1000 regions are 500 million values. They come in *tiles*, of some draws
and some features, and each tile is added to a `Tally` while it is still in the processor's
cache. Only the few values in the tail are looked at one by one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from graphfmri.arrays import Array
from graphfmri.inference.connected_sets import GrowingSets
from graphfmri.inference.feature_places import Places


@dataclass(frozen=True, eq=False)
class Tally:
    """One null's draws, summed up."""

    largest_t: Array
    """(n_draws,) the largest |t| of any feature."""
    largest_set: Array
    """(n_draws,) the size of the largest connected set."""
    pair_sums: Array
    """(n_draws, n_layers, n_pairs) the sum of t over each pair of networks."""
    n_reaching: Array
    """(n_limits,) how many |t|, of all features and draws, are at least as large as each limit."""

    @staticmethod
    def of_layers(tallies: Sequence["Tally"]) -> "Tally":
        """Return the tally of the same draws over all these layers."""
        return Tally(
            largest_t=np.max([tally.largest_t for tally in tallies], axis=0),
            largest_set=np.max([tally.largest_set for tally in tallies], axis=0),
            pair_sums=np.concatenate([tally.pair_sums for tally in tallies], axis=1),
            n_reaching=np.sum([tally.n_reaching for tally in tallies], axis=0),
        )

    def followed_by(self, later: "Tally") -> "Tally":
        """Return the tally of these draws and some `later` ones, of the same features."""
        return Tally(
            largest_t=np.concatenate([self.largest_t, later.largest_t]),
            largest_set=np.concatenate([self.largest_set, later.largest_set]),
            pair_sums=np.concatenate([self.pair_sums, later.pair_sums]),
            n_reaching=self.n_reaching + later.n_reaching,
        )


class LayerCounter:
    """Adds up the `Tally` of one layer, from one chunk of its features after another.

    `limits`, (n_limits,), are in rising order. Edges whose |t| is past `threshold` form sets.
    """

    def __init__(self, n_draws: int, places: Places, limits: Array, threshold: float) -> None:
        self._places = places
        self._limits = limits.astype(np.float32)  # like the draws
        self._threshold = threshold
        self._start_of_tail = float(self._limits.min(initial=threshold))
        self._largest_t = np.zeros(n_draws, np.float32)
        self._sets = GrowingSets(n_draws, places.ends)
        # A last column takes the features that are in no pair.
        self._pair_sums = np.zeros((n_draws, len(places.pairs) + 1))
        # Entry k counts the values that reach exactly k limits.
        self._counts = np.zeros(len(limits) + 1, int)

    def add(self, tiles: Iterable[Array], chunk: Array) -> None:
        """Count all draws of the places in `chunk`, (n_in_chunk,), which are in order of pair.

        Each of the `tiles` is (n_draws in it, n_in_chunk).
        """
        pairs, pair_starts = np.unique(self._places.pair_of_place[chunk], return_index=True)
        tails = []
        first_draw = 0
        for t in tiles:
            draws = slice(first_draw, first_draw + len(t))
            self._pair_sums[draws, pairs] += np.add.reduceat(t, pair_starts, axis=1)
            sizes = np.abs(t)
            self._largest_t[draws] = np.maximum(self._largest_t[draws], sizes.max(axis=1))

            in_tail = np.flatnonzero(sizes >= self._start_of_tail)
            tail = sizes.ravel()[in_tail]
            tails.append(tail)
            kept = in_tail[tail > self._threshold]
            draw, column = np.divmod(kept, len(chunk))
            self._sets.add(first_draw + draw, chunk[column], is_negative=t.ravel()[kept] < 0)
            first_draw = draws.stop
        rising = np.sort(np.concatenate(tails))  # which makes the search several times as fast
        np.add.at(self._counts, np.searchsorted(self._limits, rising, side="right"), 1)

    def tally(self) -> Tally:
        """Return the tally of all that was added."""
        reaching_at_least = np.cumsum(self._counts[::-1])[::-1]
        return Tally(
            largest_t=self._largest_t,
            largest_set=self._sets.largest_sizes(),
            pair_sums=self._pair_sums[:, None, :-1],
            n_reaching=reaching_at_least[1:],
        )
