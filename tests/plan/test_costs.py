"""What `check` says a run will take, and what it refuses."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import graphfmri
from graphfmri.config.loading import load_config
from graphfmri.errors import InputError
from graphfmri.methods.models.ridge import Ridge
from graphfmri.methods.steps.standardise import Standardise
from graphfmri.pipeline import make_plan
from graphfmri.runtime.resources import parse_bytes
from graphfmri.validation.cost import Workload
from tests.cases import map_study, series_study, write_config
from tests.data.builders import write_tsv


def noise(folder, n_maps, n_regions, **changes):
    maps = np.random.default_rng(0).normal(size=(n_maps, n_regions))
    return map_study(folder, maps, y=np.arange(n_maps) % 2) | {"cv": {"folds": 2}} | changes


def stated(text, pattern):
    return parse_bytes(re.search(rf"{pattern} (\S+ .B)", text)[1])


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.np?"))


@pytest.mark.skipif(sys.platform != "linux", reason="others count peak memory in other units")
@pytest.mark.parametrize(
    "n_maps, n_regions, changes",
    [
        (4000, 1800, {}),
        (2800, 3400, {}),
        (5000, 5000, {"cv": {"folds": 5}}),
        (400, 50, {"permutations": 25_000}),
    ],
    ids=["narrow", "wide", "iterative", "permutations"],
)
def test_estimates_lie_between_the_peak_and_twice_it(tmp_path, request, n_maps, n_regions, changes):
    path = write_config(tmp_path, noise(tmp_path, n_maps, n_regions, **changes))
    text, before = graphfmri.check(path, jobs=1), bytes_in(tmp_path / "cache")
    assert ("iterative" in text) == (request.node.callspec.id == "iterative")
    # A child's peak starts at its parent's, so a small process stands between.
    measure = (
        "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:]);"
        "_, status, used = os.wait4(child.pid, 0); print(status, used.ru_maxrss)"
    )
    run = "-m", "graphfmri", "run", path, "--jobs", "1", "--out", tmp_path / "out"
    output = subprocess.check_output([sys.executable, "-c", measure, sys.executable, *run])
    status, kibibytes = map(int, output.split()[-2:])
    assert status == os.EX_OK
    assert 1 <= stated(text, "Memory: up to") / (1024 * kibibytes) <= 2
    assert 0.98 <= stated(text, "Disk: about") / (bytes_in(tmp_path / "cache") - before) <= 2
    assert re.search(r"Time: very roughly \d+ (seconds|minutes)", text)


def test_a_method_that_cannot_scale_is_refused_before_the_files_are_read(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "8000")
    series = np.random.default_rng(0).normal(size=(2, 120, 100))  # too many edges to be tall
    config = series_study(tmp_path, list(series))
    rows = np.arange(40_000)
    columns = {"file": ["scan0.npy"] * len(rows), "subject": rows, "group": rows % 2}
    config["dataset"] |= {"path": str(write_tsv(tmp_path / "many.tsv", columns))}
    with pytest.raises(
        InputError, match=r"svm' does not scale .* over \d+.* `model: ridge` scales"
    ):
        graphfmri.check(config | {"model": "svm"}, jobs=1)
    assert len(list(tmp_path.glob("cache/headers/*"))) <= 1


def test_ridge_takes_the_route_that_fits_in_memory(tmp_path, monkeypatch):
    config = noise(tmp_path, 2400, 2400)
    assert " exact " in graphfmri.check(config, jobs=1)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "300")
    assert " iterative " in graphfmri.check(config, jobs=1)
    with pytest.raises(InputError, match="does not scale"):
        graphfmri.check(config | {"model": {"method": "ridge", "pca": 50}}, jobs=1)


@pytest.mark.parametrize(
    "total, free, of_dask_worker, expected",
    [
        (8e9, 8e9, None, "exact"),
        (8e9, 3e8, None, "exact"),
        (3e8, 3e8, None, "iterative"),
        (3e8, 3e8, 8e9, "exact"),
        (8e9, 8e9, 6e8, "iterative"),
    ],
    ids=["idle", "busy", "small", "small client", "small workers"],
)
def test_the_route_follows_the_workers_total_memory(
    tmp_path, monkeypatch, executor, total, free, of_dask_worker, expected
):
    config = load_config(noise(tmp_path, 2400, 2400))
    memory = SimpleNamespace(total=int(total), available=int(free))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    if of_dask_worker:
        executor.cluster = SimpleNamespace(
            memories=lambda: [int(of_dask_worker)],
            map=map,
            require_visible=lambda paths, what: None,
        )
    (arm,) = make_plan(config, executor).variants
    assert arm.workload.cost.route == expected


@pytest.mark.parametrize(
    "n_rows, n_features, n_targets, expected",
    [
        (900, 6105, 1, "exact"),
        (324, 19_900, 1, "exact"),
        (1500, 19_900, 1, "iterative"),
        (3240, 19_900, 1, "iterative"),
        (3240, 19_900, 1001, "exact"),
        (40_000, 19_900, 1, "iterative"),
        (40_000, 100, 1, "exact"),
        (800, 200_000, 1, "iterative"),
    ],
)
def test_only_large_studies_with_few_permutations_are_iterated(
    n_rows, n_features, n_targets, expected
):
    work = Workload(
        candidates=[(Standardise(scale=True),)],
        model=Ridge().for_problem(2),
        n_rows=n_rows,
        row_size=n_features,
        n_regressors=0,
        n_inner=5,
        n_targets=[n_targets] * 10,
        n_train=n_rows - n_rows // 10,
    )
    assert work.cost.route == expected


def test_leaving_out_each_of_very_many_is_refused(tmp_path):
    with pytest.raises(InputError, match="10,001 folds do not scale .* `method: kfold`"):
        graphfmri.check(noise(tmp_path, 10_001, 3, cv="leave_one_subject_out"), jobs=1)


def test_permutations_that_cannot_fit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2000")
    with pytest.raises(InputError, match="Use fewer `permutations`"):
        graphfmri.check(noise(tmp_path, 900, 5, permutations=100_000), jobs=1)


@pytest.mark.parametrize(
    "features, model",
    [
        ("direct", {"method": "SVC", "params": dict.fromkeys(["C", "gamma", "tol"], "GRID")}),
        ({"method": "tangent", "shrinkage": {"tune": [0.1] * 11}}, {"method": "svm", "C": "GRID"}),
    ],
)
def test_the_product_of_tuning_grids_has_a_limit(tmp_path, features, model):
    path = write_config(tmp_path, series_study(tmp_path) | {"features": features, "model": model})
    path.write_text(path.read_text().replace("GRID", f"{{tune: {list(range(1, 1001))}}}"))
    with pytest.raises(InputError, match="combinations, and the limit is 10,000"):
        graphfmri.check(path, jobs=1)
