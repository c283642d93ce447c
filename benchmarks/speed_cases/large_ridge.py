"""Ridge's iterative route beside the exact one and scikit-learn, from ready features."""

import os
from importlib import import_module

import numpy as np

import graphfmri
from benchmarks import workloads
from benchmarks.comparing import design_of, peer, report
from benchmarks.measuring import isolated


def ridge_route(measurement, config, is_iterative):
    """From features in the cache. The exact route is timed on its first fold."""
    from graphfmri.config.loading import load_config
    from graphfmri.methods.features.features import extract
    from graphfmri.pipeline import make_plan
    from graphfmri.runtime.executor import open_executor
    from graphfmri.validation.crossval import cross_validate
    from graphfmri.validation.exact.fold import FoldData, run_fold

    with open_executor(1) as executor:
        (arm,) = make_plan(load_config(config), executor).variants
        (rows,), (fold, *_) = extract([arm.features], executor), arm.design.folds
        assert arm.workload.is_iterative
        with measurement.timing(1 if is_iterative else len(arm.design.folds)):
            if is_iterative:
                decisions = cross_validate([arm], executor)[0][0].decisions
            else:
                data, y = FoldData(rows, arm.table, fold), arm.design.targets[fold.train]
                decisions = run_fold(data, arm.candidates, arm.model, y)["decisions"]
                measurement.note = f"1 of {len(arm.design.folds)} folds timed"
    measurement.result = decisions[:, 0]


def _large_ridge(folder, title, config):
    os.environ["GRAPHFMRI_CACHE"] = str(folder / "cache")
    config |= {"features": "direct", "model": {"method": "ridge", "priors": "training"}}
    exported = graphfmri.export_features(config, out=folder / "features") / "features.npy"
    np.save(exported, np.load(exported).astype(np.float32))
    own, exact = (isolated(ridge_route, config, is_iterative) for is_iterative in (True, False))
    tolerance = 0.001 * exact.result.std()
    report(f"{title}, against the exact route", own, exact, "8x", own.result, tolerance)
    design, names = design_of(config), import_module("benchmarks.peers").RIDGES
    trials = {name: isolated(peer, "tuned_ridge", name, exported, design, 1) for name in names}
    fastest = min(trials, key=lambda name: trials[name].seconds)
    other = isolated(peer, "tuned_ridge", fastest, exported, design)
    other.note += "".join(
        f"; {name} {trial.seconds:.0f} s" for name, trial in trials.items() if name != fastest
    )
    report("The same, against scikit-learn", own, other, "10x", own.result, 2 * tolerance)


def song_windows(folder):
    """Real scans, which need GRAPHFMRI_DATA or a download."""
    _large_ridge(folder, "SONG in 10 s windows", {"dataset": {"source": "song", "window": 10}})


def large_study(folder):
    _large_ridge(folder, "5000 scans x 400 regions", workloads.scans(folder, 5000, 400))


CASES = (song_windows, large_study)
