"""The two sides of a benchmark, and its row in the table."""

from importlib import import_module

import numpy as np

import graphfmri


def peer(measurement, name, *arguments):
    """Imported here, so that the peers' libraries do not count towards our memory."""
    getattr(import_module("benchmarks.peers"), name)(measurement, *arguments)


def ours(measurement, config):
    small = {"source": "simulated_blocks", "subjects": 4, "regions": 6}
    graphfmri.run(
        {"dataset": small, "features": "direct", "model": "svm"}, jobs=1, cache=False, write=False
    )
    with measurement.timing():
        results = graphfmri.run(config, jobs=1, cache=False, write=False)
    measurement.result = results.predictions


def design_of(config):
    from graphfmri.config.loading import load_config
    from graphfmri.pipeline import make_plan
    from graphfmri.runtime.executor import open_executor

    with open_executor(1, cache=False) as executor:
        return make_plan(load_config(config), executor).design


def report(case, own, other, target, expected=None, tolerance=1e-6):
    """One row. `expected` are our results where the peer has computed its own."""
    notes = [own.note, other.note]
    if expected is not None:
        np.testing.assert_allclose(np.asarray(expected, float), other.result, atol=tolerance)
        notes.append("results agree")
    memory = " / ".join(
        "–" if np.isnan(m.megabytes) else f"{m.megabytes:.0f}" for m in (own, other)
    )
    cells = (
        case,
        f"{own.seconds:.2f}",
        f"{other.seconds:.1f}",
        f"{other.seconds / own.seconds:.3g}x",
        target,
        memory,
    )
    print(f"| {' | '.join(cells)} | {'; '.join(filter(None, notes))} |", flush=True)
