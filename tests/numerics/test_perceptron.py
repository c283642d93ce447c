import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

from graphfmri.methods.models import mlp

STEPS = 12  # over all 200, the two drift apart by rounding, as two seeds would


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_features", [5, 300])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_it_takes_the_steps_of_scikit_learn(monkeypatch, n_classes, n_features):
    monkeypatch.setattr(mlp, "_TRAINING_STEPS", STEPS)
    random = np.random.default_rng(0)
    X, new = random.normal(size=(2, 40, n_features))
    y = np.arange(40.0) % n_classes if n_classes else 50 + 10 * X[:, 0]
    model = mlp.Mlp(hidden=4).for_problem(n_classes, seed=3)
    scores = model.decide(model.fit(X, y, 0.5), new)

    options = {"alpha": 0.5, "solver": "lbfgs", "max_iter": STEPS, "random_state": 3}
    if not n_classes:
        oracle = MLPRegressor(hidden_layer_sizes=(4,), **options).fit(X, (y - y.mean()) / y.std())
        np.testing.assert_allclose(scores, oracle.predict(new) * y.std() + y.mean(), rtol=1e-7)
        return
    logs = MLPClassifier((4,), **options).fit(X, y).predict_log_proba(new)
    odds = scores[:, None] if n_classes == 2 else scores[:, 1:] - scores[:, :1]
    np.testing.assert_allclose(odds, logs[:, 1:] - logs[:, :1], atol=1e-6)
