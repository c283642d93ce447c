"""The scripts that one would write without graphfmri. They are given its folds and grids."""

import subprocess
from functools import partial
from pathlib import Path

import bct
import nibabel
import numpy as np
from nilearn.connectome import ConnectivityMeasure
from nilearn.maskers import NiftiLabelsMasker
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, Ridge, RidgeClassifier, lasso_path
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVC

from graphfmri import GraphWaveletTransform
from graphfmri.numerics.graphs.edges import unpack

WEKA = Path("/usr/share/java/weka.jar")


def _scaled(X, fold):
    scaler = StandardScaler().fit(X[fold.train])
    return scaler.transform(X[fold.train]), scaler.transform(X[fold.test])


def _search(estimator, grid, X, y, fold, scoring):
    train, test = _scaled(X, fold)
    search = GridSearchCV(estimator, grid, scoring=scoring, cv=PredefinedSplit(fold.inner))
    return search.fit(train, y[fold.train]).predict(test)


def _wavelets(config):
    return GraphWaveletTransform(np.load(config["graph"]["path"])).fit_transform(
        np.load(config["dataset"]["maps"])
    )


def lasso_grid_search(measurement, config, design):
    X, fold = _wavelets(config), design.folds[0]
    pipeline = make_pipeline(PCA(121, svd_solver="full"), Lasso())
    grid = {"lasso__alpha": config["model"]["alpha"]["tune"]}
    with measurement.timing(len(design.folds)):
        measurement.result = _search(
            pipeline, grid, X, design.targets[:, 0], fold, "neg_mean_squared_error"
        )
    measurement.note = f"1 of {len(design.folds)} folds timed"


def lasso_careful(measurement, config, design, n_timed=4):
    X, alphas, found = _wavelets(config), config["model"]["alpha"]["tune"], []

    def path(train, y, test, alphas):
        pca = PCA(121, svd_solver="full")
        weights = lasso_path(pca.fit_transform(train), y - y.mean(), alphas=alphas)[1]
        return pca.transform(test) @ weights + y.mean()

    with measurement.timing(len(design.folds) / n_timed):
        for fold in design.folds[:n_timed]:
            (train, test), y, errors = _scaled(X, fold), design.targets[fold.train, 0], 0
            for fit, held in PredefinedSplit(fold.inner).split():
                errors += (
                    (path(train[fit], y[fit], train[held], alphas) - y[held, None]) ** 2
                ).sum(axis=0)
            found.append(path(train, y, test, [alphas[np.argmin(errors)]])[:, 0])
    measurement.result, measurement.note = (
        np.concatenate(found),
        f"{n_timed} of {len(design.folds)} folds timed",
    )


def _edges(config, n_scans):
    folder = Path(config["dataset"]["path"]).parent
    series = [np.load(folder / f"{scan}.npy").astype(float) for scan in range(n_scans)]
    measure = ConnectivityMeasure(
        EmpiricalCovariance(), "correlation", vectorize=True, discard_diagonal=True
    )
    return measure.fit_transform(series)


def _correct(estimator, X, y):
    return (estimator.predict(X) == y).sum()


def _squared_error(estimator, X, y):
    return -((estimator.decision_function(X) - (2 * y - 1)) ** 2).sum()


def svm_permutations(measurement, config, design, n_timed=3):
    with measurement.timing():
        X = _edges(config, len(design.targets))
    grid, n_columns = {"C": config["model"]["C"]["tune"]}, design.targets.shape[1]
    with measurement.timing(n_columns / n_timed):
        found = [
            np.concatenate(
                [_search(SVC(kernel="linear"), grid, X, y, fold, _correct) for fold in design.folds]
            )
            for y in design.targets.T[:n_timed]
        ]
    measurement.result, measurement.note = found[0], f"{n_timed} of {n_columns} labellings timed"


def svm_and_ridge(measurement, config, design):
    with measurement.timing():
        X = _edges(config, len(design.targets))
    (svm, ridge), y, fold = config["model"], design.targets[:, 0], design.folds[0]
    with measurement.timing(len(design.folds)):
        measurement.result = np.concatenate(
            [
                _search(SVC(kernel="linear"), {"C": svm["C"]["tune"]}, X, y, fold, _correct),
                _search(
                    RidgeClassifier(), {"alpha": ridge["alpha"]["tune"]}, X, y, fold, _squared_error
                ),
            ]
        )
    measurement.note = f"1 of {len(design.folds)} folds timed"


def precomputed_svm(measurement, config, design, n_timed=3):
    """One Gram matrix for each outer fold, which all labellings and values of C share."""
    with measurement.timing():
        X, kernels = _edges(config, len(design.targets)), []
        for fold in design.folds:
            train, test = _scaled(X, fold)
            kernels.append((train @ train.T, test @ train.T))
    grid, n_columns, found = {"C": config["model"]["C"]["tune"]}, design.targets.shape[1], []
    with measurement.timing(n_columns / min(n_timed, n_columns)):
        for y in design.targets.T[:n_timed]:
            for fold, (train, test) in zip(design.folds, kernels, strict=True):
                inner = PredefinedSplit(fold.inner)
                search = GridSearchCV(SVC(kernel="precomputed"), grid, scoring=_correct, cv=inner)
                found.append(search.fit(train, y[fold.train]).predict(test))
    measurement.result = np.concatenate(found[: len(design.folds)])
    measurement.note = f"{n_timed} of {n_columns} labellings timed" * (n_columns > n_timed)


def _kernel_ridge(train, test):
    rows = np.vstack([train, test])
    gram = rows @ rows.T

    def scores(fit, held, y, alphas):
        centring = KernelCenterer().fit(own := gram[np.ix_(fit, fit)])
        model = KernelRidge(alphas, kernel="precomputed").fit(centring.transform(own), y)
        return model.predict(centring.transform(gram[np.ix_(held, fit)]))

    return scores


def _plain_ridge(solver, train, test):
    rows = np.vstack([train, test])
    return lambda fit, held, y, alphas: (
        Ridge(alphas, solver=solver, copy_X=False).fit(rows[fit], y).predict(rows[held])
    )


RIDGES = {
    "KernelRidge on one Gram matrix": _kernel_ridge,
    **{f"Ridge({name})": partial(_plain_ridge, name) for name in ("cholesky", "lsqr", "sparse_cg")},
}


def tuned_ridge(measurement, name, path, design, n_inner=5):
    """The first fold, in single precision, with all of a grid's alphas in one call."""
    X, fold = np.load(path), design.folds[0]
    y = (2 * design.targets[fold.train, 0] - 1).astype(np.float32)
    rows, splits = np.arange(len(y)), list(PredefinedSplit(fold.inner).split())

    def fitted(fit, held, alphas):
        copies = np.tile((y[fit] - y[fit].mean())[:, None], len(alphas))
        return scores(fit, held, copies, alphas).reshape(len(held), -1) + y[fit].mean()

    with measurement.timing(len(design.folds)):
        train, test = _scaled(X, fold)
        scores = RIDGES[name](train, test)
    alphas, errors = np.count_nonzero(train.any(axis=0)) * np.logspace(2.5, -3, 12), 0
    with measurement.timing(len(design.folds) * len(splits) / n_inner):
        for fit, held in splits[:n_inner]:
            errors += ((fitted(fit, held, alphas) - y[held, None]) ** 2).sum(axis=0)
    with measurement.timing(len(design.folds)):
        best = alphas[[np.argmin(errors)]]
        measurement.result = fitted(rows, len(y) + np.arange(len(test)), best)[:, 0]
    measurement.note = f"{name}, 1 of {len(design.folds)} folds timed"


def weka_trees(measurement, X, y, folder):
    header = [f"@attribute a{column} numeric" for column in range(X.shape[1])]
    rows = [",".join([*map(str, row), str(label)]) for row, label in zip(X, y, strict=True)]
    (folder / "edges.arff").write_text(
        "\n".join(["@relation edges", *header, "@attribute c {0,1}", "@data", *rows])
    )
    program = Path(__file__).with_name("WekaFolds.java")
    words = ["java", "-cp", WEKA, program, folder / "edges.arff", "1"]
    seconds, accuracy = subprocess.run(words, capture_output=True, check=True).stdout.split()
    measurement.seconds, measurement.note = float(seconds), f"accuracy {float(accuracy):.2f}"


def labels_masker(measurement, path):
    with measurement.timing():
        measurement.result = NiftiLabelsMasker(
            path.with_name("atlas.nii.gz"), standardize=None
        ).fit_transform(path)


def dense_means(measurement, path, dtype):
    labels = nibabel.load(path.with_name("atlas.dlabel.nii")).get_fdata()[0]
    with measurement.timing():
        values = nibabel.load(path).get_fdata(dtype=dtype)
        means = [values[:, labels == label].mean(axis=1) for label in np.unique(labels)]
    measurement.result = np.column_stack(means)


def network_based_statistic(measurement, edges, patient, permutations, timed=30):
    """One of the two signs, which is half of what `explain` does."""
    matrices = unpack(edges).T
    with measurement.timing(permutations / timed):
        bct.nbs_bct(matrices[..., patient], matrices[..., ~patient], 3, timed, "left")
    measurement.note = f"{timed} permutations timed"
