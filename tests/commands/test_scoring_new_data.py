"""The controls that `predict` scores in new data are those that `run` would score there."""

import numpy as np
import pandas as pd
import pytest

import graphfmri
from tests.cases import analyse, map_study


def study_with_age(folder, seed, has_classes):
    random = np.random.default_rng(seed)
    age = random.uniform(20, 60, size=60)
    y = (age - 40) / 10 + random.normal(size=60)
    maps = random.normal(size=(60, 8)) + y[:, None]
    config = map_study(folder, maps, y=1 * (y > 0) if has_classes else y, age=age)
    return config | {"model": {"method": "ridge", "covariates": ["age"]}, "cv": "kfold"}


@pytest.mark.parametrize("has_classes", [True, False])
def test_the_covariates_alone_score_the_same_in_predict_as_in_run(tmp_path, has_classes):
    training = study_with_age(tmp_path / "training", seed=0, has_classes=has_classes)
    new = study_with_age(tmp_path / "new", seed=1, has_classes=has_classes)
    model = graphfmri.fit(training, out=tmp_path / "model", jobs=1)
    graphfmri.predict(model, new, out=tmp_path / "predicted", jobs=1)

    name = "covariates alone (age)"
    columns = ["value", "ci_low", "ci_high"]
    predicted = pd.read_csv(tmp_path / "predicted/controls.csv").set_index("variant").loc[name]
    expected = analyse(new).controls.set_index("variant").loc[name]
    assert predicted.metric.tolist() == expected.metric.tolist()
    np.testing.assert_allclose(predicted[columns], expected[columns])
