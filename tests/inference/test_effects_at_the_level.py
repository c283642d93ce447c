"""A p-value that equals the level is significant, in `explain` as in `run`."""

import numpy as np

import graphfmri
from tests.cases import map_study


def test_an_effect_that_beats_19_draws_has_a_p_value_of_exactly_5_per_cent(tmp_path):
    y = np.arange(40) % 2
    maps = np.random.default_rng(0).normal(size=(40, 6))
    maps[:, 0] += 5 * y
    config = map_study(tmp_path, maps, y=y) | {"permutations": 19}
    explained = graphfmri.explain(config, jobs=1, write=False)
    assert explained.effects.p_familywise.min() == 0.05
