"""The site, the acquisition, covariates and families cannot stand in for the target."""

import re

import numpy as np
import pandas as pd
import pytest

import graphfmri
from benchmarks import calibration, real_nulls
from benchmarks.error_rates import findings_of
from graphfmri import InputError
from graphfmri.config.loading import load_config
from graphfmri.pipeline import make_plan
from tests.cases import analyse, coupled_series, map_study, score, series_study

SMALL = {"people": 80, "every": 6}
TIED = np.repeat([0, 1, 0, 1], [32, 8, 8, 32])
"""Labels for two groups of 40, with a fifth and four fifths of patients."""


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def one_each(folder, series, labels, **columns):
    return series_study(folder, series, subject=range(len(series)), group=labels, **columns)


def with_dataset(config, **options):
    return config | {"dataset": config["dataset"] | options}


def site_study(folder, y=TIED, name="site", seed=0, **columns):
    site = np.arange(80) // 40
    return map_study(
        folder, noise(80, 20, seed=seed) + 3 * site[:, None], y=y, **{name: site}, **columns
    )


@pytest.mark.parametrize("design", real_nulls.DESIGNS)
def test_real_scans_with_invented_labels_are_at_chance_unless_an_effect_is_planted(
    real_data, design
):
    """The limits allow for 4 studies; `make nulls` and `make calibration` have hundreds."""
    tasks = [(design, seed, False) for seed in range(4)]
    findings = findings_of(calibration.acquisition_study, tasks, jobs=1).mean()
    metric, chance = next(
        m for m in [("auc", 0.5), ("pearson", 0), ("balanced_accuracy", 1 / 3)] if m[0] in findings
    )
    assert findings[metric]["score"] == pytest.approx(
        chance, abs=0.2 if metric == "pearson" else 0.13
    )
    assert findings[metric]["family"] <= 2 / 4
    planted = real_nulls.analyse(design, 0, {}, planted=True, **SMALL)
    assert score(planted, metric) > chance + 0.2


def test_length_is_removed_with_the_censoring_that_shortened_peoples_scans(real_data):
    table = real_nulls.analyse("censoring_within_people", 0, {}, **SMALL).table
    assert re.search("Almost none of the variance in y is explained by [a-z ]*length", table)


def paired_study(folder, seed, effect=0.0):
    """People differ far more than their two maps do, and all moved more in the second."""
    y = np.arange(80) % 2
    person = np.arange(80) // 2
    maps = 3 * noise(40, 300, seed=seed)[person] + noise(80, 300, seed=seed + 50)
    motion = 0.7 * y + noise(40, seed=seed + 100)[person] + 0.5 * noise(80, seed=seed + 150)
    part = np.where(person < 30, "train", "test")
    config = map_study(
        folder, maps + effect * y[:, None], subject=person, y=y, motion=motion, part=part
    )
    return config | {"model": {"method": "ridge", "covariates": ["motion"]}}


def test_a_covariate_does_not_write_itself_into_the_differences_within_people(tmp_path):
    aucs = [score(analyse(paired_study(tmp_path, seed)), "auc") for seed in range(6)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.05)  # 0.68 with a common slope
    assert score(analyse(paired_study(tmp_path, 0, effect=2)), "auc") > 0.8


def test_a_saved_model_keeps_the_slopes_between_and_within_people(tmp_path):
    config = paired_study(tmp_path, 0) | {"cv": {"folds": 3, "holdout": {"part": "test"}}}
    expected = analyse(config).predictions.query("split == 'test'")
    model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
    predicted = graphfmri.predict(model, with_dataset(config, where={"part": "test"}), write=False)
    np.testing.assert_allclose(predicted.score, expected.score, atol=1e-6)


@pytest.mark.parametrize("design", ["blocks", "lengths", "coverage", "trs", "sites"])
def test_left_as_they_are_those_designs_decode_themselves(real_data, tmp_path, design):
    config = real_nulls.write_study(tmp_path, design, 0, every=2)
    config = with_dataset(config, nuisance="keep", length="keep") | {"features": "multiband"}
    assert score(analyse(config), "auc") > 0.6


@pytest.mark.parametrize(
    "model",
    ["ridge", "svm", "KNeighborsClassifier", {"method": "functional_trees", "trees": 3}],
    ids=str,
)
def test_a_tied_site_is_removed_and_shown(tmp_path, model):
    aucs = []
    for seed in range(4):
        config = site_study(tmp_path, seed=seed) | {"model": model}
        results = analyse(config)
        kept = analyse(with_dataset(config, nuisance="keep"))
        aucs.append([score(results, "auc"), score(kept, "auc")])
    removed, as_it_is = np.mean(aucs, axis=0)
    assert removed == pytest.approx(0.5, abs=0.1)
    assert as_it_is > 0.62
    assert "differs between sites, so site was regressed out." in results.table
    assert "site explains 35%" in results.table
    assert results.controls.set_index(["variant", "metric"]).value["site alone", "accuracy"] == 0.8
    assert "With `nuisance: keep`, site was NOT removed" in kept.table


def test_folds_are_balanced_by_site_and_labels_stay_within_theirs(tmp_path, executor):
    config = site_study(tmp_path) | {"cv": {"folds": 4}, "permutations": 20}
    design = make_plan(load_config(config), executor).design
    for fold in design.folds:
        assert np.bincount(2 * (fold.test // 40) + TIED[fold.test]).tolist() == [8, 2, 2, 8]
    assert (design.targets[:40].sum(axis=0) == 8).all()
    assert (design.targets[:, 1:] != design.targets[:, :1]).any(axis=0).all()


def test_any_column_can_be_named_as_the_site_or_none(tmp_path):
    config = site_study(tmp_path / "a", name="hospital")
    assert "Of the variance in" not in analyse(config).table
    assert "hospital alone" in analyse(with_dataset(config, site="Hospital")).table
    assert (
        "Of the variance in"
        not in analyse(with_dataset(site_study(tmp_path / "b"), site="none")).table
    )


def test_without_a_tie_nothing_changes(tmp_path):
    series = [scan[: 40 + 5 * (row // 2 % 8)] for row, scan in enumerate(coupled_series(20))]
    config = one_each(tmp_path, series, [0, 1] * 20, site=np.arange(40) // 20)
    results = analyse(config)
    kept = analyse(with_dataset(config, nuisance="keep"))
    assert results.predictions.equals(kept.predictions)
    assert "Of the variance in" not in results.table


def motion_study(folder, seed=0, name="mean_fd"):
    """Labels follow motion, which marks every feature."""
    motion = np.exp(0.4 * noise(100, seed=seed) - 2)
    y = np.log(motion) + 0.3 * noise(100, seed=seed + 50) > -2
    maps = noise(100, 20, seed=seed + 100) + 15 * motion[:, None]
    return map_study(folder, maps, y=y, site=np.arange(100) % 2, **{name: motion})


def test_tied_motion_is_removed_unless_it_is_kept_by_name(tmp_path):
    aucs = [score(analyse(motion_study(tmp_path, seed)), "auc") for seed in range(6)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.08)
    config = motion_study(tmp_path)
    assert "so motion was regressed out" in analyse(config).table
    kept = analyse(with_dataset(config, nuisance={"keep": ["motion"]}))
    assert score(kept, "auc") > 0.8
    assert "With `nuisance: {keep: [motion]}`, motion was NOT removed" in kept.table
    assert score(analyse(with_dataset(config, nuisance={"keep": "site"})), "auc") == aucs[0]
    with pytest.raises(InputError, match="'site', 'motion', 'length'"):
        analyse(with_dataset(config, nuisance={"keep": ["movement"]}))


@pytest.mark.parametrize("name", ["meanFD", "func_mean_fd", "FD mean", "rsfmri_meanmotion"])
def test_motion_is_known_by_its_usual_names(tmp_path, name):
    expected = analyse(motion_study(tmp_path / "plain")).predictions
    assert analyse(motion_study(tmp_path, name=name)).predictions.equals(expected)


@pytest.mark.parametrize("as_covariate", [False, True], ids=["motion", "a covariate"])
def test_a_confound_that_many_samples_lack_is_refused_and_the_remedy_works(tmp_path, as_covariate):
    name = "age" if as_covariate else "mean_fd"
    model = {"method": "ridge", "covariates": [name] if as_covariate else []}

    def study(n_unknown):
        config = motion_study(tmp_path, name=name) | {"model": model}
        table = pd.read_table(config["dataset"]["path"])
        table.loc[: n_unknown - 1, name] = None
        table.to_csv(config["dataset"]["path"], sep="\t", index=False)
        return config

    assert f"In 2 samples, {name} is unknown and counts as average." in analyse(study(2)).table
    with pytest.raises(InputError, match=f"unknown in 15 samples.*{name}: .min: 0"):
        analyse(study(15))
    assert len(analyse(with_dataset(study(15), where={name: {"min": 0}})).predictions) == 85


def test_keeping_motion_still_removes_the_site(tmp_path):
    config = site_study(tmp_path, mean_fd=0.2 + 0.05 * TIED + 0.03 * noise(80))
    table = analyse(with_dataset(config, nuisance={"keep": ["motion"]})).table
    assert "so site was regressed out" in table
    assert "With `nuisance: {keep: [motion]}`, motion was NOT removed" in table


def test_motion_can_be_the_target(tmp_path):
    results = analyse(with_dataset(motion_study(tmp_path), target="mean_fd"))
    assert score(results, "r2") > 0.8
    assert "motion" not in results.table


@pytest.mark.parametrize("name", ["site", "length", "censoring", "TR", "missing regions"])
def test_what_cannot_be_told_from_the_target_is_refused_by_name(tmp_path, name):
    series = list(noise(20, 80, 8))
    labels = np.arange(20) % 2
    for row in np.flatnonzero(labels):
        if name == "length":
            series[row] = series[row][: 40 + 2 * row]
        elif name == "censoring":
            series[row][5:15] = np.nan
        elif name == "missing regions":
            series[row][:, 0] = 0
    columns = {"site": {"site": labels}, "TR": {"tr": 1 + labels}}.get(name, {})
    config = with_dataset(one_each(tmp_path, series, labels, **columns), tr=None)
    if name == "censoring":
        config = with_dataset(config, length="shortest")
    with pytest.raises(InputError, match=f"{name} predicts the target by itself"):
        analyse(config)
    key = {"missing regions": "coverage", "TR": "tr"}.get(name, name)
    assert "NOT removed" in analyse(with_dataset(config, nuisance={"keep": [key]})).table


def test_a_tie_within_sites_is_found_behind_their_differences(tmp_path):
    random = np.random.default_rng(0)
    site = np.arange(80) // 40
    labels = np.arange(80) % 2
    lengths = np.where(site, 200, 30) + np.where(site, 0, 4 * labels) + random.integers(8, size=80)
    series = [noise(length, 4, seed=row) for row, length in enumerate(lengths)]
    assert "length explains" in analyse(one_each(tmp_path, series, labels, site=site)).table


@pytest.mark.parametrize(
    "design", ["sites", "lengths", "censoring", "coverage", "other_regions_missing", "blocks"]
)
@pytest.mark.parametrize("model", ["svm", {"method": "functional_trees", "trees": 3}], ids=str)
def test_a_saved_model_carries_the_correction(real_data, tmp_path, design, model):
    config = real_nulls.write_study(tmp_path, design, 0, planted=True, people=60, every=4)
    new = [str(subject) for subject in range(0, 60, 5)]
    config |= {"model": model, "cv": {"folds": 2, "holdout": {"subject": new}}}
    expected = analyse(config).predictions.query("split == 'test'")
    saved = graphfmri.fit(config, with_training_data=True, out=tmp_path / "out", jobs=1)
    predicted = graphfmri.predict(
        saved, with_dataset(config, where={"subject": new}), jobs=1, write=False
    )
    np.testing.assert_allclose(predicted.score, expected.score, atol=1e-6)


def test_new_data_without_the_site_are_predicted_with_a_note(tmp_path, capsys):
    saved = graphfmri.fit(site_study(tmp_path / "a"), out=tmp_path / "out", jobs=1)
    graphfmri.predict(saved, map_study(tmp_path / "b", noise(3, 20)), jobs=1, write=False)
    assert "In 3 samples 'site' is missing or new" in capsys.readouterr().err


def test_the_residuals_of_absent_edges_do_not_give_a_covariate_to_trees(tmp_path):
    labels = np.arange(100) % 2
    config = one_each(
        tmp_path, noise(100, 40, 12), labels, severity=labels + 0.5 * noise(100, seed=1)
    )
    model = {"method": "functional_trees", "trees": 5, "covariates": ["severity"]}
    results = analyse(config, graph={"density": 0.2}, model=model)
    assert score(results, "accuracy") == pytest.approx(0.5, abs=0.12)


def test_the_residuals_of_absent_edges_do_not_give_a_covariate_to_a_nonlinear_regressor(tmp_path):
    severity = noise(100, seed=1)
    config = one_each(
        tmp_path, noise(100, 40, 12), severity + 0.3 * noise(100, seed=2), severity=severity
    )
    model = {
        "method": "ExtraTreesRegressor",
        "params": {"n_estimators": 10},
        "covariates": "severity",
    }
    assert score(analyse(config, graph={"density": 0.2}, model=model), "r2") < 0.05


def test_a_covariate_does_not_spoil_tuning(tmp_path):
    site = np.arange(120) % 4
    trait = noise(120, seed=1)
    maps = (
        noise(120, 2000)
        + 0.25 * np.outer(trait, noise(2000, seed=2))
        + noise(4, 2000, seed=3)[site]
    )
    config = map_study(tmp_path, maps, y=trait + 0.3 * noise(120, seed=4) + 0.65 * site, ward=site)
    model = {"method": "ridge", "covariates": "ward", "categorical": "ward"}
    assert score(analyse(config, model=model, cv="kfold"), "r2") > 0.45


@pytest.mark.parametrize(
    "method", ["kfold", "leave_one_subject_out", "leave_one_group_out", "split"]
)
def test_families_stay_whole_in_outer_and_inner_folds(tmp_path, executor, method):
    family = np.arange(80) // 2
    maps = noise(40, 60)[family] + 0.3 * noise(80, 60, seed=1)
    y = noise(40, seed=2)[family] + 0.1 * noise(80, seed=3)
    config = map_study(tmp_path, maps, y=y, family=family) | {"permutations": 9}
    config["cv"] = {"method": method, "group": "family"}
    design = make_plan(load_config(config), executor).design
    for fold in design.folds:
        assert not set(family[fold.train]) & set(family[fold.test])
        assert len(set(zip(family[fold.train], fold.inner, strict=True))) == len(fold.train) / 2
    assert np.abs(design.targets[::2] - design.targets[1::2]).max() < 0.6
    results = analyse(config)
    assert score(results, "r2") < 0.15
    assert "count each family as one independent observation" in results.table
    assert "between families" in results.table


@pytest.mark.parametrize("features", ["regions", "global_mean", "sgwt"])
def test_the_means_of_nearly_demeaned_series_are_refused(tmp_path, features):
    series = coupled_series()
    series -= 0.997 * series.mean(axis=1, keepdims=True)
    with pytest.raises(InputError, match="20 of 20 series have had their means removed"):
        graphfmri.check(
            with_dataset(series_study(tmp_path, series), length=50) | {"features": features}
        )


def test_the_means_of_the_song_data_are_refused(real_data):
    with pytest.raises(InputError, match="means removed"):
        graphfmri.check({"dataset": "song", "features": "regions", "model": "ridge"}, jobs=1)


@pytest.mark.parametrize("name", ["site_code", "ScanSite", "scanner_model", "Sites", "centre no"])
def test_usual_names_of_a_site_column_are_known(tmp_path, name):
    assert f"{name} alone" in analyse(site_study(tmp_path, name=name)).table


@pytest.mark.parametrize(
    ("sites", "cv"),
    [([*np.arange(59) // 2, 99], {}), (np.arange(60) // 10, {"folds": 6, "group": "site"})],
    ids=["many", "as groups"],
)
def test_sites_count_however_many_they_are(tmp_path, sites, cv):
    with pytest.raises(InputError, match="site predicts the target by itself"):
        analyse(map_study(tmp_path, noise(60, 4), y=np.arange(60) // 30, site=sites), cv=cv)


@pytest.mark.parametrize(("column", "value", "name"), [("site", "a", "site"), ("tr", 2, "TR")])
def test_a_value_that_only_one_group_has_is_a_tie(tmp_path, column, value, name):
    config = one_each(tmp_path, noise(80, 20, 4), TIED, **{column: [value] * 40 + [None] * 40})
    assert f"{name} explains 35%" in analyse(with_dataset(config, tr=None)).table


def test_a_split_does_not_fall_in_step_with_the_sites(tmp_path):
    site = np.arange(60) // 5
    y = (np.arange(60) % 5 == 0) ^ (site % 2 == 0)
    results = analyse(
        map_study(tmp_path, noise(60, 4), y=y, site=site), cv={"method": "split", "repeats": 20}
    )
    assert "site alone" in results.table
    assert results.predictions.subject.nunique() > 50


def test_another_column_is_not_taken_for_the_models_site(tmp_path):
    saved = graphfmri.fit(site_study(tmp_path / "a"), out=tmp_path / "out", jobs=1)
    maps = noise(3, 20)
    unknown, other, named = (
        graphfmri.predict(
            saved, map_study(tmp_path / "b", maps, **columns), set=changes, write=False
        ).score
        for columns, changes in [
            ({}, []),
            ({"batch": 1}, []),
            ({"batch": 1}, ["dataset.site=batch"]),
        ]
    )
    assert unknown.equals(other)
    assert not unknown.equals(named)


def test_the_models_sites_are_known_by_their_names_in_a_column_of_another_name(tmp_path):
    sites = np.repeat(["NYU", "USM"], 40)
    training = map_study(tmp_path / "a", noise(80, 20), y=TIED + noise(80), site=sites)
    saved = graphfmri.fit(training, out=tmp_path / "out", jobs=1)
    same, renamed = (
        graphfmri.predict(
            saved, map_study(tmp_path / "b", noise(2, 20), **{name: ["NYU", "USM"]}), write=False
        )
        for name in ("site", "SITE_ID")
    )
    assert renamed.equals(same)
    assert same.baseline[1] - same.baseline[0] > 0.3


def test_a_sweep_over_datasets_with_different_ties_shares_its_folds(tmp_path):
    results = graphfmri.sweep(
        site_study(tmp_path), over=["dataset.nuisance=auto,keep"], jobs=1, write=False
    )
    assert "selected" in set(results.scores.variant)
    assert "site was NOT removed (in 'Confounds kept')" in results.table


@pytest.mark.parametrize(
    ("axis", "clean"),
    [
        ("dataset.nuisance=auto,keep", "nuisance=auto"),
        ("dataset.nuisance={keep: [site]},{keep: [motion]}", "nuisance=keep:motion"),
        ("dataset.site=site,none", "site=site"),
        ("model.covariates=sex,[sex,age]", "covariates=sex+age"),
    ],
)
def test_selected_never_chooses_a_variant_that_keeps_a_confound(tmp_path, axis, clean):
    age = TIED + 0.7 * noise(80, seed=1)
    config = site_study(tmp_path, age=age)
    if "age" in axis:
        config = map_study(tmp_path, noise(80, 20) + age[:, None], y=TIED, age=age, sex=[0, 1] * 40)
    results = graphfmri.sweep(config, over=[axis], jobs=1, write=False)
    (chosen,) = set(results.folds.chosen.dropna())
    assert clean in chosen
    assert score(results, "auc", "selected") == score(results, "auc", chosen)
    assert "1 variant could not be chosen" in results.table
