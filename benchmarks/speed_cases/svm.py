"""The SVM against LIBSVM on a precomputed kernel, and the first run's wait for the compiler."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

import graphfmri
from benchmarks import workloads
from benchmarks.comparing import design_of, ours, report
from benchmarks.measuring import command, isolated
from benchmarks.simulated_studies import ArrayRows

_AUTO_C = np.array([0.01, 0.1, 0.3, 1, 3, 10, 100])  # over the number of z-scored features


def libsvm(measurement, X, design, n_classes, n_timed):
    """One kernel for each outer fold, cut once for each inner fold, with no search's overhead."""
    from sklearn import config_context
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, SVR

    grid = _AUTO_C / X.shape[1]

    def fitted(kernel, y, C, outer_sd):
        if n_classes:
            return SVC(kernel="precomputed", C=C).fit(kernel, y)
        # Dividing by the SD puts LIBSVM's tolerance, like epsilon, in that unit.
        return SVR(kernel="precomputed", C=C * outer_sd / y.std()).fit(kernel, y / y.std())

    results = []
    with measurement.timing(len(design.folds) / n_timed), config_context(assume_finite=True):
        for fold in design.folds[:n_timed]:
            scaler = StandardScaler()
            train = scaler.fit_transform(X[fold.train])
            kernel = train @ train.T
            y = design.targets[fold.train, 0]
            predictions = np.empty((len(grid), len(y)))
            for held_out in fold.inner_rows:
                rows = np.setdiff1d(np.arange(len(y)), held_out)
                with_rows = kernel.take(rows, axis=1)
                inner_kernel = with_rows[rows]
                held_out_kernel = with_rows[held_out]
                unit = 1 if n_classes else y[rows].std()
                for index, C in enumerate(grid):
                    machine = fitted(inner_kernel, y[rows], C, y.std())
                    predictions[index, held_out] = unit * machine.predict(held_out_kernel)
            if n_classes:
                losses = (predictions != y) @ (1 / np.bincount(y.astype(int))[y.astype(int)])
            else:
                losses = ((predictions - y) ** 2).sum(axis=1)
            machine = fitted(kernel, y, grid[losses.round(9).argmin()], y.std())
            test_kernel = scaler.transform(X[fold.test]) @ train.T
            if n_classes == 2:
                results.append(machine.decision_function(test_kernel))
            else:
                results.append(machine.predict(test_kernel) * (1 if n_classes else y.std()))
    measurement.result = np.concatenate(results)
    measurement.note = f"{n_timed} of {len(design.folds)} folds timed"


def our_folds(measurement, X, design, n_classes):
    """The same work as `libsvm`: from features in memory to the test rows' decisions."""
    from graphfmri.methods.models.svm import Svm
    from graphfmri.methods.steps.standardise import Standardise
    from graphfmri.validation.exact.fold import FoldData, run_fold

    model = Svm(priors="training").for_problem(n_classes)
    Svm().for_problem(2).fit(np.eye(2), np.arange(2.0), 1.0)  # loads the compiled solver
    results = []
    with measurement.timing():
        for fold in design.folds:
            data = FoldData(ArrayRows(X), {}, fold)
            outcome = run_fold(data, [(Standardise(True),)], model, design.targets[fold.train, :1])
            results.append(outcome["decisions"][:, 0])
    measurement.result = np.concatenate(results)


def _compare(case, config, X, *, n_classes, target, n_timed):
    """Print one row. Scores must agree to 0.02, which for a quantity is in its SDs."""
    config = config | {"model": {"method": "svm", "priors": "training"}}
    design = design_of(config)
    own = isolated(our_folds, X, design, n_classes)
    own.note = f"a whole run takes {isolated(ours, config).seconds:.1f} s"
    other = isolated(libsvm, X, design, n_classes, n_timed)
    tolerance = 0.02 if n_classes else 0.02 * design.targets.std()
    report(case, own, other, target, own.result[: len(other.result)], tolerance)


def _config_of_maps(table, maps, target):
    dataset = {"source": "table", "path": str(table), "maps": str(maps), "target": target}
    return {"dataset": dataset | {"nuisance": "keep"}, "features": "regions"}


def svm_few_features(folder):
    """Real maps, which need GRAPHFMRI_DATA."""
    data = Path(os.environ["GRAPHFMRI_DATA"])
    maps = data / "pain_ratings/trials_maps.tsv"
    config = _config_of_maps(data / "pain_ratings/trials.tsv", maps, "rating")
    X = pd.read_table(maps).to_numpy()
    _compare("SVM, pain ratings, 1012 x 122", config, X, n_classes=0, target="8x", n_timed=1)

    maps = data / "pines/maps.npy"
    table = pd.read_table(data / "pines/trials.tsv")
    table = pd.DataFrame({"subject": table.trial, "rating": table.rating.map({1: "a", 5: "b"})})
    table.to_csv(folder / "trials.csv", index=False)
    config = _config_of_maps(folder / "trials.csv", maps, "rating") | {"cv": {"folds": 5}}
    X = np.load(maps).astype(float)
    _compare("SVM, two classes, 2959 x 369", config, X, n_classes=2, target="8x", n_timed=1)

    maps = data / "hcp/task_maps.npy"
    config = _config_of_maps(data / "hcp/task_maps.tsv", maps, "condition")
    X = np.load(maps).astype(float)
    _compare("SVM, 24 classes, 720 x 360", config, X, n_classes=24, target="8x", n_timed=3)


def svm_many_features(folder):
    config = workloads.scans(folder, 900, 111) | {"model": "svm"}
    exported = graphfmri.export_features(config, out=folder / "features", jobs=1, cache=False)
    X = np.load(exported / "features.npy").astype(float)
    _compare("SVM, two classes, 900 x 6105", config, X, n_classes=2, target="2x", n_timed=3)


def our_path(measurement, X, y):
    """From the features to every row's score at each C. The note has the time at other sizes."""
    from graphfmri.methods.models.svm import Svm
    from graphfmri.methods.steps.fold_view import FoldView
    from graphfmri.methods.steps.space import Space, Weighted

    model = Svm().for_problem(2)
    model.fit(X[:, :1], y, 1.0)  # loads the compiled code

    def scores(X, y):
        rows = np.arange(len(y))
        view = FoldView(Weighted(Space.of(X)), {}, train=rows, test=rows)
        grid = _AUTO_C[:, None] / X.shape[1]
        return model.solve(view, y[:, None], grid, np.array([False]))[..., 0]

    with measurement.timing():
        measurement.result = scores(X, y)
    notes = []
    for n_rows in (4000, 40_000):
        study = _tall_study(n_rows)
        start = time.process_time()
        scores(*study)
        notes.append(f"{n_rows:,} rows take {time.process_time() - start:.2f} s")
    measurement.note = ", ".join(notes)


def libsvm_path(measurement, X, y):
    from sklearn import config_context
    from sklearn.svm import SVC

    scores = []
    with measurement.timing(), config_context(assume_finite=True):
        kernel = X @ X.T
        for C in _AUTO_C / X.shape[1]:
            machine = SVC(kernel="precomputed", C=C).fit(kernel, y)
            weights = machine.dual_coef_[0] @ X[machine.support_]
            scores.append(X @ weights + machine.intercept_)
    measurement.result = np.array(scores)


def _tall_study(n_rows, n_features=122):
    """Return z-scored features that share 8 factors, and two classes that overlap."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 8)) @ random.normal(scale=0.4, size=(8, n_features))
    X += random.normal(size=X.shape)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    trait = X @ random.normal(size=n_features)
    return X, 1.0 * (trait / trait.std() + random.normal(size=n_rows) > 0)


def svm_tall(folder):
    """One path of 7 values of C, of which a tuned run has one in each inner fold."""
    X, y = _tall_study(6000)
    own = isolated(our_path, X, y)
    other = isolated(libsvm_path, X, y)
    report("SVM, one path of C, 6000 x 122, simulated", own, other, "8x", own.result, 0.02)


def first_run(folder):
    """The peer is the same command once the SVM, the trees and the distances are compiled."""
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    config = Path(__file__).parents[2] / "configs/brain_decoding.yaml"
    try:
        first, later = (
            command("run", config, "--no-cache", "--jobs", 1, "--out", folder / name)
            for name in ("first", "later")
        )
    finally:
        del os.environ["NUMBA_CACHE_DIR"]
    first.note = f"compiling takes {first.seconds - later.seconds:.1f} s"
    expected = graphfmri.load_results(folder / "first").predictions.score
    later.result = graphfmri.load_results(folder / "later").predictions.score
    report("The first `make run`, against a later one", first, later, "", expected, 0)


CASES = (svm_few_features, svm_many_features, svm_tall, first_run)
