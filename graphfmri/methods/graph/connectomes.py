"""Graphs from the user's files: one for all samples, or one for each.

Connectomes are saved in many forms: as one triangle, with both directions, or as logarithms. The
reader brings each to symmetric weights, and records what it took the file for, for the report.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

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

_STAGE = "graphs"
_PAST_CORRELATIONS = 3  # as Fisher's z, that is an r of 0.995
_FEW_EDGES = 0.05  # as a share of those that are not 0

# For each finding, the end of a sentence that begins "The graph was".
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
    """A graph that was not measured from the study's series."""

    weights: Array
    """(n_regions, n_regions) symmetric and finite, in the study's order of regions."""
    findings: tuple[str, ...] = ()
    """What its file was taken for, as keys of `_REMARKS`."""

    @property
    def remarks(self) -> tuple[str, ...]:
        """The findings as sentences for the report."""
        return tuple(f"The graph was {_REMARKS[finding]}" for finding in self.findings)


@dataclass(frozen=True, eq=False)
class ConnectomeReader:
    """Reads graphs onto the regions of a study."""

    domain: Domain
    variable: str | None
    """The array to read from a file that holds several."""
    finds_logarithms: bool
    """Whether negative weights may be taken for logarithms, as with `graph.negative: auto`."""

    def require_variable_in(self, paths: Sequence[Path]) -> None:
        """Refuse a `variable` if none of the files has named arrays to choose from."""
        if self.variable is not None and not any(holds_named_arrays(path) for path in paths):
            raise InputError(
                f"`graph.variable` is '{self.variable}', but {paths[0]} holds a single matrix, so "
                "there is nothing to choose. Remove the key, or name the file that has that array."
            )

    def read(self, path: Path) -> Connectome:
        """Return the file's graph. Refuse one that does not fit the regions, or has no edges."""
        values, order = self._square_and_order(path)
        findings = []
        if not is_symmetric(values):
            findings.append("asymmetric")
        meaning = _meaning_of_negatives(np.nan_to_num(values)) if self.finds_logarithms else None
        if meaning is not None:
            findings.append(meaning)
        if meaning == "counts":
            values = np.where(values < 0, 0, values)
        elif meaning == "shares":
            values = np.where(values == 0, 0, np.exp(values))  # 0 stood for no edge
        weights = np.nan_to_num(as_matrix(values, Layout(COLUMNS, order), "matrix"))
        if not pack(weights).any():
            raise InputError(f"{path} has no edges. Give each connection's strength.")
        return Connectome(weights, tuple(findings))

    def cache_identity(self) -> object:
        """Return all that decides what `read` makes of a file's content."""
        domain = self.domain
        regions = [
            (part.spellings, part.labels, len(part)) for part in (domain, domain.whole) if part
        ]
        return regions, domain.kept, domain.order_is_arbitrary, self.variable, self.finds_logarithms

    def _square_and_order(self, path: Path) -> tuple[Array, Array]:
        """Return the file's matrix in its header's order, and where the study's regions lie in it.

        Values that are not finite, such as the logarithm of no edge, become NaN.
        """
        with advising("Name one as `graph.variable`.", SeveralArraysError):
            grid = read_grid(path, self.variable)
        n_rows, n_columns = grid.values.shape
        if n_rows != n_columns:
            raise InputError(f"{path} holds {n_rows} x {n_columns} values, not a square matrix.")
        file_regions = Domain.of_file(grid.column_names or grid.row_names, n_rows)
        order = match_regions(self.domain, file_regions, str(path), "the dataset").order
        values = np.where(np.isfinite(grid.values), grid.values, np.nan)
        if grid.row_names and not is_symmetric(values):  # one axis alone may have been sorted
            row_match = match_regions(
                file_regions, Domain(grid.row_names), f"The first column of {path}", "its header"
            )
            values = values[row_match.order]
        return values, order


def _meaning_of_negatives(matrix: Array) -> str | None:
    """Return `shares` or `counts` for their logarithms, `signed`, or None if no edge is negative.

    Edges from −12 to −2 are taken for logarithms of shares, and edges from −0.7 to 9 with 1% below
    0 for those of counts. Edges from −0.6 to 0.9 are too small for either, as correlations are.
    Covariances can be large, but have a positive diagonal.
    """
    both_directions = np.concatenate([pack(matrix), pack(matrix.T)])
    edges = both_directions[both_directions != 0]
    if not (edges < 0).any():
        return None
    if np.abs(edges).max() <= _PAST_CORRELATIONS:
        return "signed"
    negative_share = np.mean(edges < 0)
    is_positive_on_diagonal = matrix.diagonal() > 0
    if negative_share > 1 - _FEW_EDGES and not is_positive_on_diagonal.any():
        return "shares"
    if negative_share < _FEW_EDGES and not is_positive_on_diagonal.all():
        return "counts"
    return "signed"


@dataclass(frozen=True, eq=False)
class _SampleWithGraph:
    """A `StoredSample` that loads its graph from the cache along with its data."""

    sample: StoredSample
    cache: Cache
    entry: str

    @property
    def key(self) -> str:
        return key_of(self.sample.key, self.entry)

    def load(self) -> Signals:
        graph = require_entry(self.cache, _STAGE, self.entry)["weights"]
        return replace(self.sample.load(), graph=graph)


@dataclass(frozen=True, eq=False)
class SampleGraphs:
    """A graph for each sample, read into the cache from the files that a column names."""

    cache: Cache
    entries: list[str]
    """The cache key of each sample's graph, in the study's order."""
    hashes: dict[str, str]
    """Each file's hash by its path, for the provenance."""
    remarks: tuple[str, ...]
    """Sentences for the report on what the files were taken for."""

    def attached_to(self, samples: Sequence[StoredSample]) -> list[StoredSample]:
        """Return the study's samples, each of which now loads with its `graph`."""
        return [
            _SampleWithGraph(sample, self.cache, entry)
            for sample, entry in zip(samples, self.entries, strict=True)
        ]


class _StoredGraph(NamedTuple):
    """What a task reports of a file that it has read into the cache."""

    entry: str
    file_hash: str
    findings: list[str]


def read_sample_graphs(
    study: Study, column: str, reader: ConnectomeReader, executor: Executor
) -> SampleGraphs:
    """Return the graphs that a column names, reading each file once. Report all bad ones."""
    problems = Problems()
    path_of_sample = _paths_in_column(study, column, problems)
    files = list(dict.fromkeys(path_of_sample))
    executor.require_visible(files)

    reader_key = key_of(reader)
    tasks = [(reader, executor.cache, reader_key, path) for path in files]
    results = executor.try_each(_store_graph, tasks, "reading graphs", task_bytes=0)
    graphs: dict[Path, _StoredGraph] = {}
    for path, result in zip(files, results, strict=True):
        if isinstance(result, InputError):
            problems.add(*result.problems)
        else:
            graphs[path] = result
    problems.raise_any()
    reader.require_variable_in(files)

    counts = Counter(finding for graph in graphs.values() for finding in graph.findings)
    return SampleGraphs(
        cache=executor.cache,
        entries=[graphs[path].entry for path in path_of_sample],
        hashes={str(path): graph.file_hash for path, graph in graphs.items()},
        remarks=tuple(
            f"{count} of {len(files)} graphs were {_REMARKS[finding]}"
            for finding, count in counts.items()
        ),
    )


def _paths_in_column(study: Study, name: str, problems: Problems) -> list[Path]:
    """Return the file that each sample names in the column. An empty cell adds a problem."""
    column = find_column(study.table, name, "graph.column")
    paths = []
    for sample in study.samples:
        cell = sample.columns.get(column)
        if is_missing(cell):
            problems.add(f"{sample.place}: `{column}` is empty. Name its graph, or delete the row.")
        else:
            paths.append(study.dataset.path_in(str(cell), sample.columns))
    return paths


def _store_graph(task: tuple[ConnectomeReader, Cache, str, Path]) -> _StoredGraph:
    reader, cache, reader_key, path = task

    def read() -> Arrays:
        connectome = reader.read(path)
        return {"weights": connectome.weights, "findings": np.array(connectome.findings, str)}

    (file_hash,) = hash_files([path]).values()
    entry = key_of(reader_key, file_hash)
    findings = cache.fetch(_STAGE, entry, read)["findings"].tolist()
    return _StoredGraph(entry=entry, file_hash=file_hash, findings=findings)
