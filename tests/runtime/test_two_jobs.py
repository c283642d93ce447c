"""Two worker processes give the digits of one."""

from unittest import mock

import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

import graphfmri
from tests.cases import coupled_series, series_study


def test_two_jobs_fit_in_other_processes_and_give_the_digits_of_one(tmp_path, monkeypatch):
    config = series_study(tmp_path / "data", coupled_series(coupling=0.5))
    config |= {
        "features": ["direct", "dissimilarity"],
        "model": ["ridge", {"method": "mlp", "hidden": 2}, "KNeighborsClassifier"],
        "permutations": 2,
    }
    # So small a study would otherwise never start its workers.
    monkeypatch.setattr("graphfmri.runtime.executor._SECONDS_TO_START_WORKERS", 0)

    def results_and_fits_here(jobs):
        """Workers import scikit-learn afresh, so only this process's fits are counted."""
        monkeypatch.setenv("GRAPHFMRI_CACHE", str(tmp_path / f"cache_of_{jobs}"))
        fit = KNeighborsClassifier.fit
        with mock.patch.object(KNeighborsClassifier, "fit", autospec=True, side_effect=fit) as spy:
            return graphfmri.run(config, jobs=jobs, write=False), spy.call_count

    serial, fits_here_if_serial = results_and_fits_here(jobs=1)
    parallel, fits_here_if_parallel = results_and_fits_here(jobs=2)

    assert parallel.provenance["tasks_run"] == serial.provenance["tasks_run"]  # none was cached
    assert fits_here_if_serial > 0
    assert fits_here_if_parallel == 0
    for name in ("predictions", "scores", "folds"):
        pd.testing.assert_frame_equal(
            getattr(parallel, name), getattr(serial, name), check_exact=True
        )
