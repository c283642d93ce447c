"""Tests and scores whose unit is the person, and which no renaming or reordering can change."""

import numpy as np
import pandas as pd
import pytest

import graphfmri
from benchmarks import calibration, explain_errors, hard_designs
from benchmarks.error_rates import findings_of
from graphfmri import InputError
from tests.cases import analyse, map_study, score
from tests.data.builders import noise


def explain(config, **changes):
    return graphfmri.explain({"permutations": 199, **config, **changes}, jobs=1, write=False)


@pytest.mark.parametrize("design", ["few_noisier_patients", "noisier_patients", "personal_slopes"])
def test_explain_keeps_its_error_rate_where_rows_are_not_exchangeable(real_data, design):
    """Permuting rows finds something in 20 to 60% of these. `make explain-errors` has more."""
    nulls = findings_of(explain_errors.hard_study, [(design, s, False) for s in range(40)], jobs=1)
    assert nulls.mean().max() <= 5 / 40
    planted = hard_designs.effects(design, 0, 199, effect=2.5)
    assert hard_designs.AFFECTED[planted.p_familywise.argmin()]
    assert planted.p_familywise.min() <= 0.05


def test_run_keeps_its_error_rate_where_people_have_effects_of_their_own(tmp_path):
    """Each person's pattern is strong, so permuting rows would fire in a fifth of these."""
    person = np.repeat(range(12), 20)
    y = np.tile([0, 1], 120)
    p_values = []
    for seed in range(30):
        maps = noise(seed, 240, 4) + 3 * (y - 0.5)[:, None] * noise(seed + 50, 12, 4)[person]
        config = map_study(tmp_path, maps, y=y, subject=person) | {"permutations": 39}
        summary = hard_designs.summary_of(config | {"cv": {"folds": 3, "inner": 2}})
        p_values.append(summary.variants[0].p_values["cv", "accuracy"].uncorrected)
    assert np.mean(np.array(p_values) <= 0.05) <= 3 / 30
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("design", hard_designs.DESIGNS)
def test_run_finds_a_planted_effect_in_every_hard_design(real_data, design):
    findings = calibration.hard_study(design, 0, effect=2)
    assert all(
        is_significant for (_, test), is_significant in findings.items() if test == "permutation"
    )


def test_flips_that_even_out_the_classes_do_not_make_guessing_significant(tmp_path):
    """Always naming the common class is right in 80% of rows, and in 50% after flips."""
    person = np.repeat(range(16), 10)
    y = np.tile(np.arange(10) < 2, 16)
    config = map_study(tmp_path, noise(0, 160, 5), y=y, subject=person)
    results = analyse(config, model={"method": "ridge", "priors": "training"}, permutations=99)
    assert score(results, "accuracy") > 0.75
    assert not (results.scores.p_value <= 0.05).any()


def test_pearson_is_0_on_average_for_a_target_of_noise(tmp_path):
    scaled = []
    plain = []
    for seed in range(40):
        config = map_study(tmp_path, noise(seed, 30, 20), y=noise(seed + 50, 30, 1)[:, 0])
        (variant,) = hard_designs.summary_of(config | {"cv": "kfold"}).variants
        pooled = variant.pooled["cv"][0]
        scaled.append(variant.scores["cv", "pearson"].value)
        plain.append(np.corrcoef((pooled.predictions - pooled.baselines).T, pooled.targets.T)[0, 1])
    assert np.mean(plain) < -0.08
    assert np.mean(scaled) == pytest.approx(0, abs=0.06)


def test_an_effect_within_people_is_scored_tested_and_in_the_finding(tmp_path):
    """People's own levels swamp it, in the ratings and in the maps."""
    person = np.repeat(range(16), 20)
    trial = noise(0, 320, 1)[:, 0]
    maps = noise(1, 320, 6) + 0.6 * trial[:, None] + 0.3 * noise(2, 16, 6)[person]
    y = trial + 6 * noise(3, 16, 1)[person, 0]
    config = map_study(tmp_path, maps, y=y, subject=person) | {"permutations": 99}
    results = graphfmri.run(config | {"model": {"method": "linear"}}, out=tmp_path / "out", jobs=1)
    rows = results.predictions[["y_true", "y_pred", "subject"]]
    centred = rows[["y_true", "y_pred"]] - rows.groupby("subject").transform("mean")
    assert score(results, "pearson_within") == pytest.approx(centred.y_true.corr(centred.y_pred))
    assert "Tests of cross-validated Pearson within people" in results.table
    assert (
        "It had a Pearson correlation within people of"
        in (tmp_path / "out/report.html").read_text()
    )


def test_explain_tests_ratings_within_people_however_much_their_levels_differ(tmp_path):
    person = np.repeat(range(16), 10)
    trial = noise(0, 160, 1)[:, 0]
    maps = noise(1, 160, 6)
    maps[:, 2] += trial
    explanation = explain(
        map_study(tmp_path, maps, y=trial + 9 * noise(2, 16, 1)[person, 0], subject=person)
    )
    assert explanation.effects.query("p_familywise <= 0.01").region.tolist() == ["3"]
    visits = explain(
        map_study(
            tmp_path,
            maps,
            y=5 * (np.arange(160) // 2) + np.arange(160) % 2,
            subject=np.arange(160) // 2,
        )
    )
    assert "varies little within each subject, and that part was not tested" in visits.table


def test_four_people_get_no_significant_p_value_from_swapping_their_means(tmp_path):
    person = np.repeat(range(4), 12)
    trial = noise(0, 48, 1)[:, 0]
    y = trial + 5 * noise(2, 4, 1)[person, 0]
    config = map_study(tmp_path, noise(1, 48, 3) + 3 * trial[:, None], y=y, subject=person)
    results = analyse(config, permutations=499)
    assert results.scores.p_value.min() > 0.08
    assert "no result can reach 0.05" in results.table


def test_real_pain_ratings_are_predicted_within_people(real_data):
    folder = real_data / "pain_ratings"
    dataset = {"source": "table", "path": folder / "trials.tsv", "target": "rating", "missing": []}
    config = {"dataset": dataset | {"maps": folder / "trials_maps.tsv"}, "features": "regions"}
    results = analyse(config, model="ridge", permutations=99)
    assert score(results, "pearson_within") > 0.2
    assert score(results, "pearson_within", column="p_value") == 0.01


def test_pearson_within_needs_a_target_that_varies_within_people(tmp_path):
    config = map_study(tmp_path, noise(0, 40, 4), y=np.arange(40) // 2, subject=np.arange(40) // 2)
    assert "pearson_within" not in set(analyse(config).scores.metric)
    with pytest.raises(InputError, match="this target has no pearson_within"):
        analyse(config, table={"metrics": ["pearson_within"]})


def test_the_auc_of_small_folds_uses_every_pair_of_people(tmp_path):
    y = np.arange(20) % 2
    results = analyse(map_study(tmp_path, noise(0, 20, 5) + 0.5 * y[:, None], y=y), cv="kfold")
    rows = results.predictions
    scores = ((rows.score - rows.training_mean) / rows.inner_sd).groupby(rows.y_true)
    controls, patients = (group.to_numpy() for _, group in scores)
    assert score(results, "auc") == pytest.approx((patients[:, None] > controls).mean())


def test_five_people_are_said_to_be_too_few_by_both_commands(tmp_path):
    y = np.arange(40) % 2
    config = map_study(tmp_path, noise(0, 40, 4) + 5 * y[:, None], y=y, subject=np.arange(40) // 8)
    for result in (analyse(config, permutations=999), explain(config, permutations=999)):
        assert "With 5 subjects, some permutations repeat the true labels" in result.table
        assert "no result can reach 0.05" in result.table
    assert result.effects.p_familywise.min() >= 2 / 2**5


# Properties: the names of classes, the order of rows and a covariate's unit decide nothing.


def random_study(seed):
    """Maps and a table, with a weak effect, a tied site and a covariate."""
    random = np.random.default_rng(seed)
    n_classes = (0, 2, 3)[seed % 3]
    rows_each = (1, 3)[seed // 3 % 2]
    person = np.repeat(range(60 // rows_each + 12), rows_each)
    site = person % 2
    age = random.normal(size=len(person))
    y = random.normal(size=len(person)) + 1.2 * site + 0.5 * age
    maps = random.normal(size=(len(person), 8)) + (0.15 * y + site + age)[:, None]
    if n_classes:
        y = np.array(list("abc"))[np.digitize(y, np.quantile(y, [0.4, 0.7][: n_classes - 1]))]
    return maps, pd.DataFrame({"subject": person, "y": y, "site": site, "age": age})


def outcomes(folder, maps, table, **dataset):
    """The scores of `run`, and the effects of `explain` in a fixed order."""
    config = map_study(folder, maps, **table) | {"permutations": 499}
    config["dataset"] |= dataset | {"missing": []}
    config["model"] = {"method": "ridge", "covariates": "age"}
    effects = explain(config).effects
    effects = effects.assign(name=effects["class"].str[-1:]).sort_values(["name", "region"])
    return analyse(config).scores, effects


def assert_alike(first, second, score_error, p_error):
    scores, effects = first
    other_scores, other_effects = second
    np.testing.assert_allclose(scores.value, other_scores.value, atol=score_error)
    np.testing.assert_allclose(scores.p_value, other_scores.p_value, atol=p_error)
    np.testing.assert_allclose(effects.t, other_effects.t, atol=1e-7)
    np.testing.assert_allclose(effects.p_familywise, other_effects.p_familywise, atol=p_error)


@pytest.mark.parametrize("seed", range(6))
def test_a_covariates_unit_and_the_order_of_rows_change_nothing(tmp_path, seed):
    maps, table = random_study(seed)
    original = outcomes(tmp_path / "a", maps, table)
    unit = (1e-14, 12, 1e9)[seed % 3]
    rescaled = table.assign(age=unit * (table.age + 1000))
    assert_alike(original, outcomes(tmp_path / "b", maps, rescaled), 1e-6, 0.003)
    order = np.random.default_rng(seed).permutation(len(maps))
    assert_alike(original, outcomes(tmp_path / "c", maps[order], table.iloc[order]), 1e-6, 0.1)


@pytest.mark.parametrize("seed", [1, 2, 4, 5])
def test_the_names_of_classes_change_nothing_beyond_the_draws(tmp_path, seed):
    maps, table = random_study(seed)
    renamed = table.assign(y=table.y.map({"a": "3a", "b": "2b", "c": "1c"}))
    positive = {"positive": "2b"} if table.y.nunique() == 2 else {}
    # Folds are dealt class by class, so that their order changes the draw.
    first = outcomes(tmp_path / "a", maps, table)
    second = outcomes(tmp_path / "b", maps, renamed, **positive)
    assert_alike(first, second, 0.1, 0.15)


def test_classes_that_cross_a_group_with_a_task_get_one_p_value_in_either_spelling(tmp_path):
    person = np.repeat(range(20), 2)
    task = np.tile([0, 1], 20)
    maps = noise(0, 40, 10) + 2 * np.outer(person % 2, np.arange(10) < 4)
    for template in ("group{0}_task{1}", "task{1}_group{0}"):
        y = [template.format(*pair) for pair in zip(person % 2, task, strict=True)]
        results = analyse(map_study(tmp_path, maps, y=y, subject=person), permutations=199)
        assert score(results, "auc", column="p_value") <= 0.02
