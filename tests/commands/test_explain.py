"""`explain` against bctpy and SciPy, on planted effects and on noise."""

import bct
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import graphfmri
from benchmarks import explain_errors
from benchmarks.error_rates import findings_of
from graphfmri import InputError
from graphfmri.numerics.graphs.edges import unpack
from tests.cases import analyse, coupled_series, map_study, ring, score, series_study
from tests.data.builders import noise, write_tsv

NYU = {
    "dataset": {"source": "abide", "where": {"SITE_ID": "NYU"}},
    "features": "direct",
    "model": "ridge",
}


def explain(config, **changes):
    return graphfmri.explain({"permutations": 199, **config, **changes}, jobs=1, write=False)


def with_networks(folder, config, networks):
    names = {"name": [f"r{n + 1}" for n in range(len(networks))], "network": list(networks)}
    return config | {"parcellation": {"names": write_tsv(folder / "names.tsv", names)}}


def test_components_agree_with_bctpy(real_data, tmp_path):
    """In groups of equal size, Welch's t is Student's, which bctpy uses."""
    exported = graphfmri.export_features(NYU, out=tmp_path / "all", jobs=1)
    everyone = pd.read_csv(exported / "samples.csv")
    people = everyone.groupby("DX_GROUP").head(70)
    edges = np.load(exported / "features.npy")[people.index]
    dataset = NYU["dataset"] | {"nuisance": "keep", "where": {"SUB_ID": people.SUB_ID.tolist()}}
    explained = explain(NYU, dataset=dataset, cv={"folds": 2})
    matrices = unpack(edges).T
    patient = (people.DX_GROUP == 1).to_numpy()
    upper = np.triu_indices(len(matrices), 1)
    compared = 0
    for sign, tail in (("positive", "right"), ("negative", "left")):
        ours = explained.components.component[explained.components.sign == sign]
        if len(ours):
            _, set_of_edge, _ = bct.nbs_bct(
                matrices[..., patient], matrices[..., ~patient], thresh=3, k=1, tail=tail
            )
            sets = set_of_edge[upper]
            theirs = {frozenset(np.flatnonzero(sets == n)) for n in set(sets) - {0}}
            masks = (explained.effects.component.eq(n).fillna(False) for n in ours)
            assert {frozenset(np.flatnonzero(mask)) for mask in masks} == theirs
            compared += len(ours)
    assert compared > 3


def test_t_and_p_equal_scipy_between_and_within_people(tmp_path):
    maps = noise(0, 30, 7)
    y = np.arange(30) % 2
    between = explain(map_study(tmp_path, maps, y=y)).effects
    expected = stats.ttest_ind(maps[1::2], maps[::2])
    np.testing.assert_allclose([between.t, between.p_value], expected[:2])
    assert (between.p_fdr >= stats.false_discovery_control(expected.pvalue) - 1e-12).all()
    unequal = explain(map_study(tmp_path, maps, y=np.arange(30) < 8)).effects
    welch = stats.ttest_ind(maps[:8], maps[8:], equal_var=False)
    np.testing.assert_allclose(unequal.t, welch.statistic)
    within = explain(map_study(tmp_path, maps, y=y, subject=np.arange(30) // 2)).effects
    np.testing.assert_allclose(
        [within.t, within.p_value], stats.ttest_rel(maps[1::2], maps[::2])[:2]
    )


def test_a_persons_rows_count_once_and_the_hold_out_not_at_all(tmp_path):
    maps = noise(0, 72, 5)
    person = np.arange(72) // 3
    config = map_study(tmp_path, maps, y=person % 2, subject=person, part=person // 20)
    effects = explain(config, cv={"holdout": {"part": 1}}).effects
    means = maps[:60].reshape(20, 3, 5).mean(axis=1)
    np.testing.assert_allclose(effects.t, stats.ttest_ind(means[1::2], means[::2]).statistic)


def test_each_of_several_classes_is_tested_against_the_others(tmp_path):
    maps = noise(0, 48, 6)
    maps[1::3, 4] += 3
    config = map_study(tmp_path, maps, y=list("abc" * 16), subject=np.arange(48) // 3)
    effects = explain(config).effects
    expected = stats.ttest_rel(maps[1::3], (maps[::3] + maps[2::3]) / 2).statistic
    np.testing.assert_allclose(effects[effects["class"] == "b"].t, expected)
    higher = effects.query("p_familywise <= 0.05 and t > 0")
    assert higher[["region", "class"]].to_numpy().tolist() == [["5", "b"]]
    assert set(explain(config, explain={"classes": "C"}).effects["class"]) == {"c"}


@pytest.mark.parametrize(
    "features", ["direct", "tangent", {"method": "multiband", "levels": 2}], ids=str
)
def test_planted_edges_are_found_in_their_network(tmp_path, features):
    series = coupled_series(n_subjects=20, n_regions=12, n_volumes=120, coupling=0)
    series[1::2, :, 4:8] += np.random.default_rng(1).normal(size=(20, 120, 1))
    config = with_networks(tmp_path, series_study(tmp_path, series), "AAAABBBBCCCC")
    explained = explain(config, features=features)
    edges = explained.effects.query("p_familywise <= 0.01 and region != other_region")
    assert set(edges.network + edges.other_network) == {"BB"}
    assert edges.layer.nunique() == explained.effects.layer.nunique()
    assert explained.components.sign[0] == "positive"
    assert explained.components.p_familywise[0] == pytest.approx(0.005, abs=0.0051)
    pairs = explained.networks.query("p_familywise <= 0.01")
    assert set(pairs.network + pairs.other_network) == {"BB"}
    assert (pairs.score_alone > 0.9).all()
    assert (pairs.score_without < 0.75).all()


def test_a_planted_scale_and_region_are_found(tmp_path):
    graph = ring(20)
    y = noise(1, 120, 1)[:, 0]
    wavelet = graphfmri.GraphWaveletTransform(graph).fit_transform(np.eye(20))[:, 3 * 20 + 7]
    config = map_study(tmp_path, noise(0, 120, 20) + 3 * np.outer(y, wavelet), graph, y=y)
    best = explain(config, features="sgwt").effects.sort_values("t").iloc[-1]
    assert (best.layer, best.region) == ("scale 4", "8")


@pytest.mark.parametrize("model", ["ridge", "cpm", {"method": "svm", "pca": 3}], ids=str)
def test_a_lesion_scores_what_a_study_of_those_regions_does(tmp_path, model):
    maps = noise(0, 30, 90)
    config = map_study(tmp_path / "all", maps, y=maps[:, :40].sum(axis=1)) | {"model": model}
    network = explain(with_networks(tmp_path, config, "A" * 20 + "B" * 70)).networks.iloc[0]
    for name, columns in (("score_alone", slice(20)), ("score_without", slice(20, None))):
        part = map_study(tmp_path / name, maps[:, columns], y=maps[:, :40].sum(axis=1))
        assert network[name] == pytest.approx(score(analyse(part, model=model), "rmse"), rel=1e-4)


def test_a_global_shift_is_reported_apart(tmp_path):
    y = np.arange(60) % 2
    explained = explain(map_study(tmp_path, noise(0, 60, 30) + y[:, None], y=y))
    assert explained.global_effects.share.item() > 0.8
    assert "The mean of all regions is higher in y 1 than in y 0" in explained.table


def test_features_without_a_place_are_refused(tmp_path):
    with pytest.raises(InputError, match="no place in the brain"):
        explain(series_study(tmp_path), features="dissimilarity")


@pytest.mark.parametrize("design", ["groups_and_age", "halves_and_order", "sites"])
def test_quick_error_rates_on_real_scans(real_data, design):
    """The limit allows for 20 studies; `make explain-errors` has hundreds."""
    tasks = [(design, seed, False) for seed in range(20)]
    assert findings_of(explain_errors.scan_study, tasks, jobs=1).mean().max() <= 4 / 20
    planted = explain_errors.effects_in_scans(design, 0, planted=True)
    assert (
        planted.pairs[planted.pair_p.argmin()].tolist() == [0, 0] or planted.component_p[0] <= 0.05
    )
    assert np.triu_indices(37, 1)[1][np.abs(planted.t).argmax()] < 12


def test_exported_features_are_named_and_never_learnt(tmp_path):
    series = coupled_series()
    config = with_networks(tmp_path, series_study(tmp_path, series), "AAAABBBB") | {
        "model": ["svm", "ridge"]
    }
    folder = graphfmri.export_features(config, out=tmp_path / "out", jobs=1)
    columns, samples = (pd.read_csv(folder / f"{name}.csv") for name in ("columns", "samples"))
    column = np.load(folder / "features.npy")[:, columns.name == "r2 ~ r7"]
    np.testing.assert_allclose(column[:, 0], [np.corrcoef(scan.T)[1, 6] for scan in series])
    assert samples.group.tolist() == ["rest", "task"] * 10
    for method in ("tangent", "dissimilarity", "spectral"):
        with pytest.raises(InputError, match="learnt from several samples"):
            graphfmri.export_features(config | {"features": method}, out=tmp_path / "out", jobs=1)


def test_what_most_samples_lack_is_not_tested(tmp_path):
    maps = noise(0, 40, 20)
    maps[4:, 0] = np.nan
    maps[:8, 1] = np.nan
    effects = explain(map_study(tmp_path, maps, y=np.arange(40) % 2)).effects
    assert effects.share_lacking[:3].tolist() == [0.9, 0.2, 0]
    assert effects.t.isna().tolist() == [True] + [False] * 19


@pytest.mark.parametrize(
    ("n_lacking", "sentence"),
    [
        (1, "1 region that some samples lack was left out."),
        (2, "2 regions that some samples lack were left out."),
    ],
)
def test_regions_that_one_class_lacks_are_said_to_be_left_out(tmp_path, n_lacking, sentence):
    maps = noise(0, 40, 60)
    y = np.arange(40) % 2
    maps[np.flatnonzero(y)[:14], :n_lacking] = np.nan
    graphfmri.explain(
        map_study(tmp_path, maps, y=y) | {"permutations": 19}, out=tmp_path / "out", jobs=1
    )
    assert sentence in (tmp_path / "out" / "report.html").read_text("utf-8")
