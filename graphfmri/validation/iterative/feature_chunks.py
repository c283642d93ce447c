"""Features on disk in single precision, a chunk of them to a file, and products with them.

A fold's centring, scaling and covariates are applied to the vectors and never to these chunks, so
that all folds share each pass over them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import SampleTable
from graphfmri.numerics.projection import Projection
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import Computations, StoredRows, store_missing, typical_row

_VALUES_IN_A_CHUNK, _NARROWEST, _IN_DOUBLE = 8_000_000, 1024, 128
_RESOLVED = 1e-10  # the share of a feature's squares that single precision still resolves

Map = Callable[..., Iterator]


def chunk_width(n_rows: int, n_features: int) -> int:
    return min(max(_VALUES_IN_A_CHUNK // n_rows, _NARROWEST), n_features)


@dataclass(frozen=True, eq=False)
class FeatureChunks:
    stored: StoredRows
    """Each chunk holds its rows; a mask of their gaps, if any; an offset; and a power of 2."""
    n_rows: int

    @classmethod
    def of(
        cls, rows: StoredRows, n_rows: int, available: Array, executor: Executor
    ) -> "FeatureChunks":
        n_features = rows.n_features
        width, identity = chunk_width(n_rows, n_features), key_of("columns", rows.keys, available)
        computations: Computations = {
            key_of(identity, start): partial(
                _chunk, rows, n_rows, available, slice(start, start + width)
            )
            for start in range(0, n_features, width)
        }
        store_missing(computations, executor, "Columns", 14 * n_rows * width)
        return cls(StoredRows(rows.cache, tuple(computations), width), n_rows)

    def moments(
        self, projections: Sequence[Projection], table: SampleTable, each: Map
    ) -> tuple[list[Moments], Array, Array]:
        """For each fold; then each feature's unit, and in that unit each fold's value for a gap."""
        masks = np.zeros((len(projections), self.n_rows))
        for mask, projection in zip(masks, projections, strict=True):
            mask[projection.train] = 1
        # Each is (rank, n_rows), with 0 outside its training rows.
        bases = [
            (projection.design @ projection.to_basis).T * mask
            for projection, mask in zip(projections, masks, strict=True)
        ]
        ends = np.cumsum([len(basis) for basis in bases])
        of_chunk = partial(self._sums, np.vstack(bases), masks, np.diff(ends, prepend=0))
        del bases
        parts = zip(*each(of_chunk, range(len(self.stored.keys))), strict=True)
        (offsets, exponents), squares, coordinates, fills = map(np.hstack, parts)
        units, found = 2 ** exponents.astype(float), []
        for projection, total, own, fill in zip(
            projections, squares, np.split(coordinates, ends[:-1]), fills, strict=True
        ):
            means, n_train = offsets + units * fill, len(projection.train)
            sums = np.array([total - own[0] ** 2, total - (own**2).sum(axis=0)])
            variances = np.where(sums > _RESOLVED * total, sums, 0) * units**2 / n_train
            variances *= exceeds_rounding(variances, means**2 + variances[0])
            slopes = projection.to_basis[1:] @ own * units
            training = {name: column[projection.train] for name, column in table.items()}
            ones = np.ones(len(means))
            found.append(Moments(training, means, variances[0], slopes, variances[1], ones))
        return found, units, fills.astype(np.float32)

    def transposed_products(self, vectors: Array, fills: Array, each: Map) -> Array:
        """(k, n_features) in the features' units. Each of the k vectors has its row of `fills`."""
        single = vectors.astype(np.float32)

        def of_chunk(index: int) -> Array:
            values, gaps, span = self._parts(index)
            return single @ values + (0 if gaps is None else (single @ gaps) * fills[:, span])

        return np.hstack(list(each(of_chunk, range(len(self.stored.keys)))))

    def gram_products(
        self, vectors: Array, weights: Array, fills: Array, owners: Array, each: Map
    ) -> Array:
        """X diag(w) Xᵀ u for each row u of `vectors`, whose w and fills are in row `owners`."""

        def of_chunk(index: int) -> Array:
            values, gaps, span = self._parts(index)
            if gaps is None:
                return ((vectors @ values) * weights[owners, span]) @ values.T
            own = fills[owners, span]
            weighted = (vectors @ values + (vectors @ gaps) * own) * weights[owners, span]
            return weighted @ values.T + (weighted * own) @ gaps.T

        total = np.zeros(vectors.shape)
        for part in each(of_chunk, range(len(self.stored.keys))):
            total += part
        return total

    def _parts(self, index: int) -> tuple[Array, Array | None, slice]:
        chunk, n, width = self.stored.chunk(index), self.n_rows, self.stored.chunk_size
        gaps = chunk[n : 2 * n] if len(chunk) > n + 2 else None
        return chunk[:n], gaps, slice(index * width, (index + 1) * width)

    def _sums(self, bases: Array, masks: Array, ranks: Array, index: int) -> tuple[Array, ...]:
        """Each fold's squares, coordinates in its basis, and means, once gaps are filled."""
        values, gaps, _ = self._parts(index)
        counts, firsts, found = masks.sum(axis=1)[:, None], ranks.cumsum() - ranks, []
        for start in range(0, values.shape[1], _IN_DOUBLE):
            part = values[:, start : start + _IN_DOUBLE].astype(float)
            coordinates, squares = bases @ part, masks @ np.square(part, out=part)
            sums = coordinates[firsts] * np.sqrt(counts)
            means = sums / counts
            if gaps is not None:
                part[:] = gaps[:, start : start + _IN_DOUBLE]
                absent = masks @ part
                means = sums / np.maximum(counts - absent, 1)
                coordinates += (bases @ part) * np.repeat(means, ranks, axis=0)
                squares += absent * means**2
            found.append((squares, coordinates, means))
        return np.array(self.stored.chunk(index)[-2:]), *map(np.hstack, zip(*found, strict=True))


def _chunk(rows: StoredRows, n_rows: int, available: Array, features: slice) -> Array:
    """Near 0 and at most about 1, so that single precision loses nothing to an offset or a unit."""
    values = rows.take(np.arange(n_rows), features)
    offsets = typical_row(values, available).astype(np.float32)
    values -= offsets
    gaps = np.isnan(values)
    if has_gaps := gaps.any():
        values[gaps] = 0
    exponents = np.frexp(np.maximum(values.max(axis=0), -values.min(axis=0)))[1]
    chunk = np.empty((n_rows * (2 if has_gaps else 1) + 2, values.shape[1]), np.float32)
    np.multiply(values, 0.5 ** exponents.astype(float), out=chunk[:n_rows], casting="same_kind")
    chunk[n_rows:-2], chunk[-2], chunk[-1] = gaps if has_gaps else 0, offsets, exponents
    return chunk
