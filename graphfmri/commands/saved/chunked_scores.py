"""A saved model's scores of more samples than fit in memory.

The rows go through the model a chunk at a time. Two kinds of step look at other rows, and neither
notices the chunks:

- A person's mean, of a covariate or of the features, needs all their rows. So a chunk has whole
  people.
- ComBat estimates a new site from all its rows. If those lie in several chunks, the site is
  estimated first, and is then treated like one that training saw.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphfmri.arrays import Array
from graphfmri.commands.saved.model_file import SavedModel
from graphfmri.methods.steps.combat import SITE, Combat, estimated_sites, with_new_site
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.step import STEP_TYPES, rows_of_table
from graphfmri.numerics.groups import group_codes
from graphfmri.runtime.rows import StoredRows

_VALUES_IN_A_CHUNK = 4_000_000  # 32 MB
_MOST_ROWS_IN_A_CHUNK = 2048  # a step may make a row many times as wide


def chunks_of_people(subjects: Array, row_size: int) -> list[Array]:
    """Return the rows of each chunk, in rising order. All rows of a person are in one chunk."""
    chunk_size = int(np.clip(_VALUES_IN_A_CHUNK // row_size, 1, _MOST_ROWS_IN_A_CHUNK))
    people = group_codes(subjects)
    sizes = np.bincount(people)
    # With everyone in a line, a person goes to the chunk in which their first row falls.
    chunk_of_row = ((np.cumsum(sizes) - sizes) // chunk_size)[people]
    by_chunk = np.argsort(chunk_of_row, kind="stable")
    return np.split(by_chunk, np.flatnonzero(np.diff(chunk_of_row[by_chunk])) + 1)


def scores_in_chunks(
    saved: SavedModel, stored: StoredRows, table: SampleTable, chunks: list[Array]
) -> Array:
    """Return what `saved.scores` gives for all the `stored` rows, from `chunks_of_people`."""
    saved = _with_spread_sites(saved, stored, table, chunks)
    by_chunk = [saved.scores(stored.take(rows), rows_of_table(table, rows)) for rows in chunks]
    return np.concatenate(by_chunk)[np.argsort(np.concatenate(chunks))]


def _with_spread_sites(
    saved: SavedModel, stored: StoredRows, table: SampleTable, chunks: list[Array]
) -> SavedModel:
    """Return the model with ComBat's estimates of the new sites that no one chunk has whole."""
    names = [name for name, _ in saved.steps]
    if Combat.name not in names:
        return saved
    position = names.index(Combat.name)

    def before_combat(parts: list[Array]) -> Iterator[tuple[Array, SampleTable]]:
        for part in parts:
            rows = stored.take(part)
            their_table = rows_of_table(table, part)
            for name, state in saved.steps[:position]:  # an embedding, which sees each row alone
                rows = STEP_TYPES[name].transform(state, rows, their_table)
            yield rows, their_table

    _, combat = saved.steps[position]
    for site in estimated_sites(table, combat["sites"]):
        at_site = [rows[table[SITE][rows] == site] for rows in chunks]
        parts = [rows for rows in at_site if len(rows)]
        if len(parts) > 1:
            combat = with_new_site(combat, site, before_combat(parts))
    steps = saved.steps.copy()
    steps[position] = (Combat.name, combat)
    return replace(saved, steps=steps)
