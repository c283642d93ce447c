"""A fold's rows as they are read, and their Gram matrices. `fold_view.py` shows their use."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphfmri.arrays import Array

_VALUES_IN_A_CHUNK = 8_000_000  # 64 MB, of which each step makes a few copies
_FEWEST_FEATURES_IN_A_CHUNK = 256  # products of thinner matrices are slow
_MOST_FEATURES_IN_A_CHUNK = 4096
_MOSTLY_FILLED = 0.8  # of a row's values; leaving out fewer saves less than the copy takes


def features_in_a_chunk(n_rows: int) -> int:
    """Return how many features of `n_rows` rows are read at a time."""
    fitting = _VALUES_IN_A_CHUNK // n_rows
    return int(np.clip(fitting, _FEWEST_FEATURES_IN_A_CHUNK, _MOST_FEATURES_IN_A_CHUNK))


@dataclass(eq=False)
class Space:
    """A fold's rows, read a few features at a time so that they need not fit in memory.

    The features may lie in bands: consecutive groups of equal size, such as the edges of each
    frequency band. `n_bands` is the number of bands, which is 1 where there are none.
    """

    read: Callable[[slice], Array]
    """Returns (n_rows, n_read) some features of all rows. Each call may fit steps anew."""
    n_rows: int
    n_features: int
    _grams: dict[int, Array] = field(default_factory=dict)
    """The results of `grams`, by `n_bands`."""
    _subsets: dict[bytes, "Space"] = field(default_factory=dict)
    """The results of `subset`, by their features."""
    _grams_of_parts: dict[tuple[bytes, int], Array] = field(default_factory=dict)
    """What its subsets make their `grams` from, by the features' marks and `n_bands`."""

    @staticmethod
    def of(matrix: Array) -> "Space":
        """Return the space of a `matrix` in memory, (n_rows, n_features)."""
        n_rows, n_features = matrix.shape
        space = Space(lambda features: matrix[:, features], n_rows, n_features)
        space.matrix = np.ascontiguousarray(matrix, dtype=float)  # seldom a copy
        return space

    def subset(self, features: Array, parts: Array | None = None) -> "Space":
        """Return the space of some `features`: sorted indices, equally many from each band.

        `parts`, (n_parts, n_features), marks further subsets of which each, or the rest beside it,
        will be asked for its Gram matrices too. All are then made in one pass over the features.
        """
        key = features.tobytes()
        if key not in self._subsets:
            self._subsets[key] = _Subset(self, features, parts)
        return self._subsets[key]

    @cached_property
    def matrix(self) -> Array:
        """(n_rows, n_features) all features, in memory."""
        matrix = np.empty((self.n_rows, self.n_features))
        for features in self._chunks(0, self.n_features):
            matrix[:, features] = self.read(features)
        return matrix

    def grams(self, n_bands: int) -> Array:
        """Return (n_bands, n_rows, n_rows) the Gram matrix of each band."""
        if n_bands not in self._grams:
            self.remember_grams(self._grams_in_one_pass(n_bands, parts=[])[0])
        return self._grams[n_bands]

    @property
    def known_grams(self) -> list[Array]:
        """The results of `grams` so far."""
        return list(self._grams.values())

    def remember_grams(self, grams: Array) -> None:
        """Keep `grams`, (n_bands, n_rows, n_rows), as the result of the method of that name."""
        self._grams[len(grams)] = grams

    def sums_of_squares(self, n_bands: int, rows: Array) -> Array:
        """Return (n_bands,) each band's sum of squares over some `rows`."""
        if self.n_features <= len(rows):  # then nothing else needs a Gram matrix
            by_feature = np.einsum("ij,ij->j", self.matrix[rows], self.matrix[rows])
            return by_feature.reshape(n_bands, -1).sum(axis=1)
        diagonals = np.einsum("bii->bi", self.grams(n_bands))
        return diagonals[:, rows].sum(axis=1)

    def transposed_product(self, rows: Array, values: Array) -> Array:
        """Return (n_features, k) the product X[rows]ᵀ values, for `values` of (len(rows), k)."""
        chunks = self._chunks(0, self.n_features)
        # An outer fold's training rows come first, and a slice of them spares a copy.
        taken = slice(len(rows)) if np.array_equal(rows, np.arange(len(rows))) else rows
        product = np.empty((self.n_features, values.shape[1]))
        for features in chunks:
            # While the last chunk is held, the system does not take back the memory for the next.
            chunk = self.read(features)
            product[features] = chunk[taken].T @ values
        return product

    def _grams_in_one_pass(self, n_bands: int, parts: list[Array]) -> Array:
        """Return (1 + n_parts, n_bands, n_rows, n_rows) the `grams` of all features and of `parts`.

        Each part, (n_features,), marks some features.
        """
        grams = np.zeros((1 + len(parts), n_bands, self.n_rows, self.n_rows))
        band_size = self.n_features // n_bands
        for band in range(n_bands):
            for features in self._chunks(band * band_size, (band + 1) * band_size):
                chunk = self.read(features)
                filled = _without_empty_features(chunk)
                if features.start == band * band_size:  # in place, as it is often the only chunk
                    of_chunk = np.matmul(filled, filled.T, out=grams[0, band])
                else:
                    of_chunk = filled @ filled.T
                    grams[0, band] += of_chunk
                for gram, is_in_part in zip(grams[1:, band], parts, strict=True):
                    is_in_piece = is_in_part[features]
                    if is_in_piece.all():  # as where a chunk's edges all start in one network
                        gram += of_chunk
                    elif is_in_piece.any():
                        piece = chunk.compress(is_in_piece, axis=1)
                        gram += piece @ piece.T
        return grams

    def _chunks(self, start: int, stop: int) -> list[slice]:
        """Return the slices in which the features from `start` to `stop` are read."""
        size = features_in_a_chunk(self.n_rows)
        return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def _without_empty_features(chunk: Array) -> Array:
    """Return the chunk without its features that are all 0, if it seems to have many.

    They add nothing to a Gram matrix, and most voxels of an image lie outside the brain.
    """
    if np.count_nonzero(chunk[0]) > _MOSTLY_FILLED * chunk.shape[1]:
        return chunk
    return chunk.compress(chunk.any(axis=0), axis=1)


class _Subset(Space):
    """Some features of a whole space, as a lesion keeps them.

    Gram matrices add up over features. The one without a network is therefore the whole less that
    network's, and a fold needs both of those anyway.
    """

    def __init__(self, whole: Space, features: Array, parts: Array | None) -> None:
        super().__init__(
            read=lambda chunk: whole.matrix.take(features[chunk], axis=1),
            n_rows=whole.n_rows,
            n_features=len(features),
        )
        self._whole = whole
        self._features = features
        self._parts = [] if parts is None else list(parts)

    def grams(self, n_bands: int) -> Array:
        if n_bands not in self._grams:
            is_kept = np.zeros(self._whole.n_features, bool)
            is_kept[self._features] = True
            smaller_side = _smaller_side(is_kept)
            grams = self._grams_of_part(smaller_side, n_bands)
            if smaller_side is not is_kept:
                grams = self._whole.grams(n_bands) - grams
            self.remember_grams(grams)
        return self._grams[n_bands]

    def _grams_of_part(self, is_in_part: Array, n_bands: int) -> Array:
        """Return the `grams` of some of the whole's features, which the whole then keeps."""
        whole = self._whole
        key = (is_in_part.tobytes(), n_bands)
        if key not in whole._grams_of_parts:
            sides = [is_in_part, *map(_smaller_side, self._parts)]
            parts = {(side.tobytes(), n_bands): side for side in sides}
            of_all, *of_parts = whole._grams_in_one_pass(n_bands, list(parts.values()))
            whole._grams.setdefault(n_bands, of_all)
            whole._grams_of_parts.update(zip(parts, of_parts, strict=True))
        return whole._grams_of_parts[key]


def _smaller_side(is_marked: Array) -> Array:
    """Return the marks or their opposite, whichever marks fewer; in a tie, the first feature."""
    n_marked = np.count_nonzero(is_marked)
    n_others = len(is_marked) - n_marked
    is_smaller = is_marked[0] if n_marked == n_others else n_marked < n_others
    return is_marked if is_smaller else ~is_marked


@dataclass(eq=False)
class Weighted:
    """A space with a weight on the Gram matrix of each band.

    Multiplying band b by √w_b gives the Gram matrix Σ w_b G_b. So further weights cost only a sum
    of the matrices G_b, which the plain space keeps.
    """

    plain: Space
    weights: Array | None = None
    """(n_bands,), or None to leave the features as they are."""

    @property
    def factors(self) -> Array:
        """(n_features,) what each plain feature is multiplied by."""
        weights = np.ones(1) if self.weights is None else self.weights
        band_size = self.plain.n_features // len(weights)
        return np.repeat(np.sqrt(weights), band_size)

    @cached_property
    def matrix(self) -> Array:
        """(n_rows, n_features) the weighted features."""
        if self.weights is None:
            return self.plain.matrix
        return self.plain.matrix * self.factors

    @cached_property
    def gram(self) -> Array:
        """(n_rows, n_rows) the Gram matrix of the weighted features."""
        if self.weights is None:
            return self.plain.grams(1)[0]
        return np.tensordot(self.weights, self.plain.grams(len(self.weights)), axes=1)
