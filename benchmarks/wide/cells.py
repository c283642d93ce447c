"""The CPU seconds of each command for one method, on our side and on the script's.

Each side runs in a process of its own, first on the small study and then on both. What the first
time takes beyond the second is its start: imports, and loading compiled code.
"""

import io
import os
import tempfile
import time
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

PERMUTATIONS = 1000  # of `explain`
_TIMED_PERMUTATIONS = 20  # of the script, whose time is scaled up
_TIMED_SCANS_OF_TOPOLOGY = 3  # likewise, since bctpy takes long for each

_ON_THE_GROUP_GRAPH = {"energy", "spectrum", "decoupling", "fourier", "sgwt", "weighted_sgwt"}
_OPTIONS = {
    "energy": {"kernel": "meyer"},  # PyGSP lacks the default kernel
    "sgwt": {"kernel": "meyer"},
    "weighted_sgwt": {"kernel": "meyer"},
    "tangent": {"shrinkage": 0.5},
}
_WITHOUT_TESTS = {"dissimilarity", "spectral", "global_mean"}  # their features are no places


@dataclass(frozen=True)
class Case:
    """A row of the table."""

    features: str
    model: str
    write_study: object
    """One of the functions of `real_studies.py`."""
    target: str = "group"
    is_about_features: bool = True
    """Otherwise it is about the model, on which the tests of `explain` do not depend."""

    @property
    def has_tests(self):
        return self.is_about_features and self.features not in _WITHOUT_TESTS

    def config(self, study):
        config = {
            "dataset": study.dataset(self.target),
            "features": {"method": self.features} | _OPTIONS.get(self.features, {}),
            "model": {"method": self.model, "priors": "training"},
        }
        if self.features in _ON_THE_GROUP_GRAPH:
            config["graph"] = {"method": "file", "path": str(study.graph)}
        return config


@dataclass
class Times:
    """One side's work on one study."""

    seconds: dict = field(default_factory=dict)
    """By command. A part that stands for many is scaled up."""
    spent: dict = field(default_factory=dict)
    """The seconds that really passed in each timed part."""
    first_fold: np.ndarray | None = None
    """The scores of its test rows."""

    @contextmanager
    def timing(self, name, scaled_by=1):
        started = time.process_time()
        yield
        self.spent[name] = time.process_time() - started
        self.seconds[name] = self.spent[name] * scaled_by


def one_side(times_of, case, studies, designs):
    """Return the seconds of a side's start for each command, and its `Times` at each size."""
    python_and_numpy = time.process_time()
    cold = times_of(case, studies["small"], designs["small"])
    by_size = {size: times_of(case, studies[size], designs[size]) for size in studies}
    extra = {name: spent - by_size["small"].spent[name] for name, spent in cold.spent.items()}
    # Every command is taken to import what `run` does, and what it was then the first to need.
    common = python_and_numpy + extra.pop("run")
    return {name: common + max(extra.get(name, 0), 0) for name in cold.seconds}, by_size


def ours(case, study, design):
    """Time the commands in the order of a user, who keeps the cache but predicts new files."""
    times = Times()
    config = case.config(study)
    with tempfile.TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
        os.environ["GRAPHFMRI_CACHE"] = str(Path(scratch, "cache"))
        with times.timing("run"):
            import graphfmri

            results = graphfmri.run(config, jobs=1, write=False)
        predictions = results.predictions.query("fold == 0")
        times.first_fold = predictions["score" if case.target == "group" else "y_pred"].to_numpy()
        if study.folder.name.endswith("small"):
            with times.timing("sweep"):  # the variant of `run` is in the cache, so one is new
                graphfmri.sweep(config, over=["model.scale=true,false"], jobs=1, write=False)
        if case.has_tests:
            with times.timing("explain"):
                graphfmri.explain(config | {"permutations": PERMUTATIONS}, jobs=1, write=False)
        with times.timing("fit"):
            model = graphfmri.fit(config, jobs=1, out=Path(scratch, "fit"), with_training_data=True)
        os.environ["GRAPHFMRI_CACHE"] = str(Path(scratch, "empty cache"))
        with times.timing("check"):
            graphfmri.check(config, jobs=1)
        os.environ["GRAPHFMRI_CACHE"] = str(Path(scratch, "another empty cache"))
        with times.timing("predict"):
            graphfmri.predict(model, config, jobs=1, write=False)
    return times


def scripted(case, study, design):
    """Time the script's parts, with one fold for all, and add up what each command would need."""
    from benchmarks.wide.scripted_features import SCRIPTS
    from benchmarks.wide.scripted_models import SCRIPTED_MODELS, tune_and_predict

    times = Times()
    parts = Times()
    with times.timing("run"):
        with parts.timing("read"):
            script = SCRIPTS[case.features](study)
            samples = script.read()
            y = study.table[case.target].to_numpy(float)
        if case.target == "group":
            y = 2 * y - 1
        stored = _timed_rows(case, script, samples, parts)
        model = SCRIPTED_MODELS[case.model](has_classes=case.target == "group")
        with parts.timing("fold"):
            scores = tune_and_predict(script, model, stored, y, *design["first_fold"])
    if case.features != "topology":
        times.first_fold = scores

    features = _timed_embedding(script, stored, parts)
    if case.has_tests:
        with times.timing("explain"):
            seconds_of_tests = _seconds_of_tests(features, y)
        times.seconds["explain"] = parts.seconds["embed"] + seconds_of_tests
    rows = parts.seconds["read"] + parts.seconds["rows"]
    folds = design["n_folds"] * parts.seconds["fold"]
    times.seconds["run"] = rows + folds
    times.seconds["sweep"] = folds
    times.seconds["fit"] = parts.seconds["fold"]
    times.seconds["predict"] = rows + parts.seconds["transform"]
    return times


def _timed_rows(case, script, samples, parts):
    if case.features != "topology":
        with parts.timing("rows"):
            return script.rows(samples)
    with parts.timing("rows", scaled_by=len(samples) / _TIMED_SCANS_OF_TOPOLOGY):
        some = script.rows(samples[:_TIMED_SCANS_OF_TOPOLOGY])
    return np.random.default_rng(0).normal(size=(len(samples), some.shape[1]))  # of the right size


def _timed_embedding(script, stored, parts):
    (embedding,) = script.embeddings()
    with parts.timing("embed"):
        features = stored if embedding is None else embedding.fit_transform(stored)
    with parts.timing("transform"):
        if embedding is not None:
            embedding.transform(stored)
    return features


def _seconds_of_tests(features, y):
    """nilearn's test of each feature, with the family-wise error controlled by permutations."""
    from nilearn.mass_univariate import permuted_ols

    times = Times()
    with times.timing("without"):
        permuted_ols(y[:, None], features, n_perm=0)
    with times.timing("with"):
        permuted_ols(y[:, None], features, n_perm=_TIMED_PERMUTATIONS, random_state=0)
    each = max(times.seconds["with"] - times.seconds["without"], 0) / _TIMED_PERMUTATIONS
    return times.seconds["without"] + PERMUTATIONS * each
