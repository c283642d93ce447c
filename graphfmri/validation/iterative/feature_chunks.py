"""Features on disk in single precision, a chunk of them to a file, and products with them.

A fold's centring, scaling and covariates are applied to the vectors and never to these chunks, so
that all folds share each pass over them. Two things make that possible:

- A feature is stored as (value − offset) / scale, which lies near 0 and is at most about 1. Single
  precision then loses nothing to a large mean or an odd unit. The scale is a power of 2, so that
  dividing by it is exact.
- A missing value is stored as 0 and marked in a mask M. Each fold fills it with its own training
  mean, so that its features are X + M diag(fills).

A file has `n_rows` rows of values; as many of the mask, if any value is missing; one row of
offsets; and one row of the scales' exponents.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from graphfmri.arrays import Array, exceeds_rounding
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.step import rows_of_table
from graphfmri.numerics.offsets import typical_row
from graphfmri.numerics.projection import Projection
from graphfmri.runtime.cache import key_of
from graphfmri.runtime.executor import Executor
from graphfmri.runtime.rows import Computations, StoredRows, store_missing

_VALUES_IN_A_CHUNK = 8_000_000  # 32 MB
_FEWEST_FEATURES_IN_A_CHUNK = 1024  # narrower matrix products are slow
_FEATURES_IN_DOUBLE = 128  # sums need double precision, to which only so many are copied at once
_BYTES_TO_STORE_A_VALUE = 14  # its double, its single, and masks
_RESOLVED = 1e-10  # the share of a feature's squares that single precision still resolves

_OFFSET_ROW = -2
_EXPONENT_ROW = -1
_N_LAST_ROWS = 2

ThreadMap = Callable[..., Iterator]
"""Like `map`, on the task's threads."""


def chunk_width(n_rows: int, n_features: int) -> int:
    """Return the number of features in a chunk."""
    return min(max(_VALUES_IN_A_CHUNK // n_rows, _FEWEST_FEATURES_IN_A_CHUNK), n_features)


def bytes_to_store_a_chunk(n_rows: int, n_features: int) -> int:
    """Return the peak memory of making one chunk."""
    return _BYTES_TO_STORE_A_VALUE * n_rows * chunk_width(n_rows, n_features)


@dataclass(frozen=True, eq=False)
class FoldFeatures:
    """What a fold's training rows say of every feature, without their target."""

    projection: Projection
    """On the constant and on whatever is removed. Its rows are those of the whole study."""
    moments: Moments
    """Before any step, in the features' own units."""
    fills: Array
    """(n_features,) what stands for a missing value: the training mean, as it would be stored."""
    scales: Array
    """(n_features,) what each feature was divided by to be stored."""


class _Chunk(NamedTuple):
    """The parts of one file."""

    values: Array
    """(n_rows, width) as they are stored."""
    missing: Array | None
    """(n_rows, width) 1 where a value is missing; None if none is."""
    offsets: Array
    """(width,)"""
    exponents: Array
    """(width,)"""
    features: slice
    """Its place among all features."""


class _TrainingSets(NamedTuple):
    """Several folds' training rows, stacked so that one matrix product serves them all."""

    masks: Array
    """(n_folds, n_rows) 1 in each fold's training rows, and else 0."""
    bases: Array
    """(sum of the ranks, n_rows) each fold's `Projection.basis`, with 0 in its other rows."""
    ranks: Array
    """(n_folds,) how many rows of `bases` each fold has. The first of those is its constant."""

    @classmethod
    def of(cls, projections: Sequence[Projection], n_rows: int) -> "_TrainingSets":
        masks = np.zeros((len(projections), n_rows))
        bases = []
        for mask, projection in zip(masks, projections, strict=True):
            mask[projection.train] = 1
            bases.append((projection.design @ projection.to_basis).T * mask)
        ranks = np.array([projection.rank for projection in projections])
        return cls(masks=masks, bases=np.vstack(bases), ranks=ranks)


class _Sums(NamedTuple):
    """Sums of stored values over each fold's training rows, with missing values filled in."""

    squares: Array
    """(n_folds, n_features)"""
    coordinates: Array
    """(sum of the ranks, n_features) their products with `_TrainingSets.bases`."""
    means: Array
    """(n_folds, n_features)"""

    @classmethod
    def joined(cls, parts: Sequence["_Sums"]) -> "_Sums":
        """Return the sums of all features, from those of consecutive runs of them."""
        return cls(
            squares=np.hstack([part.squares for part in parts]),
            coordinates=np.hstack([part.coordinates for part in parts]),
            means=np.hstack([part.means for part in parts]),
        )


@dataclass(frozen=True, eq=False)
class FeatureChunks:
    """A study's features, (n_rows, n_features), stored as the module's docstring describes."""

    stored: StoredRows
    """Its chunks are runs of features here, and not of rows."""
    n_rows: int

    @classmethod
    def store(
        cls, rows: StoredRows, n_rows: int, available: Array, executor: Executor
    ) -> "FeatureChunks":
        """Return the chunks of `rows`, having made those that the cache lacks.

        The offsets come from the `available` rows, which are those outside the hold-out.
        """
        n_features = rows.n_features
        width = chunk_width(n_rows, n_features)
        identity = key_of("columns", rows.keys, available)
        computations = Computations()
        for start in range(0, n_features, width):
            features = slice(start, start + width)
            make_chunk = partial(_make_chunk, rows, n_rows, available, features)
            computations[key_of(identity, start)] = make_chunk
        store_missing(computations, executor, "Columns", bytes_to_store_a_chunk(n_rows, n_features))
        return cls(StoredRows(rows.cache, tuple(computations), width), n_rows)

    def in_folds(
        self, projections: Sequence[Projection], table: SampleTable, threads: ThreadMap
    ) -> list[FoldFeatures]:
        """Return what the training rows of each projection say of the features, from one pass."""
        training_sets = _TrainingSets.of(projections, self.n_rows)
        sums = _Sums.joined(list(threads(partial(self._sums, training_sets), self._indices)))
        offsets, scales = self._offsets_and_scales()
        coordinates_by_fold = np.split(sums.coordinates, training_sets.ranks.cumsum()[:-1])

        folds = []
        for index, projection in enumerate(projections):
            moments = _moments(
                projection,
                table,
                means=offsets + scales * sums.means[index],
                squares=sums.squares[index],
                coordinates=coordinates_by_fold[index],
                scales=scales,
            )
            fills = sums.means[index].astype(np.float32)
            folds.append(FoldFeatures(projection, moments, fills=fills, scales=scales))
        return folds

    def transposed_products(self, vectors: Array, fills: Array, threads: ThreadMap) -> Array:
        """Return (k, n_features) Xᵀ v for each row v of `vectors`, (k, n_rows).

        X holds the stored values, with `fills`, (n_features,), for those that are missing.
        """
        single = vectors.astype(np.float32)

        def of_chunk(index: int) -> Array:
            chunk = self._read(index)
            products = single @ chunk.values
            if chunk.missing is not None:
                products += (single @ chunk.missing) * fills[chunk.features]
            return products

        return np.hstack(list(threads(of_chunk, self._indices)))

    def gram_products(
        self, vectors: Array, *, weights: Array, fills: Array, owners: Array, threads: ThreadMap
    ) -> Array:
        """Return (k, n_rows) X diag(w) Xᵀ v for each row v of `vectors`, (k, n_rows).

        `weights` and `fills` are (n_owners, n_features). `owners`, (k,), says which row of the
        former is each vector's w, and which of the latter fills its X.
        """

        def of_chunk(index: int) -> Array:
            chunk = self._read(index)
            chunk_weights = weights[owners, chunk.features]
            if chunk.missing is None:
                return ((vectors @ chunk.values) * chunk_weights) @ chunk.values.T
            chunk_fills = fills[owners, chunk.features]
            by_feature = vectors @ chunk.values + (vectors @ chunk.missing) * chunk_fills
            weighted = by_feature * chunk_weights
            return weighted @ chunk.values.T + (weighted * chunk_fills) @ chunk.missing.T

        # Summed in the chunks' order, so that the number of threads changes no digit.
        total = np.zeros(vectors.shape)
        for part in threads(of_chunk, self._indices):
            total += part
        return total

    @property
    def _indices(self) -> range:
        return range(len(self.stored.keys))

    def _read(self, index: int) -> _Chunk:
        matrix = self.stored.chunk(index)
        width = self.stored.chunk_size
        mask = matrix[self.n_rows : -_N_LAST_ROWS]
        return _Chunk(
            values=matrix[: self.n_rows],
            missing=mask if len(mask) else None,
            offsets=matrix[_OFFSET_ROW],
            exponents=matrix[_EXPONENT_ROW],
            features=slice(index * width, (index + 1) * width),
        )

    def _offsets_and_scales(self) -> tuple[Array, Array]:
        """Return two arrays, (n_features,), with which value = offset + scale × stored value."""
        offsets = []
        exponents = []
        for chunk in map(self._read, self._indices):
            # These copies leave no file open.
            offsets.append(np.array(chunk.offsets))
            exponents.append(np.array(chunk.exponents))
        return np.concatenate(offsets), 2 ** np.concatenate(exponents).astype(float)

    def _sums(self, training_sets: _TrainingSets, index: int) -> _Sums:
        """Return the sums of one chunk's features."""
        chunk = self._read(index)
        masks, bases, ranks = training_sets
        n_train = masks.sum(axis=1)[:, None]
        constant_rows = ranks.cumsum() - ranks

        parts = []
        for start in range(0, chunk.values.shape[1], _FEATURES_IN_DOUBLE):
            features = slice(start, start + _FEATURES_IN_DOUBLE)
            # This one buffer holds the values, then their squares, and then the mask.
            buffer = chunk.values[:, features].astype(float)
            coordinates = bases @ buffer
            squares = masks @ np.square(buffer, out=buffer)
            totals = coordinates[constant_rows] * np.sqrt(n_train)  # the constant is 1 / √n_train
            if chunk.missing is None:
                means = totals / n_train
            else:
                # So far a missing value has counted as 0. Add what it gives as the others' mean.
                buffer[:] = chunk.missing[:, features]
                n_missing = masks @ buffer
                means = totals / np.maximum(n_train - n_missing, 1)
                coordinates += (bases @ buffer) * np.repeat(means, ranks, axis=0)
                squares += n_missing * means**2
            parts.append(_Sums(squares=squares, coordinates=coordinates, means=means))
        return _Sums.joined(parts)


def _moments(
    projection: Projection,
    table: SampleTable,
    *,
    means: Array,
    squares: Array,
    coordinates: Array,
    scales: Array,
) -> Moments:
    """Return one fold's moments, from its `_Sums` of the stored values and its true `means`.

    The basis is orthonormal, so a regression on some of it leaves the sum of squares less those
    squared coordinates. The constant alone gives the variance, and all of it the residual variance.
    """

    def variances_from(squares_left: Array) -> Array:
        is_resolved = squares_left > _RESOLVED * squares
        return np.where(is_resolved, squares_left, 0) * scales**2 / len(projection.train)

    variances = variances_from(squares - coordinates[0] ** 2)
    residual_variances = variances_from(squares - (coordinates**2).sum(axis=0))
    mean_squares = means**2 + variances
    return Moments(
        table=rows_of_table(table, projection.train),
        means=means,
        variances=np.where(exceeds_rounding(variances, mean_squares), variances, 0),
        slopes=projection.to_basis[1:] @ coordinates * scales,
        residual_variances=np.where(
            exceeds_rounding(residual_variances, mean_squares), residual_variances, 0
        ),
        factors=np.ones(len(means)),
    )


def _make_chunk(rows: StoredRows, n_rows: int, available: Array, features: slice) -> Array:
    """Return the matrix of one file, in single precision."""
    values = rows.take(np.arange(n_rows), features)
    offsets = typical_row(values, available).astype(np.float32)
    values -= offsets
    is_missing = np.isnan(values)
    has_missing = is_missing.any()
    if has_missing:
        values[is_missing] = 0
    largest = np.maximum(values.max(axis=0), -values.min(axis=0))
    _, exponents = np.frexp(largest)

    n_mask_rows = n_rows if has_missing else 0
    matrix = np.empty((n_rows + n_mask_rows + _N_LAST_ROWS, values.shape[1]), np.float32)
    np.multiply(values, 0.5 ** exponents.astype(float), out=matrix[:n_rows], casting="same_kind")
    if has_missing:
        matrix[n_rows:-_N_LAST_ROWS] = is_missing
    matrix[_OFFSET_ROW] = offsets
    matrix[_EXPONENT_ROW] = exponents
    return matrix
