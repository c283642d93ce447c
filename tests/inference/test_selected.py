"""`selected`: a variant is chosen inside each training set, and never for a confound."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from graphfmri.config.loading import load_config
from graphfmri.inference.entry import Entry
from graphfmri.inference.metrics import METRICS
from graphfmri.pipeline import make_plan, validate_plan
from graphfmri.validation.contenders import contenders
from graphfmri.validation.outcomes import selected_outcomes
from tests.cases import map_study
from tests.data.builders import noise

N_ROWS = 40
ROWS = np.arange(N_ROWS)
ALPHAS = [0.1, 20, 30, 50]
RIDGES = {"method": "ridge", "alpha": ALPHAS, "scale": False}


@pytest.fixture
def plan_of(executor):
    def plan(config, **changes):
        return make_plan(load_config(config | {"selected": True} | changes), executor)

    return plan


@pytest.fixture
def analyse(plan_of, executor):
    return lambda config, **changes: validate_plan(plan_of(config, **changes), executor)


def weak_effect():
    """Maps and a quantity for which the best penalty differs from fold to fold."""
    maps = noise(0, N_ROWS, 12)
    return maps, 0.6 * maps[:, 0] + noise(1, N_ROWS, 1)[:, 0]


def choices(summary):
    return [outcome.choice["chosen"] for outcome in summary.selected.outcomes]


def ridge_chosen_by_scikit_learn(maps, y, fold):
    """The index of the best of `ALPHAS` on a fold's inner folds, and its test predictions."""
    train = maps[fold.train]
    truth = y[fold.train]
    inner = PredefinedSplit(fold.inner)
    errors = [
        np.mean((cross_val_predict(Ridge(alpha), train, truth, cv=inner) - truth) ** 2)
        for alpha in ALPHAS
    ]
    best = np.argmin(errors)
    return best, Ridge(ALPHAS[best]).fit(train, truth).predict(maps[fold.test])


def test_each_fold_and_permutation_takes_the_variant_that_its_inner_folds_prefer(tmp_path, analyse):
    maps, y = weak_effect()
    analysis = analyse(map_study(tmp_path, maps, y=y), model=RIDGES, permutations=1)
    summary = analysis.summary
    design = analysis.plan.design
    n_other_winners = 0
    for fold, outcome in zip(design.folds, summary.selected.outcomes, strict=True):
        expected = [ridge_chosen_by_scikit_learn(maps, target, fold) for target in design.targets.T]
        winners, predictions = zip(*expected, strict=True)
        assert outcome.choice["chosen"] == summary.variants[winners[0]].name
        np.testing.assert_allclose(outcome.decisions.T, predictions, atol=1e-8)
        n_other_winners += len(set(winners)) - 1
    # One choice for all folds, or for all permutations, would not have passed.
    assert len(summary.times_chosen) > 1
    assert n_other_winners > 0


@pytest.mark.parametrize("n_classes", [2, 3])
def test_its_predictions_are_those_of_the_variant_that_it_names(tmp_path, analyse, n_classes):
    config = map_study(tmp_path, noise(0, N_ROWS, 12), y=np.array(list("abc"))[ROWS % n_classes])
    summary = analyse(config, features=["regions", "global_mean"], model=RIDGES).summary
    by_name = {variant.name: variant for variant in summary.variants}
    for index, outcome in enumerate(summary.selected.outcomes):
        winner = by_name[outcome.choice["chosen"]].outcomes[index]
        np.testing.assert_array_equal(outcome.samples, winner.samples)
        np.testing.assert_array_equal(outcome.decisions, winner.decisions)
        np.testing.assert_array_equal(outcome.class_scores, winner.class_scores)
    assert len(summary.times_chosen) > 1
    assert summary.times_chosen.total() == 5


def favouring_a_weak_penalty(maps, y, train, test):
    """The target, with those `test` values that the weakest penalty would predict exactly."""
    changed = y.copy()
    changed[test] = Ridge(ALPHAS[0]).fit(maps[train], y[train]).predict(maps[test])
    return changed


def test_a_folds_test_rows_have_no_say_in_its_choice(tmp_path, analyse):
    maps, y = weak_effect()
    before = analyse(map_study(tmp_path / "before", maps, y=y), model=RIDGES)
    fold = before.plan.design.folds[0]
    changed = favouring_a_weak_penalty(maps, y, fold.train, fold.test)
    after = analyse(map_study(tmp_path / "after", maps, y=changed), model=RIDGES)
    np.testing.assert_array_equal(after.plan.design.folds[0].test, fold.test)

    perfect = after.summary.variants[0]
    assert perfect.fold_scores["cv", "rmse"][0] == pytest.approx(0, abs=1e-8)
    assert choices(after.summary)[0] == choices(before.summary)[0] != perfect.name


def test_the_hold_out_has_no_say_in_any_choice_or_rank(tmp_path, analyse):
    maps, y = weak_effect()
    held_out = ROWS >= 30
    changed = favouring_a_weak_penalty(maps, y, train=~held_out, test=held_out)
    before, after = (
        analyse(
            map_study(tmp_path / name, maps, y=target, part=held_out.astype(int)),
            model=RIDGES,
            cv={"folds": 5, "holdout": {"part": 1}},
        ).summary
        for name, target in (("before", y), ("after", changed))
    )
    perfect = after.variants[0]
    assert perfect.scores["test", "rmse"].value == pytest.approx(0, abs=1e-8)
    assert after.selected.on("test")[0].choice["chosen"] != perfect.name
    assert choices(after) == choices(before)
    assert [entry.name for entry in after.ranked] == [entry.name for entry in before.ranked]
    assert after.times_chosen.total() == 5


def test_among_many_null_variants_it_is_at_chance_and_the_best_is_not(tmp_path, analyse):
    """Each variant is noise of its own. Each permuted target serves as one more null study."""
    variants = {}
    for seed in range(12):
        config = map_study(tmp_path / str(seed), noise(seed, N_ROWS, 10), y=ROWS % 2)
        summary = analyse(config, model={"method": "ridge", "alpha": 10}, permutations=199).summary
        variants[str(seed)] = summary.variants[0].outcomes

    def accuracies(outcomes):
        entry = Entry("any", outcomes, n_classes=2, metrics=[METRICS["accuracy"]])
        return entry.scores["cv", "accuracy"].by_target

    best = np.max([accuracies(outcomes) for outcomes in variants.values()], axis=0)
    assert best.mean() > 0.6
    # One study's accuracy has an SD near 0.1, so the mean of 200 has one near 0.007.
    assert accuracies(selected_outcomes(variants)).mean() == pytest.approx(0.5, abs=0.025)


def confounded_study(folder, column):
    """The maps show only that column, and it agrees with the class in four rows of five."""
    confound = np.arange(80) % 2
    y = np.where(np.arange(80) % 5 == 0, 1 - confound, confound)
    return map_study(folder, noise(0, 80, 6) + 3 * confound[:, None], y=y, **{column: confound})


@pytest.mark.parametrize(
    ("column", "axis"),
    [
        ("site", {"dataset.nuisance": ["keep", "auto"]}),
        ("site", {"dataset.site": ["none", "site"]}),
        ("sex", {"model.covariates": [[], ["sex"]]}),
    ],
    ids=["nuisance: keep", "site: none", "fewer covariates"],
)
def test_a_variant_that_keeps_a_confound_is_never_chosen(tmp_path, analyse, column, axis):
    summary = analyse(confounded_study(tmp_path, column), over=axis).summary
    confounded, clean = summary.variants
    # On merit it would have been chosen, and it has the best score.
    on_merit = selected_outcomes({entry.name: entry.outcomes for entry in summary.variants})
    assert {outcome.choice["chosen"] for outcome in on_merit} == {confounded.name}
    assert summary.ranked[0] is confounded

    assert summary.times_chosen == {clean.name: 5}
    assert summary.contenders == [clean]


@pytest.mark.parametrize(
    ("covariates", "eligible"),
    [
        ([["age"], ["weight"]], [["age"], ["weight"]]),
        ([[], ["age"], ["weight"]], [["age"], ["weight"]]),
        ([["age"], ["weight"], ["age", "weight"]], [["age", "weight"]]),
    ],
    ids=str,
)
def test_a_variant_is_barred_only_by_one_that_removes_all_it_does_and_more(
    tmp_path, plan_of, covariates, eligible
):
    maps, y = weak_effect()
    age, weight = noise(2, N_ROWS, 2).T
    config = map_study(tmp_path, maps, y=y, age=age, weight=weight)
    plan = plan_of(config, over={"model.covariates": covariates})
    assert [arm.model.covariates for arm in contenders(plan.variants)] == eligible
