"""A variant has one name: in rows, in sentences, and for `--variant`."""

import numpy as np
import pytest

import graphfmri
from graphfmri.config.loading import load_config
from graphfmri.config.shown_names import ShownNames
from graphfmri.pipeline import make_plan
from graphfmri.report.tables.variant_columns import ABSENT, VariantColumns
from graphfmri.report.text.display_names import Labels
from tests.cases import series_study

SUBBANDS = {"graph": {"subband": [1, 2]}}
CASES = [
    ({}, ["Direct, ridge"]),
    ({"features": ["direct", "logarithm"]}, ["Direct", "Logarithm"]),
    (
        {"model": {"method": "ridge", "centre": [None, "subject"]}},
        ["Not centred", "Centred by subject"],
    ),
    (
        {"model": [{"method": "ridge", "pca": [None, 3]}, "svm"]},
        ["Ridge", "Ridge, PCA 3", "SVM"],
    ),
    # `select` tells nothing apart here.
    ({"model": [{"method": "logistic", "select": 3}, "ridge"]}, ["Logistic", "Ridge"]),
    (
        {"graph": {"knn": [None, 3], "binary": [False, True], "negative": "zero"}},
        ["No knn, weighted", "Binary", "Knn 3", "Knn 3, binary"],
    ),
    (
        {"graph": {"shrinkage": [0.1, 0.2]}, "features": "logarithm"}
        | {"over": {"features.shrinkage": [0.1, 0.2]}},
        [f"Graph shrinkage {a}, features shrinkage {b}" for a in (0.1, 0.2) for b in (0.1, 0.2)],
    ),
    (
        {"over": {"dataset.nuisance": ["auto", "keep"]}, "labels": {"keep": "fMRI as it is"}},
        ["Confounds removed", "fMRI as it is"],
    ),
    (
        {"model": ["ridge", "svm"], "labels": {"ridge": "linear", "svm": "linear"}},
        ["Linear (direct,ridge)", "Linear (direct,svm)"],
    ),
    (
        {"model": ["ridge", "svm"], "labels": {"direct,svm": "Ours"}, "table": {"rows": "model"}},
        ["Ridge", "Ours"],
    ),
    (
        SUBBANDS | {"labels": {1: "rest"}},  # the label of a class, and not of a subband
        ["Subband 1 (0.25–0.5 Hz)", "Subband 2 (0.125–0.25 Hz)"],
    ),
    (
        SUBBANDS
        | {"model": ["ridge", "svm"], "table": {"rows": "model", "columns": "graph.subband"}},
        [
            f"{model}, subband {band}"
            for band in ("1 (0.25–0.5 Hz)", "2 (0.125–0.25 Hz)")
            for model in ("Ridge", "SVM")
        ],
    ),
    (
        {"model": {"method": "ridge", "pca": [None, 3]}, "features": ["direct", "logarithm"]}
        | {"table": {"columns": "model.pca"}},
        ["Direct, no PCA", "Direct, PCA 3", "Logarithm, no PCA", "Logarithm, PCA 3"],
    ),
]


def read_across(cells):
    return ", ".join(cell for cell in cells if cell not in ("", ABSENT))


@pytest.mark.parametrize(("changes", "expected"), CASES)
def test_a_row_reads_as_the_name_which_picks_its_variant(tmp_path, executor, changes, expected):
    config = load_config(series_study(tmp_path, labels=(1, 2)) | changes)
    labels = Labels(make_plan(config, executor))
    columns = VariantColumns(labels)
    assert sorted(labels.variant(variant.name) for variant in config.variants) == sorted(expected)
    for variant in config.variants:
        name = labels.variant(variant.name)
        assert read_across(columns.cells(variant.name)) == name
        if columns.pivot_keys:
            row, heading = columns.place_in_pivot(variant.name)
            assert read_across([*row, heading]) == name
        for typed in (name, name.upper(), variant.name):
            assert config.only(typed).variants == [variant]
    assert Labels(make_plan(config.only(name), executor)).variant(variant.name) == name


def test_a_graph_and_a_kernel_are_named_only_where_they_differ(tmp_path):
    np.save(tmp_path / "graph.npy", np.ones((8, 8)))
    config = series_study(tmp_path) | {
        "graph": {"method": "file", "path": tmp_path / "graph.npy"},
        "features": ["regions", {"method": "sgwt", "kernel": ["meyer", "mexican_hat"]}],
    }
    loaded = load_config(config)
    names = ShownNames(loaded.variants, loaded.settings)
    expected = ["Regions", "SGWT, meyer kernel", "SGWT, mexican hat kernel"]
    assert [names.name(variant) for variant in loaded.variants] == expected
    assert names.name(loaded.variants[1], without="features.kernel") == "SGWT"


def test_the_markdown_gives_each_name_in_the_csv_files(tmp_path):
    config = series_study(tmp_path) | {"model": {"method": "ridge", "pca": [None, 3]}}
    results = graphfmri.run(config | {"report": False}, out=tmp_path / "out", jobs=1)
    markdown = " ".join((results.folder / "table.md").read_text(encoding="utf-8").split())
    assert set(results.scores["variant"]) == {"direct,ridge", "direct,ridge,pca=3"}
    assert "| No PCA | direct,ridge | | PCA 3 | direct,ridge,pca=3 |" in markdown
