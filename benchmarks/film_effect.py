"""How much a film changes connectivity, in SONG and in the simulator that is set from it.

Run it as `python -m benchmarks.film_effect`, with SONG in GRAPHFMRI_DATA or a connection.
"""

import numpy as np

from graphfmri.data.sources.listing import Context
from graphfmri.data.sources.registry import SOURCES
from graphfmri.data.study.building import build_study, select
from graphfmri.runtime.executor import open_executor


def film_effect(source, **options):
    """The root mean square over edges of the mean change in r, and of its SD between people.

    Both are from products of each series' two halves, whose sampling noise then drops out.
    """
    with open_executor(1, cache=False) as executor:
        selection = select(SOURCES[source](**options), Context(executor.cache))
        study = build_study(selection, None, executor)
        edges = np.triu_indices(len(study.domain), 1)
        r = np.array(
            [
                [np.corrcoef(half.T)[edges] for half in np.array_split(stored.load().series, 2)]
                for stored in study.stored
            ]
        )
    first, second = (r[study.target == 0] - r[study.target == 1]).transpose(1, 0, 2)
    n_people = len(first)
    spread = np.sum((first - first.mean(axis=0)) * second, axis=0).mean() / (n_people - 1)
    effect = np.mean(first.mean(axis=0) * second.mean(axis=0)) - spread / n_people
    return np.sqrt(np.maximum([effect, spread], 0))


if __name__ == "__main__":
    for name, options in [("song", {}), ("simulated_blocks", {"subjects": 200})]:
        print("{}: mean change {:.3f}, spread {:.3f}".format(name, *film_effect(name, **options)))
