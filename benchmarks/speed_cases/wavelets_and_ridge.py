"""Graph wavelets, ridge and least squares on real maps, which need GRAPHFMRI_DATA.

Both sides are timed from the maps in memory or in the cache to the test rows' decisions, on the
same folds. Rows that compare graphfmri with itself time whole runs.
"""

import os
from pathlib import Path

import numpy as np

from benchmarks.comparing import ours, report
from benchmarks.measuring import isolated

N_FILTERS = 12
RIDGE = {"method": "ridge", "priors": "training"}


def _maps(table, maps, target, **options):
    data = Path(os.environ["GRAPHFMRI_DATA"])
    files = {"path": str(data / table), "maps": str(data / maps)}
    return {"source": "table", "target": target, "nuisance": "keep"} | files | options


def _pines():
    """2959 trials in 369 regions. They have no subject ids, so only their times mean anything."""
    return {
        "dataset": _maps("pines/trials.tsv", "pines/maps.npy", "rating", subject="trial"),
        "features": "regions",
        "model": RIDGE,
        "cv": {"folds": 3, "holdout": {"split": "test"}},
    }


def _pines_wavelets(method, shuffles=0):
    graph = {"method": "file", "path": str(Path(os.environ["GRAPHFMRI_DATA"], "pines/grid.csv"))}
    features = {"method": method, "filters": N_FILTERS}
    return _pines() | {"graph": graph | {"shuffles": shuffles}, "features": features}


def _plan_and_rows(config, executor):
    from graphfmri.config.loading import load_config
    from graphfmri.methods.features.features import extract
    from graphfmri.pipeline import make_plan

    plan = make_plan(load_config(config), executor)
    (rows,) = extract([plan.variants[0].features], executor)
    return plan, rows.take(np.arange(len(plan.design.targets)))


def our_folds(measurement, config):
    """Time all arms' folds. The result is the variant's outcome in the first fold."""
    import scipy.interpolate  # noqa: F401 (imports are left out)

    from graphfmri.runtime.executor import open_executor
    from graphfmri.validation.crossval import cross_validate

    with open_executor(1, cache=False) as executor:
        plan, _ = _plan_and_rows(config, executor)
        with measurement.timing():
            outcomes = cross_validate(plan.arms, executor)
    measurement.result = outcomes[0][0]


def _peer_inputs(config):
    """Return the variant's arm, its maps, and its target, with two classes as ±1."""
    from graphfmri.runtime.executor import open_executor

    with open_executor(1, cache=False) as executor:
        plan, X = _plan_and_rows(config, executor)
    arm = plan.variants[0]
    y = arm.design.targets[:, 0]
    return arm, X, 2 * y - 1 if arm.model.n_classes else y


def _auto_alphas(train):
    return train.var(axis=0).sum() * np.logspace(2.5, -3, 12)


def ridge_cv_on_coefficients(measurement, config, our_outcome):
    """Time `RidgeClassifierCV`, which tunes by leaving one out: its quickest way.

    The result is that of `RidgeClassifier` with what our inner folds chose.
    """
    from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
    from sklearn.preprocessing import StandardScaler

    from graphfmri import GraphWaveletTransform

    arm, X, y = _peer_inputs(config)
    wavelets = GraphWaveletTransform(arm.features.builder.group, filters=N_FILTERS).fit(X)
    n_graphs = 1 + config["graph"]["shuffles"]
    n_profiles = len(arm.candidates)
    *cv_folds, holdout = arm.design.folds

    def features_of(fold, n_alike):
        if n_profiles == 1:
            with measurement.timing(n_graphs / 2):  # one transform would serve both timed folds
                coefficients = wavelets.transform(X)
            with measurement.timing(n_alike):
                return StandardScaler().fit(coefficients[fold.train]).transform(coefficients)
        weights = [our_outcome.choice[f"weight scale {scale + 1}"] for scale in range(N_FILTERS)]
        with measurement.timing(n_alike):
            coefficients = wavelets.transform(StandardScaler().fit(X[fold.train]).transform(X))
        return coefficients * np.repeat(np.sqrt(weights), X.shape[1])

    for fold, n_folds in ((holdout, 1), (cv_folds[0], len(cv_folds))):
        features = features_of(fold, n_alike=n_graphs * n_folds)
        train = features[fold.train]
        test = features[fold.test]
        alphas = _auto_alphas(train)
        with measurement.timing(n_graphs * n_folds * n_profiles):
            RidgeClassifierCV(alphas).fit(train, y[fold.train]).decision_function(test)
    chosen = RidgeClassifier(our_outcome.choice["alpha"]).fit(train, y[fold.train])
    measurement.result = chosen.decision_function(test)
    measurement.note = f"2 of {n_graphs * len(arm.design.folds) * n_profiles} fits timed"


def pines_wavelets(folder):
    for method, shuffles in (("sgwt", 0), ("sgwt", 9), ("weighted_sgwt", 0)):
        config = _pines_wavelets(method, shuffles)
        own = isolated(our_folds, config)
        other = isolated(ridge_cv_on_coefficients, config, own.result)
        title = f"`{method}`, 2959 x 369, {N_FILTERS} filters, {shuffles} shuffles"
        decisions = own.result.decisions[:, 0]
        report(f"{title}, against RidgeClassifierCV", own, other, "10x", decisions)
    regions = isolated(ours, _pines())
    wavelets = isolated(ours, _pines_wavelets("sgwt"))
    report("A run of their `regions`, against one of `sgwt`", regions, wavelets, "at most 2.5x")


def _ridge_on_features(rows, y, train, test, alphas):
    """One XᵀX serves all alphas, if each has a copy of the target."""
    from sklearn.linear_model import Ridge

    copies = np.repeat(y[train, None], len(alphas), axis=1)
    fitted = Ridge(alphas, solver="cholesky").fit(rows[train], copies)
    return fitted.predict(rows[test]).reshape(len(test), -1)


def _ridge_on_gram(gram, y, train, test, alphas):
    """The same from the outer fold's Gram matrix."""
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.preprocessing import KernelCenterer

    centerer = KernelCenterer()
    train_gram = centerer.fit_transform(gram[np.ix_(train, train)])
    copies = np.repeat(y[train, None] - y[train].mean(), len(alphas), axis=1)
    fitted = KernelRidge(alphas, kernel="precomputed").fit(train_gram, copies)
    return fitted.predict(centerer.transform(gram[np.ix_(test, train)])) + y[train].mean()


def tuned_ridge(measurement, config, n_timed=2):
    from sklearn import kernel_ridge, linear_model  # noqa: F401 (imports are left out)
    from sklearn.preprocessing import StandardScaler

    arm, X, y = _peer_inputs(config)
    is_wide = X.shape[1] > len(X)
    predictions = _ridge_on_gram if is_wide else _ridge_on_features
    n_train = [len(fold.train) for fold in arm.design.folds]
    results = []
    with measurement.timing(sum(n_train) / sum(n_train[:n_timed])):
        for fold in arm.design.folds[:n_timed]:
            rows = StandardScaler().fit(X[fold.train]).transform(X)
            alphas = _auto_alphas(rows[fold.train])
            inputs = rows @ rows.T if is_wide else rows
            weights = np.ones(len(y))
            if arm.model.n_classes:  # as in our tuning, each class has half the weight
                weights /= np.where(y > 0, (y[fold.train] > 0).sum(), (y[fold.train] < 0).sum())
            errors = np.zeros(len(alphas))
            for index in range(fold.n_inner):
                train = fold.train[fold.inner != index]
                held = fold.train[fold.inner == index]
                fitted = predictions(inputs, y, train, held, alphas)
                errors += weights[held] @ (fitted - y[held, None]) ** 2
            best = alphas[[errors.argmin()]]
            results.append(predictions(inputs, y, fold.train, fold.test, best)[:, 0])
    measurement.result = results[0]
    measurement.note = f"{n_timed} of {len(n_train)} folds timed"


def least_squares(measurement, config):
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    arm, X, y = _peer_inputs(config)
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    with measurement.timing():
        results = [
            pipeline.fit(X[fold.train], y[fold.train]).predict(X[fold.test])
            for fold in arm.design.folds
        ]
    measurement.result = results[0]


def _studies_of_a_quantity(folder):
    """Return configs by title: real trials, and simulated maps with more features than rows."""
    trials = _maps("pain_ratings/trials.tsv", "pain_ratings/trials_maps.tsv", "rating")
    random = np.random.default_rng(0)
    factors = random.normal(size=(600, 20))
    maps = factors @ random.normal(0, 0.2, (20, 3000)) + random.normal(size=(600, 3000))
    np.save(folder / "maps.npy", maps)
    table = np.column_stack([np.arange(600), factors[:, 0] + random.normal(size=600)])
    np.savetxt(folder / "maps.csv", table, ["%d", "%.6f"], ",", header="subject,y", comments="")
    simulated = _maps(folder / "maps.csv", folder / "maps.npy", "y")
    return {
        "1012 trials x 122": {"dataset": trials, "features": "regions"},
        "600 x 3000, simulated": {"dataset": simulated, "features": "regions"},
    }


def ridge_and_least_squares(folder):
    of_a_quantity = _studies_of_a_quantity(folder)
    for title, config in (of_a_quantity | {"2959 trials x 369": _pines()}).items():
        config = config | {"model": RIDGE}
        own = isolated(our_folds, config)
        other = isolated(tuned_ridge, config)
        decisions = own.result.decisions[:, 0]
        report(f"Tuned ridge, {title}, against Ridge or KernelRidge", own, other, "2x", decisions)
    for title, config in of_a_quantity.items():
        config = config | {"model": "linear"}
        own = isolated(our_folds, config)
        other = isolated(least_squares, config)
        decisions = own.result.decisions[:, 0]
        report(f"`linear`, {title}, against LinearRegression", own, other, "2x", decisions)


CASES = (pines_wavelets, ridge_and_least_squares)
