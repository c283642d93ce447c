"""The helpers that many messages and samplings share."""

import numpy as np
import pytest

from graphfmri.arrays import evenly_spaced
from graphfmri.errors import list_with_count, list_with_dots


@pytest.mark.parametrize(
    ("most", "with_count", "with_dots"),
    [(2, "a, b and 1 more", "a, b, ..."), (3, "a, b, 7", "a, b, 7"), (4, "a, b, 7", "a, b, 7")],
)
def test_a_list_says_so_only_if_it_is_cut(most, with_count, with_dots):
    assert list_with_count(["a", "b", 7], most) == with_count
    assert list_with_dots(["a", "b", 7], most) == with_dots


def test_evenly_spaced_picks_are_distinct_and_span_the_items():
    for n_items in range(2, 40):
        for most in range(2, 45):
            picks = evenly_spaced(n_items, most)
            steps = np.diff(picks)
            assert len(picks) == min(n_items, most)
            assert (picks[0], picks[-1]) == (0, n_items - 1)
            assert steps.min() >= 1
            assert np.abs(steps - steps.mean()).max() <= 1
