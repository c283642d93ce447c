"""Pooled datasets, `recode`, `drop_regions`, ranges in `where`, and scoring with `predict`."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri import InputError
from graphfmri.config.loading import load_config
from graphfmri.numerics.series.identity import sketch_of
from tests.cases import analyse, coupled_series, map_study, ring, score, series_study
from tests.data.builders import noise, write_table, write_tsv

SERIES = coupled_series(n_subjects=20)
NAMES = list("abcdefgh")


def pooled(**datasets):
    """Return a config that pools these members."""
    return {
        "dataset": {"source": "pooled", "datasets": datasets},
        "features": "direct",
        "model": "ridge",
    }


def named_study(folder, series, names, **columns):
    """Return the section of a dataset whose files have these names of regions as their header."""
    files = [
        write_tsv(folder / f"{row}.tsv", pd.DataFrame(scan, columns=names))
        for row, scan in enumerate(series)
    ]
    return {"source": "table", "path": write_table(folder, files, **columns), "target": "group"}


@pytest.fixture
def members(tmp_path):
    """The second has other codes, another order of regions, one more region, and the same ids."""
    extra = np.concatenate([SERIES[20:, :, ::-1], noise(0, 20, 80)[..., None]], axis=2)
    first = named_study(tmp_path / "a", SERIES[:20], NAMES, group=["hc", "sz"] * 10, age=range(20))
    second = named_study(
        tmp_path / "b", extra, [*NAMES[::-1], "z"], dx=[1, 2] * 10, Alter=range(20)
    )
    return first, second | {"target": "dx", "recode": {1: "HC", 2: "sz"}, "drop_regions": "z"}


def test_a_pooled_study_equals_one_table_of_the_same_scans(tmp_path, members):
    subjects = [f"{'ab'[row // 20]}/p{row % 20}" for row in range(40)]
    columns = {"subject": subjects, "group": ["hc", "sz"] * 20, "site": list("a" * 20 + "b" * 20)}
    expected = analyse(pooled(), dataset=named_study(tmp_path / "one", SERIES, NAMES, **columns))
    results = analyse(pooled(a=members[0], b=members[1]))
    pd.testing.assert_frame_equal(results.predictions, expected.predictions)
    assert results.sites.site.tolist() == ["a", "b"]


def test_the_resolved_config_of_a_pooled_study_is_the_same_study(members):
    config = pooled(a=members[0] | {"length": 60}, b=members[1] | {"length": 60})
    config["dataset"] |= {"tr": 2, "where": {"dataset": "b", "Alter": {"min": 4}}}
    loaded = load_config(config)
    assert load_config(loaded.resolved).resolved == loaded.resolved
    quality = analyse(loaded.resolved).quality.query("left_out == ''")
    assert quality[["volumes", "tr"]].to_numpy().tolist() == [[60, 2]] * 16


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"recode": {}}, r"hc, sz in 'a', but 1, 2 in 'b'.* `recode`"),
        ({"drop_regions": []}, r"'b' has 9 regions and 'a' has 8.* `drop_regions: \['z'\]` in 'b'"),
        ({"drop_regions": "a"}, "'b' has no region 'a', unlike 'a'"),
        ({"drop_regions": "y"}, "In 'b': `dataset.drop_regions`: there is no region 'y'"),
        ({"length": 40}, "`length` of 'b' must hold for all members"),
        ({"recode": {3: "hc"}}, "In 'b': `dataset.recode`: no row has '3'"),
    ],
)
def test_members_that_do_not_fit_get_one_message(members, change, message):
    with pytest.raises(InputError, match=message) as caught:
        analyse(pooled(a=members[0], b=members[1] | change))
    assert len(caught.value.problems) == 1


def test_codes_that_partly_overlap_and_other_kinds_of_sample_are_refused(tmp_path):
    first = map_study(tmp_path / "a", noise(0, 20, 8), y=[0, 1] * 10)["dataset"]
    second = map_study(tmp_path / "b", noise(1, 20, 8), y=[1, 2] * 10)["dataset"]
    with pytest.raises(InputError, match="0, 1 in 'a', but 1, 2 in 'b'"):
        analyse(pooled(a=first, b=second), features="regions")
    with pytest.raises(InputError, match="'a' holds a map and 'b' a series"):
        analyse(pooled(a=first, b=series_study(tmp_path / "c")["dataset"]))


def test_a_covariate_must_be_in_every_member(members):
    model = {"method": "ridge", "covariates": "age"}
    with pytest.raises(InputError, match="'b' has no values of the covariate 'age'.* `rename"):
        analyse(pooled(a=members[0], b=members[1]), model=model)
    renamed = analyse(
        pooled(a=members[0], b=members[1] | {"rename": {"alter": "AGE"}}), model=model
    )
    assert score(renamed, "auc") > 0.9


def test_the_same_scan_or_person_cannot_come_in_twice(tmp_path, members):
    copy = named_study(
        tmp_path / "c",
        [*SERIES[20:29, :, ::-1], SERIES[3, :, ::-1]],
        NAMES[::-1],
        group=["hc", "sz"] * 5,
    )
    with pytest.raises(InputError, match="in 'a'.* in 'c'.* hold the same data"):
        analyse(pooled(a=members[0], c=copy))
    rest = named_study(tmp_path / "rest", coupled_series(seed=3)[:4], NAMES) | {"tr": 1}
    config = pooled(a=members[0], b=members[1])
    config["dataset"]["tr"] = 1
    with pytest.raises(InputError, match="graph.data shares 8 subjects"):
        analyse(config, features="energy", graph={"data": rest})


def test_equal_site_codes_of_two_members_are_other_sites(tmp_path):
    first = map_study(tmp_path / "a", noise(1, 40, 8), y=[0, 1] * 20, site=np.repeat([1, 2], 20))
    second = map_study(tmp_path / "b", noise(2, 40, 8), y=[0, 1] * 20, site=np.repeat([2, 3], 20))
    results = analyse(pooled(a=first["dataset"], b=second["dataset"]), features="regions")
    assert results.sites.site.tolist() == ["1", "3", "a/2", "b/2"]


@pytest.mark.parametrize("model", ["ridge", {"method": "ridge", "harmonize": "combat"}], ids=str)
def test_pooled_and_predict_give_the_same_figures(real_data, tmp_path, model):
    nyu = {"source": "abide", "where": {"SITE_ID": "NYU"}}
    ucla = {"source": "abide", "where": {"SITE_ID": "UCLA_1"}}
    config = pooled(nyu=nyu, ucla=ucla) | {"features": "logarithm", "model": model}
    held_out = analyse(config, cv={"folds": 2, "holdout": {"dataset": "ucla"}})
    expected = held_out.scores.query("split == 'test'")
    saved = graphfmri.fit(config | {"dataset": nyu}, out=tmp_path / "model", jobs=1)
    predictions = graphfmri.predict(saved, {"dataset": ucla}, out=tmp_path / "out", jobs=1)
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    columns = ["value", "ci_low", "ci_high"]
    np.testing.assert_allclose(scores[columns], expected[columns])
    assert scores.set_index("metric").value["auc"] > 0.6
    assert "motion alone" in predictions.attrs["table"]


@pytest.fixture
def saved(tmp_path):
    return graphfmri.fit(series_study(tmp_path / "train", SERIES), out=tmp_path / "model", jobs=1)


def predicted(saved, folder, series, *changes, **columns):
    """Return the model's predictions for new series, with `changes` as for `--set`."""
    series_study(folder, series, **columns)
    return graphfmri.predict(saved, folder / "samples.tsv", set=changes, out=folder / "out", jobs=1)


def test_predict_scores_only_new_people_with_a_target(saved, tmp_path):
    series = np.concatenate([SERIES[:1], coupled_series(seed=1)[1:]])
    predictions = predicted(
        saved, tmp_path / "new", series, group=["rest", "task"] * 9 + ["n/a"] * 2
    )
    assert "16 samples from 8 subjects" in predictions.attrs["table"]
    accuracy = pd.read_csv(tmp_path / "new/out/scores.csv").set_index("metric").value["accuracy"]
    assert accuracy == (predictions.y_true == predictions.y_pred)[2:18].mean()


def test_predict_asks_for_recode_where_the_classes_differ(saved, tmp_path, capsys):
    series = coupled_series(seed=1)
    assert not predicted(saved, tmp_path / "new", series, group=[0, 1] * 10).attrs
    assert "Name them alike with `dataset.recode`" in capsys.readouterr().err
    recode = "dataset.recode={0: rest, 1: task}"
    assert predicted(saved, tmp_path / "new", series, recode, group=[0, 1] * 10).attrs


def test_predict_names_a_tie_in_the_new_data(saved, tmp_path):
    series = [
        scan[: 40 if row % 8 in (1, 3, 5, 6) else 80]
        for row, scan in enumerate(coupled_series(40, seed=1))
    ]
    table = predicted(saved, tmp_path / "new", series, subject=range(80)).attrs["table"]
    assert "In these data, length explains" in table
    assert "length alone" in table


def test_predict_says_when_the_data_look_different(saved, tmp_path, capsys):
    series = coupled_series(seed=1)
    predicted(saved, tmp_path / "like", series)
    assert "unlike the training data" not in capsys.readouterr().err
    predicted(saved, tmp_path / "unlike", series + 0.4 * series.mean(axis=2, keepdims=True))
    assert "unlike the training data" in capsys.readouterr().err


@pytest.mark.parametrize(
    "change", [{"features": "dissimilarity"}, {"model": "GaussianNB"}], ids=str
)
def test_a_model_with_participants_rows_is_saved_only_on_request(tmp_path, change):
    with pytest.raises(InputError, match="--with-training-data"):
        graphfmri.fit(series_study(tmp_path) | change, out=tmp_path / "out", jobs=1)
    assert not (tmp_path / "out").exists()


def test_a_model_holds_no_ids_or_paths(tmp_path):
    ids = [f"secret{row // 2}" for row in range(40)]
    config = series_study(tmp_path / "hidden", SERIES, subject=ids, site=list("x" * 20 + "y" * 20))
    np.save(tmp_path / "hidden/graph.npy", ring(8))
    config |= {
        "graph": {"method": "file", "path": tmp_path / "hidden/graph.npy"},
        "features": "energy",
    }
    config |= {"over": {"dataset.where": [{"subject": ids[:30]}, {}]}}
    config["model"] = {"method": "ridge", "harmonize": "combat"}
    variant = load_config(config).variants[0].name
    assert "secret" in variant
    model = graphfmri.fit(config, variant=variant, out=tmp_path / "out", jobs=1)
    with zipfile.ZipFile(model) as archive:
        content = b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"")
    assert not any(word in content for word in (b"secret", b"hidden", b"scan0"))
    config = series_study(tmp_path, SERIES, family=ids) | {
        "model": {"method": "ridge", "covariates": "family"}
    }
    with pytest.raises(InputError, match="would hold those ids"):
        graphfmri.fit(config, out=tmp_path / "out", jobs=1)


def test_dropped_regions_stay_dropped_in_graph_files_and_saved_models(tmp_path):
    maps = noise(0, 30, 8)
    y = noise(1, 30, 1)[:, 0]
    graph = ring(8)
    kept = [0, 1, 3, 4, 5, 6, 7]
    sgwt = {"features": "sgwt"}
    lacking = map_study(tmp_path / "less", maps[:, kept], graph[np.ix_(kept, kept)], y=y) | sgwt
    whole = map_study(tmp_path / "all", maps, graph, y=y) | sgwt
    dropping = whole | {"dataset": whole["dataset"] | {"drop_regions": 3}}
    expected = analyse(lacking).predictions.y_pred
    np.testing.assert_allclose(analyse(dropping).predictions.y_pred, expected)

    model = graphfmri.fit(dropping, out=tmp_path / "out", jobs=1)
    first, *others = (
        graphfmri.predict(model, {"dataset": config["dataset"]}, jobs=1, write=False).y_pred
        for config in (whole, lacking, dropping)
    )
    np.testing.assert_allclose(others, [first, first])


def test_a_number_that_is_also_a_regions_name_is_asked_about(tmp_path):
    dataset = named_study(tmp_path, SERIES[:20], [2, 3, 5, 7, 11, 13, 17, 19])
    with pytest.raises(InputError, match=r"'3' is ambiguous. Write '#2' \(3\) or '#3' \(5\)"):
        analyse(pooled(), dataset=dataset | {"drop_regions": 3})


def test_what_a_range_drops_is_counted_by_class(tmp_path):
    motion = [0.1, 0.1, 0.2, 0.5] * 9 + [0.3, "n/a", 0.1, 0.1]
    config = map_study(tmp_path, noise(0, 40, 5), y=[2, 1] * 20, mean_fd=motion)
    config["dataset"] |= {
        "where": {"Mean_FD": {"max": 0.2}},
        "recode": {1: "patient", 2: "control"},
    }
    results = analyse(config)
    assert (
        "Mean_FD at most 0.2 left out 11 samples (1 without a value): 1 of 20 'control', 10 of 20 "
        "'patient'." in results.table
    )
    assert len(results.predictions) == (results.quality.left_out == "").sum() == 29
    with pytest.raises(InputError, match="`y` holds text, so it has no range"):
        analyse(config, dataset=config["dataset"] | {"where": {"y": {"min": 1}}})


def test_recode_merges_and_drops_classes_and_where_takes_either_name(tmp_path):
    config = map_study(tmp_path, noise(0, 60, 5), y=np.arange(60) % 5)
    config["dataset"]["recode"] = {0: "low", 1: "low", 2: None, 3: "high", 4: "high"}
    assert analyse(config).predictions.y_true.value_counts().to_dict() == {"low": 24, "high": 24}
    config["dataset"]["where"] = {"y": [0, "high"]}
    assert analyse(config).predictions.y_true.value_counts().to_dict() == {"low": 12, "high": 24}


def test_a_series_is_recognised_after_rounding_and_scaling(saved, tmp_path):
    again = (100 + 3 * SERIES[:4]).round(4)
    predictions = predicted(
        saved, tmp_path / "new", np.concatenate([again, coupled_series(seed=1)[4:]])
    )
    assert "16 samples from 8 subjects" in predictions.attrs["table"]
    with pytest.raises(InputError, match="hold the same data"):
        analyse(series_study(tmp_path / "twice", np.concatenate([SERIES[:18], again[:2]])))


def test_scans_that_share_a_spike_a_drift_and_a_task_are_not_taken_for_copies():
    time = np.arange(100)[:, None]
    spike = np.where(time == 0, 50, 0)
    task = np.where(time % 20 < 10, 3, 0)
    shared = spike + 0.2 * time + task
    assert len({sketch_of(shared + noise(seed, 100, 20)) for seed in range(2000)}) == 2000


def test_regions_that_are_matched_by_position_are_said_to_be(members, tmp_path):
    unnamed = series_study(tmp_path / "c", SERIES[20:], labels=("hc", "sz"))["dataset"]
    notes = analyse(pooled(a=members[0], c=unnamed)).provenance["notes"]
    assert "In 'c': Its regions are matched with those of 'a' by position, not by name." in notes
    with pytest.raises(InputError, match="drop different ones"):
        analyse(pooled(a=members[0] | {"drop_regions": "a"}, c=unnamed | {"drop_regions": 8}))


def test_predict_notices_a_covariate_in_another_unit(tmp_path, capsys):
    config = series_study(tmp_path / "train", SERIES, age=20 + np.arange(40) // 2)
    config["model"] = {"method": "ridge", "covariates": "age"}
    model = graphfmri.fit(config, out=tmp_path / "model", jobs=1)
    predicted(model, tmp_path / "new", coupled_series(seed=1), age=[300] * 20)
    assert "In 20 samples `age` is far from its training values" in capsys.readouterr().err


def test_a_table_of_regions_names_orders_and_places_regional_data(tmp_path):
    rows = (
        "Our regions\n"
        "\n"
        "Index;Name;Network;X;Y;Z\n"
        "2;b;Vis;1,5;2;3\n"
        "0;Background;;;;\n"
        "1;a;vis;4;5;6\n"
        "3;c;;7;8;9\n"
    )
    (tmp_path / "regions.csv").write_text(rows)
    config = pooled() | {"parcellation": {"names": tmp_path / "regions.csv"}}
    config["dataset"] = named_study(tmp_path, SERIES[:10, :, :3], list("cab"))
    folder = graphfmri.export_features(config, out=tmp_path / "out", jobs=1)
    columns = pd.read_csv(folder / "columns.csv")[["name", "other_network", "other_x"]]
    assert columns.to_numpy().tolist() == [
        ["a ~ b", "vis", 1.5],
        ["a ~ c", "(none)", 7],
        ["b ~ c", "(none)", 7],
    ]
    assert np.load(folder / "features.npy")[0, 0] == pytest.approx(np.corrcoef(SERIES[0].T)[1, 2])
    (tmp_path / "regions.csv").write_text(rows.replace(";7;", ";7 mm;"))
    with pytest.raises(InputError, match="line 7: `X` is '7 mm'"):
        graphfmri.check(config, jobs=1)
