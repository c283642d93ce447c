"""A class's share of the training rows does not move the decision."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri.methods.models.balancing import balanced_subsets
from tests.cases import analyse, map_study, score
from tests.data.builders import write_tsv

TREES = {"method": "functional_trees", "trees": 3}
MODELS = ["ridge", "svm", "logistic", {"method": "mlp", "hidden": 3}, TREES, "KNeighborsClassifier"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def recalls(results):
    rows = results.predictions
    return (rows.y_pred == rows.y_true).groupby([rows.variant, rows.y_true]).mean()


@pytest.mark.parametrize("sizes", [(160, 40), (140, 30, 30)], ids=str)
def test_every_model_finds_a_rare_class(tmp_path, sizes):
    y = np.repeat(list("abc")[: len(sizes)], sizes)
    maps = noise(200, 10)
    maps[:, :2] += 1.7 * (y[:, None] == ["b", "c"])
    results = analyse(map_study(tmp_path, maps, y=y), model=MODELS)
    assert recalls(results).min() > 0.4


@pytest.mark.parametrize("sizes", [(190, 10), (150, 25, 25)], ids=str)
def test_a_strong_effect_costs_the_common_class_nothing(tmp_path, sizes):
    """The training rows' mean score would lie inside it. The second class is between the others."""
    y = np.repeat(range(len(sizes)), sizes)
    maps = noise(200, 4) + 4 * y[:, None]
    config = map_study(tmp_path, maps, y=np.array(list("abc"))[y])
    models = ["ridge", "svm", "logistic"] if len(sizes) == 2 else ["svm", "logistic"]
    assert recalls(analyse(config, model=models)).min() > 0.95


@pytest.mark.parametrize("n_classes", [2, 3])
def test_leaving_one_subject_out_is_at_chance_on_noise(tmp_path, n_classes):
    models = [{"method": "ridge", "alpha": 1e6}, {"method": "svm", "C": 1e-6}]
    models += [{"method": "logistic", "C": 1e-6}, "DummyClassifier", {**TREES, "min_leaf": 99}]
    accuracies = []
    for seed in range(5):
        config = map_study(
            tmp_path, noise(24, 50, seed=seed), y=list("abc"[:n_classes]) * (24 // n_classes)
        )
        results = analyse(config, model=models, cv="leave_one_subject_out", seed=seed)
        accuracies.append(results.scores.query("metric == 'accuracy'").value)
    np.testing.assert_allclose(np.mean(accuracies, axis=0), 1 / n_classes, atol=0.15)
    assert results.controls.value[0] == pytest.approx(1 / n_classes)
    biased = analyse(config, model={**models[0], "priors": "training"}, cv="leave_one_subject_out")
    assert score(biased, "accuracy") == 0


def test_balanced_training_sets_are_fitted_as_scikit_learn_would(tmp_path):
    config = map_study(tmp_path, noise(40, 60), y=list("ab") * 20)
    models = [
        {"method": "mlp", "hidden": 3, "alpha": {"tune": [1, 9]}},
        "ridge",
        "svm",
        "logistic",
        TREES,
    ]
    config |= {"model": models, "cv": {"folds": 2, "inner": 3}}
    plain = graphfmri.run(config, set=["model.priors=training"], jobs=1, write=False)
    np.testing.assert_array_equal(analyse(config).predictions.score, plain.predictions.score)


def test_subsets_have_classes_alike_in_number_and_in_their_covariates():
    age = noise(2000)
    y = np.arange(2000) % 4 == 0
    age += 1.5 * y
    subsets = balanced_subsets(y, age[:, None], True, 0)
    assert len(subsets) > 1
    for rows in subsets:
        assert y[rows].mean() == 0.5
        assert len(set(rows)) == len(rows) > 300
        assert abs(age[rows][y[rows]].mean() - age[rows][~y[rows]].mean()) < 0.05


def test_a_matched_covariate_prints_no_number(tmp_path):
    ages = np.repeat(noise(30), 2)
    config = map_study(
        tmp_path, noise(60, 5), y=list("ab") * 30, age=ages, sex=np.arange(60) // 2 % 2
    )
    results = analyse(config, model={"method": "ridge", "covariates": ["age", "sex"]})
    assert results.controls.value.iloc[-1] < 0.45
    (line,) = (line for line in results.table.splitlines() if line.startswith("covariates alone"))
    assert line.count("no information") == 2
    assert not any(character.isdigit() for character in line)


@pytest.mark.parametrize("study", ["the oldest fifth", "25 patients"])
def test_rare_classes_of_real_scans_are_found(real_data, tmp_path, study):
    people = pd.read_csv(real_data / "ABIDE_pcp/Phenotypic_V1_0b_preprocessed1.csv")
    folder = real_data / "ABIDE_pcp/cpac/nofilt_noglobal"
    people["file"] = [folder / f"{name}_rois_ho.1D" for name in people.FILE_ID]
    people = people[(people.SITE_ID == "NYU") & people.file.map(Path.exists)]
    if study == "25 patients":
        people = people.drop(people.index[people.DX_GROUP == 1][25:])
        least = 0.65 - 0.03
        people["y"] = people.DX_GROUP == 1
    else:
        people = people.assign(y=people.AGE_AT_SCAN.quantile(0.8) < people.AGE_AT_SCAN)
        least = 0.79 - 0.03
    path = write_tsv(tmp_path / "people.tsv", people[["file", "subject", "y"]])
    dataset = {"source": "table", "path": path, "target": "y", "regions": 111}
    config = {"dataset": dataset, "features": "logarithm", "model": ["ridge", "svm", "logistic"]}
    scores = analyse(config, cv={"repeats": 2}).scores
    assert scores.query("metric == 'balanced_accuracy'").value.min() >= least
