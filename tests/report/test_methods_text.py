"""What the methods paragraph says, and what it must not."""

import re
from itertools import product

import numpy as np
import pytest

import graphfmri
from graphfmri.commands.explain.explain_methods import explain_methods
from graphfmri.commands.explain.explanation import Explanation, validate_with_lesions
from graphfmri.commands.explain.explanation import tests_of as make_tests
from graphfmri.config.loading import load_config
from graphfmri.pipeline import make_plan, validate_plan
from graphfmri.report.text.methods.products import as_products
from graphfmri.report.text.methods_text import MethodsWriter, methods_of
from tests.cases import coupled_series, map_study, ring, series_study
from tests.data.builders import (
    noise,
    paint,
    slab_labels,
    write_image,
    write_neurovault,
    write_tsv,
)

CITED = re.compile(r"([A-Z][\w-]+)(?: et al\.| and [A-Z][\w ]+?| Consortium)? (\d{4})(?=[;)])")


def planned(config, executor):
    """Return the methods up to the models, which need no fit, as one text and its references."""
    writer = MethodsWriter(make_plan(load_config(config), executor))
    methods = writer.finish(*writer.data_and_graphs(), writer.features(), writer.models())
    return " ".join(methods.paragraphs), methods.references


def assert_cites_its_references(text, references):
    listed = {
        (re.match(r"[\w-]+", work)[0], re.search(r"\((\d{4})\)", work)[1]) for work in references
    }
    assert set(CITED.findall(text)) == listed
    assert len(listed) == len(references)


def test_the_order_is_a_papers_and_the_numbers_are_the_studys(tmp_path, executor):
    person = np.arange(24) // 2
    config = series_study(
        tmp_path, coupled_series(12), age=20 + person, arm=np.array(list("xyz"))[person % 3]
    )
    config["dataset"] |= {
        "where": {"arm": ["x", "y"], "age": {"max": 29}},
        "recode": {"task": "film"},
        "denoise": {"high_pass": 0.02},
        "window": 40,
        "tr": 2,
    }
    config |= {"features": "logarithm", "permutations": 9, "seed": 4}
    config["model"] = {"method": "ridge", "alpha": {"tune": [1, 10]}, "covariates": "age"}
    plan = make_plan(load_config(config), executor)
    text = " ".join(methods_of(validate_plan(plan, executor)).paragraphs)
    in_order = [
        "Of the 24 scans, we kept the 16 whose “arm” was “x” or “y”.",
        "“task” as “film”",
        "“age” to be at most 29, which excluded 2 samples (1 “film” and 1 “rest”).",
        "56 windows from 7 subjects",
        "“film” (n = 28)",
        "14 scans had 80 volumes, at a repetition time (TR) of 2 s",
        "high-pass filter at 0.02 Hz",
        "windows of 40 s, which left each sample with 20 usable volumes",
        "8 regions",
        "Pearson correlations",
        "weight of 0.5, giving 36 features",
        "regressed “age” out",
        "ridge classifier, with the penalty α tuned among 1 and 10",
        "5-fold cross-validation",
        "9 permutations",
        "added to the covariates",
        f"graphfmri {graphfmri.__version__}, with the random seed 4.",
    ]
    places = [text.index(words) for words in in_order]
    assert places == sorted(places)
    assert not re.search(r"[`{}_]|\.tsv|\.npy|variant|ComBat|hold-out|z-scored", text)


def test_every_method_is_cited_in_the_text_and_listed_in_the_references(tmp_path, executor):
    config = series_study(tmp_path, site=np.repeat(["north", "south"], 10))
    config["graph"] = ["correlation", "partial_correlation", {"method": "kalofolias", "degree": 3}]
    config["features"] = ["direct", "spectral", "tangent", "topology", "energy", "decoupling"]
    config["model"] = ["functional_trees", {"method": "cpm", "harmonize": "combat"}, "GaussianNB"]
    config["exclude"] = [{"features": "tangent", "graph": ["partial_correlation", "kalofolias"]}]
    text, references = planned(config, executor)
    assert len(references) > 15
    assert_cites_its_references(text, references)


def test_the_maps_of_collection_1964_are_credited(tmp_path, executor, monkeypatch):
    monkeypatch.setenv("GRAPHFMRI_DATA", str(tmp_path))
    labels = slab_labels(6)
    maps = [paint(values, labels) for values in noise(0, 8)]
    write_neurovault(tmp_path, 1964, maps, [{"subject": row, "y": row} for row in range(8)])
    config = {
        "dataset": {"source": "neurovault", "collection": 1964, "target": "y"},
        "parcellation": {"atlas": write_image(tmp_path / "secret_atlas.nii", labels)},
        "features": "regions",
        "model": "ridge",
    }
    text, references = planned(config, executor)
    assert "(Chang et al. 2015)" in text
    assert "the 6 regions of an atlas of our own" in text
    assert "secret" not in text
    assert_cites_its_references(text, references)


@pytest.mark.parametrize(
    ("exclude", "words"),
    [
        ([], "every combination of these alternatives, which gave 12 variants"),
        (
            [{"features": "direct", "model": "mlp"}],
            "except edge weights with the perceptron. This gave 9 variants",
        ),
        (
            [{"graph.subband": 3, "model": "ridge"}],
            "except subband 3 with ridge. This gave 10 variants",
        ),
    ],
)
def test_a_sweep_says_what_differs_once_and_how_it_was_crossed(tmp_path, executor, exclude, words):
    config = series_study(tmp_path) | {"graph": {"subband": [1, 2, 3]}, "exclude": exclude}
    config |= {"features": ["direct", "logarithm"], "model": ["ridge", "mlp"]}
    text, _ = planned(config, executor)
    assert words in text
    assert "subband 1, 2 or 3 (0.25–0.5 Hz, 0.125–0.25 Hz or" in text
    assert "With edge weights, we z-scored the features; otherwise, we centred" in text
    assert "With ridge, tuning minimised" in text
    assert text.count("Pearson") == text.count("sym4") == text.count("10 subjects") == 1


@pytest.mark.parametrize(
    ("has_classes", "has_hold_out", "rules"),
    [
        (True, False, ["of accuracy or AUC, a score below chance"]),
        (True, True, ["of accuracy or AUC, a score below", "in accuracy was significant only if"]),
        (False, False, ["of Pearson's r, a score below chance"]),
        (False, True, ["of Pearson's r, a score below", "error or R² on the hold-out set"]),
    ],
)
def test_comparisons_tell_the_rules_on_chance_that_applied(
    tmp_path, executor, has_classes, has_hold_out, rules
):
    person = np.arange(48)
    maps = np.random.default_rng(0).normal(size=(48, 6))
    target = person % 2 if has_classes else maps[:, 0] + maps[:, 1]
    config = map_study(tmp_path, maps, y=target, part=np.where(person < 32, "train", "test"))
    config |= {"features": ["regions", "global_mean"], "baseline": {"features": "global_mean"}}
    if has_hold_out:
        config["cv"]["holdout"] = {"part": "test"}
    plan = make_plan(load_config(config), executor)
    text = " ".join(methods_of(validate_plan(plan, executor)).paragraphs)
    assert all(rule in text for rule in rules)
    assert text.count("equal to chance") + text.count("significant only if") == len(rules)


def test_flat_regions_are_counted(tmp_path, executor):
    series = coupled_series()
    series[0][:, :2] = 0
    series[5][:, 3] = 0
    text, _ = planned(series_study(tmp_path, series), executor)
    assert "In 2 samples, up to 2 regions had a constant signal" in text


def test_unrelated_exclusions_are_each_said_once(tmp_path, executor):
    config = series_study(tmp_path) | {"features": ["direct", "spectral", "regions"]}
    config["graph"] = {"knn": [None, 3], "subband": [None, 1], "wavelet": ["haar", "db2"]}
    config["model"] = ["ridge", {"method": "svm", "pca": [None, 2]}]
    config["exclude"] = [{"features": "spectral", "graph.knn": 3}]
    text, _ = planned(config, executor)
    assert "except each region's strongest edges with the spectral embedding; and PCA with" in text
    assert "PCA with ridge. This gave 30 variants" in text


def test_settings_are_listed_together_only_if_they_were_crossed(tmp_path, executor):
    config = map_study(tmp_path, noise(0, 20, 8), graph=ring(8), y=range(20))
    both = {"method": "sgwt", "kernel": ["meyer", "spline"]}
    text, _ = planned(config | {"features": both | {"filters": [4, 5]}}, executor)
    assert "4 or 5 filters (one of them low-pass) of the Meyer or cubic-spline kernel" in text
    text, _ = planned(
        config | {"features": [both, both | {"kernel": "meyer", "filters": 4}]}, executor
    )
    assert "We compared two kinds of features" in text
    assert not re.search("or [46] filters [^;]* or cubic", text)


def test_products_hold_exactly_their_rows():
    random = np.random.default_rng(0)
    everything = list(product("abc", range(3), "xy"))
    assert len(as_products(everything)) == 1
    for _ in range(20):
        rows = [row for row in everything if random.random() < 0.7]
        held = [row for places in as_products(rows) for row in product(*places)]
        assert sorted(held) == rows


@pytest.mark.parametrize("column", ["subject", "nickname", "file"])
def test_a_filter_on_people_is_told_by_its_count(tmp_path, executor, column):
    people = [f"Zed{row // 2}" for row in range(20)]
    config = series_study(tmp_path, subject=people, nickname=people)
    values = [f"scan{row}.npy" for row in range(16)] if column == "file" else people[:16:2]
    config["dataset"]["where"] = {column: values}
    text, _ = planned(config, executor)
    assert f"we kept the 16 whose “{column}” was one of {len(values)} listed values" in text
    assert not re.search("Zed|npy", text)


def test_a_pool_tells_its_members_apart_where_they_differ(tmp_path, executor):
    config = series_study(tmp_path / "a")
    other = series_study(tmp_path / "b", coupled_series(6, seed=1), age=np.arange(12) // 2)[
        "dataset"
    ]
    other |= {"denoise": {"detrend": True}, "where": {"age": {"min": 1}}}
    members = {"first": config["dataset"], "second": other}
    text, _ = planned(config | {"dataset": {"source": "pooled", "datasets": members}}, executor)
    assert "In “second”, we required “age” to be at least 1, which excluded 2 samples" in text
    assert "15 subjects (10 in “first” and 5 in “second”)" in text
    assert "In “first”, we took the series as they came, without denoising them." in text
    assert "In “second”, we denoised each scan by linear detrending." in text


@pytest.mark.parametrize("has_networks", [False, True])
def test_explain_tells_of_a_model_only_if_it_reports_lesions(tmp_path, executor, has_networks):
    config = series_study(tmp_path, coupled_series(12), group=list("abc") * 8)
    config |= {"permutations": 19, "explain": {"threshold": 2.5, "classes": ["a", "c"]}}
    config["cv"] = {"folds": 2}
    if has_networks:
        regions = {"name": list("stuvwxyz"), "network": list("AAAABBBB")}
        config["parcellation"] = {"names": write_tsv(tmp_path / "regions.tsv", regions)}
    plan = make_plan(load_config(config), executor)
    analysis, lesions = validate_with_lesions(plan, executor)
    methods = explain_methods(Explanation(analysis, make_tests(plan, 19, executor), lesions))
    text = " ".join(methods.paragraphs)
    assert "contrasting each of “a” and “c” with the other classes" in text
    assert "19 draws of a wild bootstrap" in text
    assert "|t| above 2.5" in text
    for words in ("ridge", "cross-validation", "z-scored", "each of the 2 networks", "Noble"):
        assert (words in text) == has_networks
    assert_cites_its_references(text, methods.references)
