"""Graphs from the user's files: one for all samples, or one for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from graphfmri.arrays import Array, Arrays
from graphfmri.data.brain.domain import Domain
from graphfmri.data.brain.region_matching import match_regions
from graphfmri.data.file_access import hash_files
from graphfmri.data.formats.grid import is_symmetric
from graphfmri.data.formats.regional_files import read_grid
from graphfmri.data.formats.variables import SeveralArraysError
from graphfmri.data.study.scans.layout import COLUMNS, Layout
from graphfmri.data.study.scans.scan_reader import holds_named_arrays
from graphfmri.data.study.stored import Signals, StoredSample, as_matrix
from graphfmri.data.study.study import Study
from graphfmri.data.table.columns import find_column, is_missing
from graphfmri.errors import InputError, Problems, advising
from graphfmri.numerics.graphs.edges import pack
from graphfmri.runtime.cache import Cache, key_of, require_entry
from graphfmri.runtime.executor import Executor

_PAST_CORRELATIONS = 3  # as Fisher's z, that is an r of 0.995
_FEW = 0.05
_REMARKS = {
    "asymmetric": "not symmetric, so both directions were averaged.",
    "counts": "taken for logarithms of counts. The few negative weights are the weakest "
    "connections, and were dropped.",
    "shares": "taken for natural logarithms of shares, since nearly all weights are negative, "
    "and those were undone.",
    "signed": "signed: a negative weight was taken to mean that two regions are opposed.",
}


@dataclass(frozen=True, eq=False)
class Connectome:
    weights: Array
    findings: tuple[str, ...] = ()

    @property
    def remarks(self) -> tuple[str, ...]:
        return tuple(f"The graph was {_REMARKS[finding]}" for finding in self.findings)


@dataclass(frozen=True, eq=False)
class ConnectomeReader:
    domain: Domain
    variable: str | None
    finds_logarithms: bool

    def require_variable_in(self, paths: Sequence[Path]) -> None:
        """Refuse a `variable` that none of the files could follow."""
        if self.variable is not None and not any(map(holds_named_arrays, paths)):
            raise InputError(
                f"`graph.variable` is '{self.variable}', but {paths[0]} holds a single matrix, so "
                "there is nothing to choose. Remove the key, or name the file that has that array."
            )

    def read(self, path: Path) -> Connectome:
        with advising("Name one as `graph.variable`.", SeveralArraysError):
            grid = read_grid(path, self.variable)
        n_rows, n_columns = grid.values.shape
        if n_rows != n_columns:
            raise InputError(f"{path} holds {n_rows} x {n_columns} values, not a square matrix.")
        regions = Domain.of_file(grid.column_names or grid.row_names, n_rows)
        order = match_regions(self.domain, regions, str(path), "the dataset").order
        values = np.where(np.isfinite(grid.values), grid.values, np.nan)
        if grid.row_names and not is_symmetric(values):  # one axis alone may have been sorted
            what = f"The first column of {path}"
            rows = match_regions(regions, Domain(grid.row_names), what, "its header").order
            values = values[rows]
        findings = [] if is_symmetric(values) else ["asymmetric"]
        if self.finds_logarithms and (kind := _negative_weights(np.nan_to_num(values))):
            findings.append(kind)
            if kind == "counts":
                values = np.where(values < 0, 0, values)
            elif kind == "shares":
                values = np.where(values == 0, 0, np.exp(values))
        weights = np.nan_to_num(as_matrix(values, Layout(COLUMNS, order), "matrix"))
        if not pack(weights).any():
            raise InputError(f"{path} has no edges. Give each connection's strength.")
        return Connectome(weights, tuple(findings))


def _negative_weights(matrix: Array) -> str | None:
    """Correlations are too small to be logarithms, and covariances have a diagonal."""
    edges = np.concatenate([pack(matrix), pack(matrix.T)])
    edges = edges[edges != 0]
    if not (edges < 0).any():
        return None
    share, largest = np.mean(edges < 0), np.abs(edges).max()
    if largest > _PAST_CORRELATIONS and share > 1 - _FEW and (matrix.diagonal() <= 0).all():
        return "shares"
    if largest > _PAST_CORRELATIONS and share < _FEW and not (matrix.diagonal() > 0).all():
        return "counts"
    return "signed"


@dataclass(frozen=True, eq=False)
class _WithGraph:
    stored: StoredSample
    cache: Cache
    entry: str

    @property
    def key(self) -> str:
        return key_of(self.stored.key, self.entry)

    def load(self) -> Signals:
        graph = require_entry(self.cache, "graphs", self.entry)["weights"]
        return replace(self.stored.load(), graph=graph)


@dataclass(frozen=True, eq=False)
class OwnGraphs:
    """Those that a column of the table names."""

    cache: Cache
    entries: list[str]
    hashes: dict[str, str]
    remarks: tuple[str, ...]

    def given_to(self, samples: Sequence[StoredSample]) -> list[StoredSample]:
        pairs = zip(samples, self.entries, strict=True)
        return [_WithGraph(sample, self.cache, entry) for sample, entry in pairs]


def own_graphs(study: Study, name: str, reader: ConnectomeReader, executor: Executor) -> OwnGraphs:
    column, problems, paths = find_column(study.table, name, "graph.column"), Problems(), []
    for sample in study.samples:
        if is_missing(cell := sample.columns.get(column)):
            problems.add(f"{sample.place}: `{column}` is empty. Name its graph, or delete the row.")
        else:
            paths.append(study.dataset.path_in(str(cell), sample.columns))
    files = list(dict.fromkeys(paths))
    executor.require_visible(files)
    domain = reader.domain
    regions = [(part.spellings, part.labels, len(part)) for part in (domain, domain.whole) if part]
    how = key_of(
        regions, domain.kept, domain.order_is_arbitrary, reader.variable, reader.finds_logarithms
    )
    tasks = [(reader, executor.cache, how, path) for path in files]
    found = {}
    for path, result in zip(
        files, executor.try_each(_store, tasks, "reading graphs", 0), strict=True
    ):
        if isinstance(result, InputError):
            problems.add(*result.problems)
        else:
            found[path] = result
    problems.raise_any()
    reader.require_variable_in(files)
    counts = Counter(finding for *_, findings in found.values() for finding in findings)
    return OwnGraphs(
        executor.cache,
        [found[path][0] for path in paths],
        {str(path): digest for path, (_, digest, _) in found.items()},
        tuple(f"{n} of {len(files)} graphs were {_REMARKS[kind]}" for kind, n in counts.items()),
    )


def _store(task: tuple[ConnectomeReader, Cache, str, Path]) -> tuple[str, str, list[str]]:
    reader, cache, how, path = task

    def read() -> Arrays:
        found = reader.read(path)
        return {"weights": found.weights, "findings": np.array(found.findings, str)}

    (digest,) = hash_files([path]).values()
    entry = key_of(how, digest)
    return entry, digest, cache.fetch("graphs", entry, read)["findings"].tolist()
