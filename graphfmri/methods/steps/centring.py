"""Taking each person's mean from their features, so that only their differences remain."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from graphfmri.arrays import Array, Arrays, exceeds_rounding
from graphfmri.methods.steps.combat import SUBJECT
from graphfmri.methods.steps.fold_view import SampleTable
from graphfmri.methods.steps.moments import Moments
from graphfmri.methods.steps.space import features_in_a_chunk
from graphfmri.methods.steps.step import Step, WorkAheadOfFolds
from graphfmri.numerics.groups import group_codes, group_sums
from graphfmri.runtime.rows import StoredRows


@dataclass(frozen=True, eq=False)
class CentreWithinPeople(Step):
    """Take from each row the mean of its person's rows. It has no state, and sees no label.

    A person's centred rows sum to 0, so any one of them gives the others away. All of them must
    therefore be on one side of every split, which `plan/centrable.py` makes sure of. The result is
    then the same in every fold.

    It follows the embedding, which needs a sample as it was measured, and ComBat, which needs the
    sites' means. Covariates are removed after it.
    """

    name = "centre_within_people"
    featurewise = True
    works_on_moments = True
    people: Array
    """(n_rows,) a code for the person of each of the study's rows."""

    @staticmethod
    def transform(state: Arrays, rows: Array, table: SampleTable) -> Array:
        return _less_own_mean(rows, table[SUBJECT])

    def ahead_of_folds(self, rows: StoredRows) -> WorkAheadOfFolds | None:
        return WorkAheadOfFolds(chunk=partial(self._centred_chunk, rows))

    def stored_features(self, n_rows: int, n_features: int) -> int:
        return n_features

    def in_moments(self, moments: Moments) -> tuple[Arrays, Moments]:
        """Return the moments as they are: the iterative route takes them after `ahead_of_folds`."""
        return {}, moments

    def _centred_chunk(self, rows: StoredRows, index: int) -> Array:
        """Return one chunk of the stored rows, centred. Its people may have rows in others."""
        is_in_chunk = np.arange(len(self.people)) // rows.chunk_size == index
        needed = np.flatnonzero(np.isin(self.people, self.people[is_in_chunk]))
        chunk = np.empty((is_in_chunk.sum(), rows.n_features))
        width = features_in_a_chunk(len(needed))
        for start in range(0, rows.n_features, width):
            features = slice(start, start + width)
            centred = _less_own_mean(rows.take(needed, features), self.people[needed])
            chunk[:, features] = centred[is_in_chunk[needed]]
        return chunk


def _less_own_mean(rows: Array, people: Array) -> Array:
    """Return (n_rows, n_features) the rows, less the mean of each person's known values.

    A missing value stays missing. A feature that is the same in all of a person's rows gives
    exactly 0, and no rounding errors for a later step to scale up.
    """
    person_of_row = group_codes(people)
    is_known = ~np.isnan(rows)
    sums = group_sums(np.where(is_known, rows, 0), person_of_row)
    counts = group_sums(is_known.astype(float), person_of_row)
    means = (sums / np.maximum(counts, 1))[person_of_row]
    deviations = rows - means
    return deviations * exceeds_rounding(deviations**2, means**2)  # NaN times 0 is still NaN
