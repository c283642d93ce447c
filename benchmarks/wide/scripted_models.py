"""Each model as an expert would script it with scikit-learn, on graphfmri's folds and grids.

A model gives its `grid`, and its `path`: the scores of some rows for all values at once, by the
fastest means that scikit-learn has. Two classes come coded as ±1.
"""

import warnings
from functools import cached_property

import numpy as np


class Rows:
    """A fold's features: its training rows, and then its test rows."""

    def __init__(self, features, n_train):
        self.features = features
        self.n_train = n_train

    @cached_property
    def gram(self):
        return self.features @ self.features.T

    @cached_property
    def total_variance(self):
        return self.features[: self.n_train].var(axis=0).sum()

    @property
    def is_wide(self):
        return self.features.shape[1] > self.n_train

    @cached_property
    def compact(self):
        """The same inner products in no more features than rows, for models that need no more."""
        if not self.is_wide:
            return self.features
        eigenvalues, vectors = np.linalg.eigh(self.gram)
        return vectors * np.sqrt(np.maximum(eigenvalues, 0))


class BandWeightedRows(Rows):
    """Rows whose Gram matrix is a weighted sum of those of their bands, which are shared."""

    is_wide = True

    def __init__(self, grams, n_train):
        self.gram = grams
        self.n_train = n_train

    @cached_property
    def total_variance(self):
        train = self.gram[: self.n_train, : self.n_train]
        return np.diag(train).mean() - train.mean()


class ScriptedModel:
    def __init__(self, has_classes):
        self.has_classes = has_classes

    def grid(self, rows, y):
        return [None]

    def path(self, rows, fit, held_out, y, values):
        """Return (n_held_out, n_values) the scores of a fit to the rows `fit` and their y."""
        models = [self.estimator(value).fit(rows.features[fit], y) for value in values]
        return np.column_stack([self.scores(model, rows.features[held_out]) for model in models])

    def estimator(self, value):
        """Return the estimator that the usual script would put in a grid search."""
        raise NotImplementedError

    def scores(self, model, X):
        return getattr(model, "decision_function", model.predict)(X)

    def loss(self, scores, y):
        return (scores - y) ** 2


class Ridge(ScriptedModel):
    def grid(self, rows, y):
        return rows.total_variance * np.logspace(2.5, -3, 12)

    def estimator(self, value):
        from sklearn import linear_model

        return linear_model.Ridge(value)

    def path(self, rows, fit, held_out, y, values):
        from sklearn.kernel_ridge import KernelRidge
        from sklearn.preprocessing import KernelCenterer

        alphas = np.array(values)
        copies = np.tile((y - y.mean())[:, None], len(alphas))  # a target for each alpha
        if rows.is_wide:
            centring = KernelCenterer()
            train = centring.fit_transform(rows.gram[np.ix_(fit, fit)])
            test = centring.transform(rows.gram[np.ix_(held_out, fit)])
            scores = KernelRidge(alphas, kernel="precomputed").fit(train, copies).predict(test)
        else:
            model = self.estimator(alphas).fit(rows.features[fit], copies)
            scores = model.predict(rows.features[held_out])
        return scores.reshape(len(held_out), -1) + y.mean()


class Linear(ScriptedModel):
    def estimator(self, value):
        from sklearn.linear_model import LinearRegression

        return LinearRegression()

    def path(self, rows, fit, held_out, y, values):
        model = self.estimator(None).fit(rows.compact[fit], y)
        return model.predict(rows.compact[held_out])[:, None]


class Lasso(ScriptedModel):
    def grid(self, rows, y):
        return y.std() * np.logspace(0, -3, 20)

    def estimator(self, value):
        from sklearn import linear_model

        return linear_model.Lasso(value)

    def path(self, rows, fit, held_out, y, values):
        from sklearn.linear_model import lasso_path

        means = rows.features[fit].mean(axis=0)
        weights = lasso_path(rows.features[fit] - means, y - y.mean(), alphas=values)[1]
        return (rows.features[held_out] - means) @ weights + y.mean()


class Svm(ScriptedModel):
    def grid(self, rows, y):
        self.sd = 1 if self.has_classes else y.std()
        return np.array([0.01, 0.1, 0.3, 1, 3, 10, 100]) * self.sd / rows.total_variance

    def estimator(self, value, kernel="linear"):
        from sklearn.svm import SVC, SVR

        if self.has_classes:
            return SVC(kernel=kernel, C=value)
        return SVR(kernel=kernel, C=value, epsilon=0.1 * self.sd)

    def path(self, rows, fit, held_out, y, values):
        train = rows.gram[np.ix_(fit, fit)]
        test = rows.gram[np.ix_(held_out, fit)]
        models = [self.estimator(value, "precomputed").fit(train, y) for value in values]
        return np.column_stack([self.scores(model, test) for model in models])

    def loss(self, scores, y):
        return (scores > 0) != (y > 0) if self.has_classes else super().loss(scores, y)


class Logistic(ScriptedModel):
    def grid(self, rows, y):
        return np.array([0.03, 0.3, 1, 3, 10, 30, 300, 3000]) / rows.total_variance

    def estimator(self, value):
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=value, max_iter=1000, warm_start=True)

    def path(self, rows, fit, held_out, y, values):
        model = self.estimator(values[0])
        scores = []
        for value in values:  # each starts from the last
            model.set_params(C=value).fit(rows.compact[fit], y)
            scores.append(model.decision_function(rows.compact[held_out]))
        return np.column_stack(scores)

    def loss(self, scores, y):
        return np.logaddexp(0, -scores * y)


class Cpm(ScriptedModel):
    def estimator(self, value):
        from sklearn.feature_selection import SelectFpr, f_regression
        from sklearn.linear_model import LinearRegression
        from sklearn.pipeline import make_pipeline

        return make_pipeline(SelectFpr(f_regression, alpha=0.5), LinearRegression())

    def path(self, rows, fit, held_out, y, values):
        from scipy import stats
        from sklearn.feature_selection import r_regression
        from sklearn.linear_model import LinearRegression

        r = r_regression(rows.features[fit], y)
        t = r * np.sqrt((len(y) - 2) / (1 - r**2))
        critical = stats.t.isf(0.01 / 2, len(y) - 2)
        sums = rows.features @ np.column_stack([t > critical, t < -critical])
        return LinearRegression().fit(sums[fit], y).predict(sums[held_out])[:, None]


class Mlp(ScriptedModel):
    def estimator(self, value):
        from sklearn.neural_network import MLPClassifier

        return MLPClassifier((16,), alpha=1, solver="lbfgs", max_iter=200, random_state=0)

    def scores(self, model, X):
        return model.predict_proba(X)[:, 1] - 0.5


SCRIPTED_MODELS = {
    "ridge": Ridge,
    "linear": Linear,
    "lasso": Lasso,
    "svm": Svm,
    "logistic": Logistic,
    "cpm": Cpm,
    "mlp": Mlp,
}


def tune_and_predict(script, model, stored, y, train, test, inner):
    """Return (n_test,) a fold's scores, with everything chosen on the `inner` folds."""
    positions = np.arange(len(train))
    inner_folds = [(positions[inner != k], positions[inner == k]) for k in np.unique(inner)]
    best_loss = np.inf
    with warnings.catch_warnings(action="ignore"):  # a solver that stops early only gains by it
        for embedding in script.embeddings():
            for rows in _candidates(script, embedding, stored[train], stored[test]):
                grid = model.grid(rows, y[train])
                losses = np.zeros(len(grid))
                for fit, held_out in inner_folds if len(grid) > 1 else []:
                    if script.refit_in_inner_folds:
                        parts = stored[train[fit]], stored[train[held_out]]
                        (again,) = _candidates(script, embedding, *parts)
                        where = np.arange(len(fit)), len(fit) + np.arange(len(held_out))
                        scores = model.path(again, *where, y[train[fit]], grid)
                    else:
                        scores = model.path(rows, fit, held_out, y[train[fit]], grid)
                    losses += model.loss(scores, y[train[held_out], None]).sum(axis=0)
                if losses.min() < best_loss:
                    best_loss = losses.min()
                    best_rows = rows
                    best_value = grid[losses.argmin()]
        test_positions = len(train) + np.arange(len(test))
        return model.path(best_rows, positions, test_positions, y[train], [best_value])[:, 0]


def _candidates(script, embedding, train, test):
    """Yield a fold's `Rows`: once, or for each weighting of the bands."""
    from sklearn.preprocessing import StandardScaler

    if embedding is not None:
        train = embedding.fit_transform(train)
        test = embedding.transform(test)
    scaler = StandardScaler(with_std=script.scaled).fit(train)
    features = scaler.transform(np.vstack([train, test]))
    if script.n_bands == 1:
        yield Rows(features, len(train))
        return
    grams = np.array([band @ band.T for band in np.hsplit(features, script.n_bands)])
    if embedding is None:  # temporal bands are first given the same variance
        grams /= np.einsum("bii->b", grams[:, : len(train), : len(train)])[:, None, None]
    bands = np.arange(script.n_bands)
    gaussians = [np.exp(-0.5 * ((bands - bands[:, None]) / width) ** 2) for width in (2, 1)]
    for weights in np.vstack([np.ones(script.n_bands), *gaussians]):
        yield BandWeightedRows(np.tensordot(weights / weights.mean(), grams, 1), len(train))
