"""The tangent space, logistic regression and the Lasso, on real data from GRAPHFMRI_DATA.

A model's time is that of a whole run, from a file of features to scores. Its peer starts from the
matrix in memory, and takes the route through scikit-learn that was quickest on those data.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import graphfmri
from benchmarks.comparing import design_of, report
from benchmarks.measuring import Measurement

SIX_SITES = ["NYU", "USM", "UCLA_1", "PITT", "YALE", "KKI"]
N_REGIONS = 111
N_EDGES = 6105
AUTO_C = np.array([0.03, 0.3, 1, 3, 10, 30, 300, 3000])
AUTO_ALPHA = np.logspace(0, -3, 20)


def _data(name):
    return Path(os.environ["GRAPHFMRI_DATA"], name)


def _abide_edges(folder, sites):
    """Return the sites' correlations, (n_scans, 6105), and their sample table."""
    dataset = {"source": "abide", "where": {"SITE_ID": sites}, "nuisance": "keep"}
    config = {"dataset": dataset, "features": "direct", "model": "ridge"}
    exported = graphfmri.export_features(config, out=folder / "edges", jobs=1)
    return np.load(exported / "features.npy"), pd.read_csv(exported / "samples.csv")


# The tangent space.


def _nilearn_vectors(train, test):
    """Return the tangent vectors of both stacks, in our order and scale."""
    from nilearn.connectome import ConnectivityMeasure
    from sklearn.base import BaseEstimator

    from graphfmri.numerics.graphs.geometry import tangent_vector

    class GivenCovariance(BaseEstimator):
        def fit(self, X):
            self.covariance_ = X
            return self

    measure = ConnectivityMeasure(GivenCovariance(), kind="tangent")
    logarithms = [measure.fit_transform(list(train)), measure.transform(list(test))]
    return tangent_vector(np.concatenate(logarithms))


def tangent(folder):
    from graphfmri.methods.features.tangent import Tangent
    from graphfmri.numerics.graphs.edges import pack, unpack

    edges, samples = _abide_edges(folder, SIX_SITES)
    identity = np.eye(N_REGIONS)
    matrices = unpack(edges) + identity
    _nilearn_vectors(matrices[:2] + identity, matrices[:2] + identity)  # imports are left out

    # One of ten folds, with both shrinkages of `auto`.
    shuffled = np.random.default_rng(0).permutation(matrices)
    n_train = len(shuffled) * 9 // 10
    rows = pack(shuffled, diagonal=True)
    own = Measurement(result=[])
    other = Measurement(result=[], note="1 of 10 folds timed on both sides")
    for (step,) in Tangent().embeddings(builder=None):
        with own.timing(10):
            own.result.append(step.fit_transform(rows, {}, slice(n_train), target=None)[1])
        shrunk = (1 - step.shrinkage) * shuffled + step.shrinkage * identity
        with other.timing(10):
            other.result.append(_nilearn_vectors(shrunk[:n_train], shrunk[n_train:]))
    report("Tangent space, six ABIDE sites, against nilearn", own, other, "4x", own.result, 1e-4)

    train = matrices[samples.SITE_ID == "USM"]
    test = matrices[samples.SITE_ID == "KKI"]
    embedding = graphfmri.TangentEmbedding(shrinkage=0.1)
    own = Measurement()
    other = Measurement()
    with own.timing():
        own.result = np.vstack([embedding.fit_transform(train), embedding.transform(test)])
    with other.timing():
        other.result = _nilearn_vectors(0.9 * train + 0.1 * identity, 0.9 * test + 0.1 * identity)
    report("`TangentEmbedding`, from 67 scans to another site", own, other, "2x", own.result, 1e-4)


# What the models share.


def _study(folder, X, y, subjects, model, **settings):
    """Write a study whose maps, or ABIDE's edges, are the rows of X, and return its config."""
    np.save(folder / "maps.npy", X)
    pd.DataFrame({"subject": subjects, "y": y}).to_csv(folder / "samples.csv", index=False)
    dataset = {
        "source": "table",
        "path": str(folder / "samples.csv"),
        "maps": str(folder / "maps.npy"),
        "target": "y",
        "missing": [],
    }
    model = {"method": model, "priors": "training"}
    if X.shape[1] == N_EDGES:
        dataset |= {"kind": "matrix", "triangle": "upper", "regions": N_REGIONS}
        settings |= {"graph": "dataset", "features": "direct"}
    return {"dataset": dataset, "features": "regions", "model": model} | settings


def _nyu(folder):
    edges, samples = _abide_edges(folder, "NYU")
    return edges, samples, np.arange(len(edges))


def _pain_trials():
    trials = pd.read_csv(_data("pain_ratings/trials.tsv"), sep="\t")
    maps = pd.read_csv(_data("pain_ratings/trials_maps.tsv"), sep="\t").to_numpy()
    return maps, trials.rating, trials.subject


def _load_solvers(folder):
    """Run both models once, so that imports and compiling are left out."""
    import sklearn.decomposition
    import sklearn.linear_model  # noqa: F401

    X = np.random.default_rng(0).normal(size=(40, 5))
    for model, y in (("lasso", X.sum(axis=1)), ("logistic", np.arange(40) % 2)):
        config = _study(folder, X, y, np.arange(40), model, cv={"folds": 2})
        graphfmri.run(config, jobs=1, cache=False, write=False)


def _compare(case, config, peer, *, tolerance, note, n_folds=1):
    """Report a whole run beside a `peer`, which is timed on `n_folds` and up to 2 targets.

    The peer is given a fold's training and test features and its inner folds, and returns a
    function from the training target to the test rows' predictions.
    """
    import sklearn

    own = Measurement()
    with own.timing():
        predictions = graphfmri.run(config, jobs=1, cache=False, write=False).predictions

    planning = Measurement()
    with planning.timing():
        design = design_of(config)
    own.note = f"{planning.seconds:.1f} s of ours read the files and deal the folds"
    X = np.load(config["dataset"]["maps"]).astype(float)
    n_targets = design.targets.shape[1]
    timed_targets = design.targets[:, :2]
    fold_scale = len(design.folds) / n_folds
    other = Measurement(result=[], note=f"{note}; {n_folds} of {len(design.folds)} folds timed")
    if n_targets > 1:
        other.note += f", and 2 of {n_targets} labellings"
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for fold in design.folds[:n_folds]:
            with other.timing(fold_scale):
                means = X[fold.train].mean(axis=0)
                sds = X[fold.train].std(axis=0)
                sds[sds == 0] = 1
                train, test = ((X[rows] - means) / sds for rows in (fold.train, fold.test))
                predict = peer(train, test, fold.inner)
            with other.timing(fold_scale * n_targets / timed_targets.shape[1]):
                by_target = [predict(y) for y in timed_targets[fold.train].T]
            other.result.extend(by_target[0])
    timed = predictions[predictions.fold < n_folds].sort_values(["fold", "sample"])
    report(case, own, other, "2x", _decisions(timed), tolerance)


def _decisions(predictions):
    """Return the predicted quantities, the scores of two classes, or the numbers of more."""
    if str(predictions.y_pred.iloc[0]).startswith("class"):
        return predictions.y_pred.str.removeprefix("class").astype(int)
    return predictions.score if predictions.y_true.nunique() == 2 else predictions.y_pred


# Logistic regression.


def _logistic_peer(train, test, inner, *, solver, tol):
    """Rotate to principal components once, and start each value of C from the last."""
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression

    grid = AUTO_C / train.var(axis=0).sum()
    if train.shape[1] > len(train):
        eigenvalues, vectors = np.linalg.eigh(train @ train.T)
        roots = np.sqrt(eigenvalues[1:])  # centring took one dimension
        test = test @ train.T @ (vectors[:, 1:] / roots)
        train = vectors[:, 1:] * roots
    else:
        pca = PCA(svd_solver="covariance_eigh")
        train = pca.fit_transform(train)
        test = pca.transform(test)

    def predict(y):
        weights = 1 / np.bincount(y.astype(int))[y.astype(int)]
        losses = np.zeros(len(grid))
        for index in np.unique(inner):
            held = inner == index
            features = train[~held]
            model = LogisticRegression(solver=solver, tol=tol, warm_start=True, max_iter=5000)
            for row, C in enumerate(grid):
                model.C = C
                model.fit(features, y[~held])
                scores = train[held] @ model.coef_.T + model.intercept_
                if scores.shape[1] == 1:
                    by_row = np.logaddexp(0, (1 - 2 * y[held]) * scores[:, 0])
                else:
                    by_row = scores.argmax(axis=1) != y[held]
                losses[row] += weights[held] @ by_row
        best = grid[losses.round(9).argmin()]
        model = LogisticRegression(C=best, solver=solver, tol=tol, max_iter=5000).fit(train, y)
        return model.decision_function(test) if y.max() == 1 else model.predict(test)

    return predict


def _compare_logistic(case, config, solver, tol, n_folds=1):
    """The peer's `tol` gets its scores right to a few 1e-3 or better, and ours are to 1e-4."""
    peer = partial(_logistic_peer, solver=solver, tol=tol)
    note = f"{solver} on components, tol {tol:g}"
    _compare(case, config, peer, tolerance=5e-3, note=note, n_folds=n_folds)


def logistic(folder):
    _load_solvers(folder)
    table = pd.read_csv(_data("hcp/task_maps.tsv"), sep="\t")
    maps = np.load(_data("hcp/task_maps.npy"))
    classes = [f"class {code:02}" for code in pd.factorize(table.condition)[0]]
    config = _study(folder, maps, classes, table.subject, "logistic", cv={"folds": 5})
    _compare_logistic("Logistic, 720 HCP maps of 24 classes", config, "newton-cg", 1e-7)

    table = pd.read_csv(_data("pines/trials.tsv"), sep="\t")
    maps = np.load(_data("pines/maps.npy"))
    config = _study(folder, maps, 1 * (table.rating > 1), table.trial, "logistic")
    _compare_logistic("Logistic, 2959 PINES trials x 369", config, "lbfgs", 1e-7)

    maps, ratings, subjects = _pain_trials()
    config = _study(folder, maps, 1 * (ratings > ratings.median()), subjects, "logistic")
    _compare_logistic("Logistic, 1012 pain trials x 122", config, "newton-cholesky", 1e-5, 4)

    edges, samples, subjects = _nyu(folder)
    config = _study(folder, edges, 1 * (samples.DX_GROUP == 1), subjects, "logistic")
    _compare_logistic("Logistic, NYU's 172 x 6105 edges", config, "newton-cholesky", 1e-5, 4)
    config["permutations"] = 100
    _compare_logistic("The same with 100 permutations", config, "newton-cholesky", 1e-5)


# The Lasso.


def _lasso_peer(train, test, inner):
    """Least-angle regression, which is exact, and on these data quicker than `lasso_path`."""
    from sklearn.linear_model import lars_path, lars_path_gram

    def centred(fitted, held):
        means = fitted.mean(axis=0)
        fitted = fitted - means
        gram = fitted.T @ fitted if fitted.shape[1] <= len(fitted) else None
        return fitted, held - means, gram

    def along_path(fitted, held, gram, y, alphas):
        options = {"method": "lasso", "alpha_min": alphas[-1], "max_iter": 100_000}
        if gram is None:
            knots, _, weights = lars_path(fitted, y - y.mean(), **options)
        else:
            knots, _, weights = lars_path_gram(fitted.T @ y, gram, n_samples=len(y), **options)
        used = weights.any(axis=1)
        at_knots = held[:, used] @ weights[used]
        return np.array([np.interp(-alphas, -knots, of_row) for of_row in at_knots]) + y.mean()

    splits = [inner == index for index in np.unique(inner)]
    inner_folds = [centred(train[~held], train[held]) for held in splits]
    outer_fold = centred(train, test)

    def predict(y):
        alphas = y.std() * AUTO_ALPHA
        errors = 0
        for held, inner_fold in zip(splits, inner_folds, strict=True):
            errors += ((along_path(*inner_fold, y[~held], alphas) - y[held, None]) ** 2).sum(axis=0)
        return along_path(*outer_fold, y, alphas[[errors.argmin()]])[:, 0]

    return predict


def lasso(folder):
    _load_solvers(folder)
    compare = partial(_compare, peer=_lasso_peer, tolerance=1e-6, note="lars_path")
    edges, samples, subjects = _nyu(folder)
    config = _study(folder, edges, samples.AGE_AT_SCAN, subjects, "lasso")
    compare("Lasso, age from NYU's 172 x 6105 edges", config, n_folds=2)
    compare(
        "The same, 3 folds and 20 permutations", config | {"cv": {"folds": 3}, "permutations": 20}
    )

    config = _study(folder, *_pain_trials(), "lasso")
    compare("Lasso, 1012 pain trials x 122", config, n_folds=5)
    compare("The same with 100 permutations", config | {"permutations": 100}, n_folds=2)


CASES = (tangent, logistic, lasso)
