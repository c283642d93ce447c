"""ComBat, scores by site, and what is said of sites that were left out."""

import contextlib
import io

import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from sklearn.metrics import roc_auc_score

import graphfmri
from benchmarks import real_nulls
from graphfmri import InputError
from graphfmri.methods.steps.combat import SITE, SUBJECT, Combat
from tests.cases import analyse, map_study, score
from tests.data.builders import noise

COMBAT = {"method": "ridge", "harmonize": "combat"}
BY_SITE = {"method": "leave_one_group_out", "group": "site"}


def at_sites(sizes, seed=0, n_regions=40):
    """Maps whose mean and scale differ by site, with a small effect of `y`."""
    random = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(sizes)), sizes)
    y = np.arange(len(site)) % 2
    maps = random.normal(size=(len(site), n_regions)) + 0.5 * np.outer(y, np.arange(n_regions) < 10)
    scales = np.exp(
        random.normal(0, 0.3, (len(sizes), n_regions)) + random.normal(0, 0.3, (len(sizes), 1))
    )
    names = np.array([f"site {'abcdefgh'[n]}" for n in site])
    return maps * scales[site] + random.normal(size=scales.shape)[site], y, names


@pytest.fixture(scope="module")
def four_sites():
    """1000 edges of 200 people, and their table. Each site shifts and scales every edge."""
    random = np.random.default_rng(0)
    site = np.repeat(range(4), [40, 50, 60, 50])
    age = np.array([10, 18, 22, 13])[site] + random.integers(-3, 4, 200)
    shared = random.normal(size=(200, 10)) @ random.normal(0, 0.04, (10, 1000))
    edges = shared + random.normal(0, 0.15, (200, 1000))
    edges += np.outer(age, random.normal(0, 0.002, 1000))
    edges *= random.lognormal(0, 0.15, (4, 1000))[site]
    edges += random.normal(0.3, 0.06, (4, 1000))[site]
    people = {"subject": range(200), "site": np.array(list("abcd"))[site], "age": age * 1.0}
    return edges, pd.DataFrame(people)


@pytest.mark.parametrize("covariates", [(), ("age",)])
def test_combat_equals_neurocombat(four_sites, covariates):
    """Ages are whole numbers, since neuroCombat keeps covariates in single precision."""
    edges, people = four_sites
    table = {SITE: people.site.to_numpy(str), SUBJECT: people.subject.to_numpy(str)}
    table |= {name: people[name].to_numpy() for name in covariates}
    harmonised = Combat.transform(Combat(covariates).fit(edges, table), edges, table)
    with contextlib.redirect_stdout(io.StringIO()):
        expected = neuroCombat(
            edges.T, people[["site", *covariates]], "site", continuous_cols=list(covariates)
        )
    np.testing.assert_allclose(harmonised, expected["data"].T, rtol=0, atol=1e-6)


@pytest.fixture
def abide(real_data, tmp_path):
    dataset = {
        "source": "abide",
        "where": {"SITE_ID": ["KKI", "PITT", "USM", "YALE"]},
        "drop_regions": 3455,
    }
    folder = graphfmri.export_features(
        {"dataset": dataset, "features": "direct", "model": "ridge"}, out=tmp_path / "out", jobs=1
    )
    return np.load(folder / "features.npy")[:, ::3], pd.read_csv(folder / "samples.csv")


def test_after_combat_held_out_scans_hide_their_site_and_keep_an_effect(abide, tmp_path):
    """True of real sites. Of independent shifts in every edge, ComBat's shrinkage leaves some."""
    edges, people = abide
    y = np.arange(len(edges)) % 2
    edges = edges + 0.15 * np.outer(y, np.resize([1, -1, 0, 0, 0, 0, 0, 0, 0, 0], edges.shape[1]))
    of_sites = map_study(tmp_path, edges, y=people.SITE_ID)
    of_sites["dataset"] |= {"site": "y", "nuisance": "keep"}
    assert score(analyse(of_sites), "auc") > 0.95
    assert score(analyse(of_sites, model=COMBAT), "auc") < 0.6
    config = map_study(tmp_path, edges, y=y, site=people.SITE_ID)
    assert score(analyse(config, model=COMBAT), "auc") > 0.95


def test_tied_sites_stay_at_chance_with_combat(real_data):
    changes = {"model": COMBAT, "cv": {"folds": 5}}
    size = {"people": 60, "every": 4}
    aucs = [score(real_nulls.analyse("sites", seed, changes, **size), "auc") for seed in range(10)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.07)


def test_combat_sees_neither_labels_nor_the_test_rows_of_known_sites(tmp_path):
    maps, y, site = at_sites([20, 20, 20])
    settings = {"model": COMBAT, "cv": {"folds": 2, "holdout": {"part": 1}}}
    part = np.arange(60) % 10 // 8
    first = analyse(map_study(tmp_path, maps, y=y, site=site, part=part), **settings).predictions
    maps[8] = 50 * maps[8]
    y[9] = 0
    second = analyse(map_study(tmp_path, maps, y=y, site=site, part=part), **settings).predictions
    assert second.loc[first.score != second.score, "sample"].tolist() == [8]


def test_a_left_out_site_is_estimated_from_its_own_rows_or_said_to_be_uncorrected(tmp_path):
    maps, y, site = at_sites([60, 50, 40, 8])
    config = map_study(tmp_path, maps + 3 * (site == "site c")[:, None], y=y, site=site) | {
        "cv": BY_SITE
    }
    plain = analyse(config)
    harmonised = analyse(config, model=COMBAT)
    called = [
        (results.predictions.query("site == 'site c'").score > 0).mean()
        for results in (plain, harmonised)
    ]
    assert 0.3 < called[1] < 0.7 < 0.9 < called[0]
    assert (
        "(site a, site b, site c) from their own test samples, without labels" in harmonised.table
    )
    assert "ComBat could not correct the sites that training lacked" in harmonised.table
    assert "have under 10 subjects: site d." in harmonised.table
    adjusted = analyse(config, model={"method": "ridge", "covariates": "site"})
    assert "could not be corrected for site. No one in their training set had" in adjusted.table
    with pytest.raises(InputError, match="needs the column of sites"):
        analyse(map_study(tmp_path, maps, y=y), model=COMBAT)


def test_a_saved_model_carries_combat_to_known_and_new_sites(tmp_path):
    maps, y, site = at_sites([30, 30, 24])
    part = 1 * ((site == "site c") | (np.arange(84) % 10 > 7))
    config = map_study(tmp_path, maps, y=y, site=site, part=part, age=np.arange(84) % 7)
    config |= {"model": COMBAT | {"covariates": "age"}, "cv": {"folds": 2, "holdout": {"part": 1}}}
    expected = analyse(config).predictions.query("split == 'test'")
    model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
    predictions = graphfmri.predict(
        model, config, set="dataset.where={part: 1}", jobs=1, write=False
    )
    np.testing.assert_allclose(predictions.score, expected.score, atol=1e-9)


@pytest.mark.parametrize("cv", [{"folds": 5}, BY_SITE, "leave_one_subject_out"], ids=str)
def test_sites_are_scored_by_name_under_any_cv(tmp_path, cv):
    maps, y, site = at_sites([30, 20, 10])
    results = analyse(map_study(tmp_path, maps, y=y, site=site), cv=cv)
    predictions = results.predictions.assign(
        ranked=lambda rows: (rows.score - rows.training_mean) / rows.inner_sd
    )
    expected = [
        [
            name,
            len(rows),
            (rows.y_true == rows.y_pred).mean(),
            roc_auc_score(rows.y_true, rows.ranked),
        ]
        for name, rows in predictions.groupby("site")
    ]
    assert results.sites[["site", "n_samples", "accuracy", "auc"]].to_numpy().tolist() == [
        pytest.approx(row) for row in expected
    ]
    assert predictions.site.tolist() == site[predictions["sample"]].tolist()


@pytest.mark.parametrize(
    ("classes", "prefix"), [(["samples", "units", "x"], "n_class_"), (["a", "b", "c"], "n_")]
)
def test_a_sites_totals_do_not_depend_on_the_names_of_the_classes(tmp_path, classes, prefix):
    maps, _, site = at_sites([36, 24])
    results = analyse(map_study(tmp_path, maps, y=classes * 20, site=site), cv={"folds": 3})
    assert results.sites.n_samples.tolist() == [36, 24]
    assert results.sites.n_units.tolist() == [36, 24]
    for name in classes:
        assert results.sites[prefix + name].tolist() == [12, 8]


def test_folds_are_balanced_by_site_and_class(tmp_path):
    maps, y, site = at_sites([50, 30, 20])
    predictions = analyse(map_study(tmp_path, maps, y=y, site=site), cv={"folds": 5}).predictions
    counts = predictions.groupby(["site", "y_true", "fold"]).size().unstack()
    assert (counts.to_numpy() == np.repeat([5, 3, 2], 2)[:, None]).all()


def test_the_interval_over_many_sites_is_near_a_t_interval(tmp_path):
    """The effect is missing at half of the sites, so that they and not the people set the error."""
    site = np.arange(800) // 100
    y = np.arange(800) % 2
    maps = noise(0, 800, 5) + (y * (site % 2))[:, None]
    results = analyse(map_study(tmp_path, maps, y=y, site=site), cv=BY_SITE)
    width = score(results, "auc", column="ci_high") - score(results, "auc", column="ci_low")
    assert width == pytest.approx(2 * 2.365 * results.sites.auc.sem(), rel=0.1)


def test_a_hold_out_of_new_sites_is_not_ranked_across_them(tmp_path):
    """Nothing to decode, but one new site has most of the patients."""
    site = np.repeat(list("abc"), 40)
    aucs = []
    y = np.concatenate([np.arange(40) % 2, np.arange(40) < 5, np.arange(40) < 35])
    for seed in range(6):
        maps = noise(seed, 120, 30) + 5 * noise(seed + 9, 3, 30).repeat(40, axis=0)
        config = map_study(tmp_path, maps, y=y, site=site)
        aucs.append(
            score(analyse(config, cv={"holdout": {"site": ["b", "c"]}}), "auc", split="test")
        )
    assert np.abs(np.array(aucs) - 0.5).max() < 0.25
