"""A command imports only what its config needs. Each check has a process of its own."""

import inspect
import json
import subprocess
import sys

import pytest
from sklearn.utils import all_estimators

from graphfmri.config.sections import SECTIONS
from graphfmri.methods.models.scikit_learn_classes import ESTIMATORS

HEAVY = {"sklearn", "numba", "nilearn", "matplotlib", "pygsp", "nibabel", "h5py"}
HEAVY |= {"scipy.stats", "scipy.signal", "scipy.optimize", "scipy.ndimage"}

WRONG_CONFIGS = """
import graphfmri
from graphfmri.config.sections import SECTIONS

config = {"dataset": "song", "features": "direct", "model": "RandomForestClassifier"}
for section in ("dataset", "graph", "features", "model", "cv"):
    rules = SECTIONS[section]
    wrong_keys = [{rules.tag: name, "mistyped": 1} for name in rules.classes]
    for entry in [*wrong_keys, "RandomForestClasifier"]:
        try:
            graphfmri.check(config | {section: entry})
        except graphfmri.InputError as error:
            assert "mistyped" in str(error) or "unknown" in str(error), error
        else:
            raise AssertionError(entry)
"""
SMALL_RUN = """
import graphfmri

dataset = {"source": "simulated_blocks", "subjects": 6, "regions": 10}
config = {"dataset": dataset, "features": "direct", "model": {"method": "ridge", "alpha": [1, 2]}}
graphfmri.run(config | {"report": False, "table": {"rows": "model.alpha"}}, jobs=2)
"""


ONE_THREAD = """
import os

os.environ["OMP_NUM_THREADS"] = "2"
from threadpoolctl import threadpool_info

from graphfmri.runtime.executor import open_executor
from graphfmri.runtime.threads import openmp_like_blas

with open_executor(jobs=1), openmp_like_blas():
    import scipy.linalg

    assert {pool["num_threads"] for pool in threadpool_info()} == {1}
"""


def modules_after(script, folder):
    listing = "import json, sys; print(json.dumps(list(sys.modules)))"
    words = [sys.executable, "-c", f"{script}\n{listing}"]
    finished = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    return set(json.loads(finished.stdout))


def test_a_mistake_in_any_method_is_reported_without_a_heavy_library(tmp_path):
    modules = modules_after(WRONG_CONFIGS, tmp_path)
    assert "graphfmri.methods.models.functional_trees" in modules
    assert not modules & HEAVY
    assert "graphfmri.pipeline" not in modules


def test_a_small_run_imports_no_heavy_library_and_no_other_method_and_starts_no_worker(tmp_path):
    no_workers = "import psutil; assert not psutil.Process().children()"
    modules = modules_after(SMALL_RUN + no_workers, tmp_path)
    assert not modules & HEAVY
    others = ["models.svm", "models.lasso", "features.sgwt", "features.tangent"]
    assert not modules & {f"graphfmri.methods.{name}" for name in others}
    assert "graphfmri.data.sources.bids" not in modules


def test_libraries_that_are_imported_late_also_get_one_thread(tmp_path):
    assert "sklearn" in modules_after(ONE_THREAD, tmp_path)


@pytest.mark.parametrize("section", ["dataset", "features", "model"])
def test_each_class_is_registered_under_its_own_name(section):
    rules = SECTIONS[section]
    for name, options in rules.classes.items():
        assert options.model_fields[rules.tag].default == name


def test_every_estimator_of_scikit_learn_that_needs_no_argument_can_be_named():
    for name, estimator in all_estimators(["classifier", "regressor"]):
        parameters = inspect.signature(estimator).parameters.values()
        if all(parameter.default is not parameter.empty for parameter in parameters):
            assert ESTIMATORS[name] is estimator
        else:
            assert name not in ESTIMATORS
