"""The tests of `explain`, and the permutations of CPM."""

import os

import numpy as np
import pandas as pd

import graphfmri
from benchmarks.comparing import ours, peer, report
from benchmarks.measuring import isolated


def edge_tests(measurement, config):
    from graphfmri.commands.explain.explanation import tests_of
    from graphfmri.config.loading import load_config
    from graphfmri.pipeline import make_plan
    from graphfmri.runtime.executor import open_executor

    with open_executor(1) as executor:
        plan = make_plan(load_config(config), executor)
        with measurement.timing():
            tests_of(plan, 1000, executor)


def abide_nyu(folder):
    """Real scans, which need GRAPHFMRI_DATA or a download."""
    os.environ["GRAPHFMRI_CACHE"] = str(folder / "cache")
    dataset = {"source": "abide", "where": {"SITE_ID": "NYU"}, "nuisance": "keep"}
    config = {"dataset": dataset, "features": "direct", "model": "ridge"}
    exported = graphfmri.export_features(config, out=folder / "features", jobs=1)
    patient = pd.read_csv(exported / "samples.csv").DX_GROUP.to_numpy() == 1
    own = isolated(edge_tests, config)
    other = isolated(
        peer, "network_based_statistic", np.load(exported / "features.npy"), patient, 1000
    )
    # Its t is Student's and ours Welch's. The tests compare their sets in groups of equal size.
    report("explain's tests, 172 x 6105, against nbs_bct", own, other, "100x")
    ridge, cpm = (
        isolated(ours, config | {"model": m, "permutations": 1000}) for m in ("ridge", "cpm")
    )
    report("1000 permutations of ridge, against CPM's", ridge, cpm, "near 1x")


CASES = (abide_nyu,)
