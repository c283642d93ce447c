"""Condensed wavelet coefficients against the coefficients themselves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphfmri
from benchmarks.simulated_studies import ArrayRows
from graphfmri.config.loading import load_config
from graphfmri.inference.relevance import relevance
from graphfmri.methods.features.sgwt import Sgwt, WeightedSgwt
from graphfmri.methods.graph.graph_builder import GraphBuilder
from graphfmri.methods.steps.condensing import Condense, condensed
from graphfmri.methods.steps.covariates import RemoveCovariates
from graphfmri.methods.steps.reductions import Keep
from graphfmri.methods.steps.step import before_reductions
from graphfmri.numerics.graphs.kernels import KERNELS
from graphfmri.pipeline import make_plan
from graphfmri.validation.arm import Arm
from graphfmri.validation.crossval import cross_validate
from graphfmri.validation.design.folds import Fold
from graphfmri.validation.exact.fold import FoldData
from tests.cases import command, map_study, ring, write_config

N_REGIONS = 30
N_TRAIN = 50
N_ROWS = 60
FOLD = Fold("cv", 0, 0, np.arange(N_TRAIN), np.arange(N_TRAIN, N_ROWS), np.arange(N_TRAIN) % 5, 0)
RANDOM = np.random.default_rng(0)
AGE = RANDOM.normal(size=N_ROWS)
SITE = np.array(["a", "b", "c"])[np.arange(N_ROWS) % 3]
MAPS = RANDOM.normal(size=(N_ROWS, N_REGIONS)) * RANDOM.uniform(1, 9, N_REGIONS) + AGE[:, None]
Y = MAPS[:, :3].sum(axis=1) + RANDOM.normal(size=N_ROWS)
RING = ring(N_REGIONS)
# Its one low eigenvalue leaves the fixed banks a filter for the mean alone, and some for nothing.
DENSE = (1 - np.eye(N_REGIONS)) + RING / 10
WITH_ISLAND = RING * np.outer(np.arange(N_REGIONS) != 7, np.arange(N_REGIONS) != 7)


def with_regions(regions, values):
    maps = MAPS.copy()
    maps[:, regions] = values
    return maps


def demeaned(dtype):
    return (MAPS - MAPS.mean(axis=1, keepdims=True)).astype(dtype).astype(float)


STUDIES = {
    "ring": (MAPS, RING),
    "large offset": (MAPS + 1e4, RING),
    "empty filters": (MAPS, DENSE),
    "means of 0 in single precision": (demeaned(np.float32), DENSE),
    "scattered gaps": (np.where(RANDOM.random(MAPS.shape) < 0.05, np.nan, MAPS), RING),
    "a constant island": (with_regions(7, 5.0), WITH_ISLAND),
    "a faint island": (with_regions(7, MAPS[:, 7] * 1e-6), WITH_ISLAND),
    "most regions missing": (with_regions(slice(22), np.nan), RING),
}


def assert_same_inner_products(steps, maps):
    """Compare all rows' inner products with the training rows, in the outer and an inner fold."""
    short = condensed(steps, N_TRAIN, N_REGIONS)
    assert isinstance(short[-1], Condense)
    kernels = []
    for candidate in (steps, short):
        data = FoldData(ArrayRows(maps), {"age": AGE, "site": SITE}, FOLD)
        outer = data.outer(candidate, Y[:N_TRAIN])
        inner = data.inner(outer, candidate, 0, Y[:N_TRAIN])
        kernels.append([*outer[-1].kernel, *inner.kernel])
    for expected, kernel in zip(*kernels, strict=True):
        np.testing.assert_allclose(kernel, expected, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("study", STUDIES)
def test_inner_products_are_those_of_the_coefficients(study, kernel, scale):
    maps, graph = STUDIES[study]
    builder = GraphBuilder(N_REGIONS, group=graph)
    (steps,) = Sgwt(kernel=kernel).steps(builder, corrections=(), scale=scale)
    assert_same_inner_products(steps, maps)


@pytest.mark.parametrize("kept", [None, 2, 25], ids=["whole", "a network", "without a network"])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("method", [Sgwt(filters=12), WeightedSgwt(kernel="spline", filters=12)])
def test_so_they_are_with_covariates_shuffles_lesions_and_weights(method, scale, kept):
    builder = GraphBuilder(N_REGIONS, group=RING, shuffle=3)
    candidates = method.steps(builder, (RemoveCovariates(("age", "site")),), scale)
    steps = candidates[-1]  # the narrowest weights
    if kept:
        lesion = Keep(np.flatnonzero(np.tile(np.arange(N_REGIONS) < kept, 12)))
        shared = before_reductions(steps)
        steps = (*shared, lesion, *steps[len(shared) :])
    assert_same_inner_products(steps, STUDIES["scattered gaps"][0])


@pytest.mark.parametrize(
    "maps, graph",
    [(demeaned(float), DENSE), (with_regions(7, np.nan), WITH_ISLAND)],
    ids=["means of 0", "a missing island"],
)
def test_rounding_errors_are_not_scaled_up_into_features(maps, graph):
    (steps,) = Sgwt(kernel="meyer").steps(GraphBuilder(N_REGIONS, group=graph), (), scale=True)
    assert_same_inner_products(steps, maps)
    view = FoldData(ArrayRows(maps), {}, FOLD).outer(steps, Y[:N_TRAIN])[-1]
    assert len(view.eigenvalues) == N_REGIONS - 1


def test_a_region_that_is_constant_in_training_moves_no_test_row():
    (steps,) = Sgwt().steps(GraphBuilder(N_REGIONS, group=RING), (), scale=True)
    short = condensed(steps, N_TRAIN, N_REGIONS)
    only_in_test_rows = np.where(np.arange(N_ROWS) < N_TRAIN, 0, MAPS[:, 7])
    kernels = [
        FoldData(ArrayRows(with_regions(7, values)), {}, FOLD).outer(short, Y[:N_TRAIN])[-1].kernel
        for values in (0, only_in_test_rows)
    ]
    np.testing.assert_allclose(kernels[0][1], kernels[1][1])


def study(folder, **changes):
    columns = {"y": Y, "high": 1 * (Y > 2), "age": AGE, "site": SITE}
    config = map_study(folder, MAPS, RING, **columns) | {"features": "sgwt", "cv": {"folds": 3}}
    return config | changes


def only_arm(config, executor):
    (arm,) = make_plan(load_config(config), executor).variants
    return arm


@pytest.mark.parametrize(
    "features, model, target, tolerance",
    [
        ("sgwt", {"method": "ridge", "covariates": ["age"]}, "high", 1e-8),
        ("weighted_sgwt", {"method": "ridge"}, "y", 1e-8),
        ("sgwt", {"method": "linear"}, "y", 1e-8),
        ("sgwt", {"method": "logistic"}, "high", 1e-3),
        ("sgwt", {"method": "svm", "C": 0.01}, "high", 0.01),
        ("sgwt", {"method": "lasso", "pca": 8}, "y", 1e-8),
    ],
)
def test_predictions_and_maps_are_those_of_the_coefficients(
    tmp_path, monkeypatch, executor, features, model, target, tolerance
):
    config = study(tmp_path, features=features, model=model)
    config["dataset"]["target"] = target

    def outcomes_and_maps(n_features):
        arm = only_arm(config, executor)
        assert arm.workload.n_unreduced_features == n_features
        (outcomes,) = cross_validate([arm], executor)
        return outcomes, relevance(arm, outcomes, executor).values

    outcomes, maps = outcomes_and_maps(N_REGIONS)
    monkeypatch.setattr(Arm, "candidates", property(lambda arm: arm.plain_candidates))
    plain_outcomes, plain_maps = outcomes_and_maps(6 * N_REGIONS)
    for outcome, plain in zip(outcomes, plain_outcomes, strict=True):
        assert outcome.choice == pytest.approx(plain.choice)
        np.testing.assert_allclose(outcome.decisions, plain.decisions, atol=tolerance)
    for name in ("pattern", "weight"):
        np.testing.assert_allclose(maps[name], plain_maps[name], atol=tolerance)


@pytest.mark.parametrize(
    "model",
    [
        {"method": "ridge", "select": 20},
        {"method": "ridge", "select": 20, "pca": 5},
        {"method": "ridge", "harmonize": "combat"},
        {"method": "lasso"},
        {"method": "cpm"},
        {"method": "mlp"},
    ],
)
def test_what_sees_single_coefficients_is_given_them(tmp_path, executor, model):
    arm = only_arm(study(tmp_path, model=model), executor)
    assert arm.candidates == arm.plain_candidates


def test_a_saved_model_predicts_what_scikit_learn_does_from_the_coefficients(tmp_path):
    config = study(tmp_path, model={"method": "ridge", "alpha": 30})
    config["dataset"]["nuisance"] = "keep"
    saved = graphfmri.fit(config, out=tmp_path / "model.graphfmri", jobs=1)
    new_maps = np.random.default_rng(1).normal(size=(5, N_REGIONS))
    (tmp_path / "new").mkdir()
    new_study = map_study(tmp_path / "new", new_maps, y=np.arange(5) + 0.5)
    # In a new process, which knows no step until it has read the model.
    done = command("predict", saved, write_config(tmp_path, new_study), "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    predicted = pd.read_csv(tmp_path / "out" / "predictions.csv")

    wavelets = graphfmri.GraphWaveletTransform(RING)
    plain = make_pipeline(wavelets, StandardScaler(), Ridge(30)).fit(MAPS, Y)
    np.testing.assert_allclose(predicted.y_pred, plain.predict(new_maps))
