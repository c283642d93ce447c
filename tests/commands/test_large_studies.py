"""What large studies do in chunks, or keep for later, gives what a small study's one piece does."""

import shutil

import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri.commands.saved import chunked_scores
from graphfmri.config.loading import load_config
from graphfmri.inference.relevance import relevance
from graphfmri.methods.features import features
from graphfmri.methods.steps.space import Space
from graphfmri.pipeline import make_plan
from graphfmri.validation.crossval import cross_validate
from tests.cases import coupled_series, map_study, ring, series_study


def test_a_chunk_has_all_rows_of_its_people_wherever_they_lie(monkeypatch):
    monkeypatch.setattr(chunked_scores, "_MOST_ROWS_IN_A_CHUNK", 2)
    chunks = chunked_scores.chunks_of_people(np.array(list("cabcdcecc")), row_size=10)
    assert [rows.tolist() for rows in chunks] == [[1, 2], [0, 3, 5, 7, 8], [4], [6]]


@pytest.mark.parametrize(
    ("method", "model"),
    [
        ("regions", {"covariates": ["effort"], "harmonize": "combat"}),
        ("sgwt", {"harmonize": "combat", "pca": 5}),
        ("regions", {"covariates": ["effort"], "centre": "subject"}),
    ],
    ids=["person means and new sites", "an embedding before ComBat", "centred people"],
)
def test_predictions_and_notes_do_not_depend_on_the_chunks(
    tmp_path, monkeypatch, capsys, method, model
):
    """A person's rows lie far apart. Sites c and d are new and are estimated; e is too small."""
    random = np.random.default_rng(0)
    person = np.tile(np.arange(50), 2)
    site = np.repeat(list("abcde"), [12, 12, 12, 11, 3])[person]
    is_new = site > "b"
    y = np.arange(100) // 50
    effort = random.normal(size=100) + random.normal(size=50)[person]
    maps = random.normal(size=(100, 12)) + y[:, None] + effort[:, None] + 3 * is_new[:, None]
    if method == "regions":
        maps[[24, 25, 74, 75, 30], 3] = np.nan
    graph = ring(12) if method == "sgwt" else None
    columns = {"subject": person, "site": site, "effort": effort, "new": 1 * is_new}
    config = map_study(tmp_path, maps, graph, y=y, **columns)
    config |= {"features": method, "model": {"method": "ridge", **model}}
    saved = graphfmri.fit(config, set=["dataset.where={new: 0}"], out=tmp_path / "out", jobs=1)

    def predictions_and_notes():
        capsys.readouterr()
        return graphfmri.predict(saved, config, jobs=1, write=False), capsys.readouterr().err

    whole, notes = predictions_and_notes()
    assert "look unlike the training data" in notes
    assert ("ComBat estimated new sites (c, d)" in notes) == ("harmonize" in model)
    monkeypatch.setattr(chunked_scores, "_MOST_ROWS_IN_A_CHUNK", 3)
    in_chunks, notes_in_chunks = predictions_and_notes()
    pd.testing.assert_frame_equal(in_chunks, whole, rtol=0, atol=1e-10)
    assert notes_in_chunks == notes


def test_an_exported_matrix_does_not_depend_on_the_chunks(tmp_path, monkeypatch):
    maps = np.random.default_rng(0).normal(size=(20, 6))
    config = map_study(tmp_path, maps, ring(6), y=np.arange(20) % 2) | {"features": "sgwt"}
    whole = graphfmri.export_features(config, out=tmp_path / "whole", jobs=1)
    monkeypatch.setattr(features, "_MOST_ACTIVITY_ROWS_PER_CHUNK", 3)
    in_chunks = graphfmri.export_features(config, out=tmp_path / "chunks", jobs=1)
    matrix = np.load(in_chunks / "features.npy")
    assert matrix.shape == (20, len(pd.read_csv(in_chunks / "columns.csv")))
    np.testing.assert_allclose(matrix, np.load(whole / "features.npy"), atol=1e-12)


def test_a_map_is_the_same_from_kept_gram_matrices_as_without_them(tmp_path, monkeypatch, executor):
    series = coupled_series(n_subjects=6, n_regions=90)
    config = load_config(series_study(tmp_path, series) | {"cv": {"folds": 3}})
    (arm,) = make_plan(config, executor).variants
    (outcomes,) = cross_validate([arm], executor)
    with monkeypatch.context() as patch:
        patch.delattr(Space, "_grams_in_one_pass")  # so that none can be computed
        from_kept = relevance(arm, outcomes, executor).values
    for stage in ("grams", "maps"):
        shutil.rmtree(executor.cache.root / stage)
    for name, values in relevance(arm, outcomes, executor).values.items():
        np.testing.assert_array_equal(from_kept[name], values)
