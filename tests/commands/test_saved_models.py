import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import graphfmri
from graphfmri import InputError
from graphfmri.commands.saved.model_file import load_model
from graphfmri.methods.features.registry import FEATURES
from tests.cases import analyse, command, coupled_series, ring, series_study, write_config
from tests.data.builders import paint, slab_labels, write_image, write_table, write_tsv

FIXTURES = Path(__file__).parents[1] / "formats"
HOLDOUT = {"folds": 2, "inner": 2, "holdout": {"part": "test"}}
COLUMNS = {
    "part": ["train"] * 18 + ["test"] * 6,
    "age": [row * 7 % 11 for row in range(24)],
    "site": list("aabb" * 5 + "cccc"),
}
SERIES = coupled_series(n_subjects=12)
MODELS = {
    "svm": [2, 3, 0],
    "ridge": [2, 3, 0],
    "mlp": [2, 3, 0],
    "functional_trees": [2, 3],
    "logistic": [2, 3],
    "cpm": [2, 3, 0],
    "lasso": [0],
    "linear": [0],
    "ExtraTreesClassifier": [2],
    "KNeighborsRegressor": [0],
}


def assert_predicts_like_a_hold_out(config, tmp_path):
    expected = analyse(config).predictions.query("split == 'test'")
    model = graphfmri.fit(config, with_training_data=True, out=tmp_path / "out", jobs=1)
    found = graphfmri.predict(
        model, config, set=["dataset.where={part: test}"], jobs=1, write=False
    )
    assert len(found) == len(expected) > 0
    if pd.api.types.is_float_dtype(expected.y_pred):
        np.testing.assert_allclose(found.y_pred, expected.y_pred, atol=1e-6)
    else:
        assert found.y_pred.tolist() == expected.y_pred.tolist()
        scores = list(found.filter(like="score"))
        np.testing.assert_allclose(found[scores], expected[scores], atol=1e-5)
    if "covariates" in config["model"] and "baseline" in found:
        np.testing.assert_allclose(found.baseline, expected.baseline, atol=1e-9)


@pytest.mark.parametrize("method", sorted({*FEATURES, "training"} - {"voxels"}))
def test_every_feature_method_is_saved(tmp_path, method):
    config = series_study(tmp_path, SERIES, **COLUMNS) | {"cv": HOLDOUT, "features": method}
    np.save(tmp_path / "graph.npy", ring(8))
    if method == "training":
        config |= {"features": "energy", "graph": {"data": "training", "knn": 3}}
    elif FEATURES[method].graph_use in ("group", "any"):
        config["graph"] = {"method": "file", "path": tmp_path / "graph.npy"}
    assert_predicts_like_a_hold_out(config, tmp_path)


@pytest.mark.parametrize(
    "reduce",
    [{}, {"select": 12, "pca": 4, "covariates": ["age", "site"]}],
    ids=["plain", "reduced"],
)
@pytest.mark.parametrize(
    ("method", "n_classes"), [(m, n) for m, sizes in MODELS.items() for n in sizes]
)
def test_every_model_is_saved(tmp_path, method, n_classes, reduce):
    target = [f"c{row % n_classes}" if n_classes else row % 2 + row / 50 for row in range(24)]
    config = series_study(tmp_path, SERIES, group=target, **COLUMNS)
    model = {"method": method, **reduce}
    if method == "KNeighborsRegressor":
        model["params"] = {"n_neighbors": 3}  # an inner fold has only 4 rows
    assert_predicts_like_a_hold_out(config | {"cv": HOLDOUT, "model": model}, tmp_path)


@pytest.mark.parametrize("method", ["ridge", "svm", "logistic"])
def test_class_scores_under_the_training_priors_are_those_of_the_hold_out(tmp_path, method):
    config = series_study(tmp_path, SERIES, group=list("aaabbc" * 4), **COLUMNS)
    model = {"method": method, "priors": "training"}
    assert_predicts_like_a_hold_out(config | {"cv": HOLDOUT, "model": model}, tmp_path)


@pytest.mark.parametrize("features", ["voxels", "regions"])
def test_a_model_carries_its_atlas(tmp_path, features):
    random, labels = np.random.default_rng(0), slab_labels(8)
    maps = [paint(scan.mean(axis=0), labels) + random.normal(size=labels.shape) for scan in SERIES]
    files = [write_image(tmp_path / f"{row}.nii.gz", image) for row, image in enumerate(maps)]
    config = {
        "dataset": {
            "source": "table",
            "path": write_table(tmp_path, files, **COLUMNS),
            "target": "group",
        },
        "parcellation": {"atlas": write_image(tmp_path / "atlas.nii.gz", labels)},
        "features": features,
        "model": "svm",
        "cv": HOLDOUT,
    }
    expected = analyse(config).predictions.query("split == 'test'")
    model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
    (tmp_path / "atlas.nii.gz").unlink()
    unlabelled = write_tsv(tmp_path / "new.tsv", {"file": files[18:], "subject": range(6)})
    found = graphfmri.predict(model, unlabelled, jobs=1, write=False)
    np.testing.assert_allclose(found.score, expected.score)


def test_song_model_predicts_nine_new_people_in_a_new_process(real_data, tmp_path):
    people = [f"sub-{person:03}" for person in range(19, 28)]
    config = {
        "dataset": "song",
        "graph": {"subband": 3},
        "features": "direct",
        "model": "svm",
        "cv": {"folds": 2, "holdout": {"subject": people}},
    }
    expected = analyse(config).predictions.query("split == 'test'")
    model = command("fit", write_config(tmp_path, config), "--jobs", 1, cwd=tmp_path).stdout.strip()
    table = pd.read_table(real_data / "song/samples.tsv").query("subject in @people")
    write_tsv(
        tmp_path / "new.tsv",
        {"file": [real_data / "song" / f for f in table.file], "subject": table.subject, "tr": 1},
    )
    assert (
        command("predict", model, "new.tsv", "--out", "new", "--jobs", 1, cwd=tmp_path).returncode
        == 0
    )
    found = pd.read_csv(tmp_path / "new/predictions.csv")
    assert found.y_pred.tolist() == expected.y_pred.tolist()
    np.testing.assert_allclose(found.score, expected.score, atol=1e-9)


@pytest.fixture
def banded(tmp_path):
    config = series_study(tmp_path / "train", coupled_series(n_volumes=200)) | {
        "graph": {"subband": 2}
    }
    return graphfmri.fit(config, out=tmp_path / "out", jobs=1)


@pytest.mark.parametrize(
    ("n_regions", "changes", "message"),
    [
        (7, ["dataset.tr=1"], "has 7 regions"),
        (8, ["dataset.tr=2.5"], "0.125–0.25 Hz, which a TR of 2.5 s cannot give"),
        (8, [], "Set dataset.tr"),
        (8, ["dataset.tr=1", "dataset.window=20"], "the model was trained with none"),
    ],
)
def test_data_that_do_not_fit_are_refused(banded, tmp_path, n_regions, changes, message):
    series_study(tmp_path / "new", coupled_series(n_regions=n_regions, seed=1))
    with pytest.raises(InputError, match=message):
        graphfmri.predict(banded, tmp_path / "new/samples.tsv", set=changes, jobs=1, write=False)


@pytest.mark.parametrize("tr", [0.5, 2])
def test_another_tr_that_holds_the_band_is_resampled(banded, tmp_path, tr):
    series_study(tmp_path / "new", coupled_series(n_volumes=int(200 / tr), coupling=3, seed=1))
    found = graphfmri.predict(
        banded, tmp_path / "new/samples.tsv", set=[f"dataset.tr={tr}"], jobs=1, write=False
    )
    assert roc_auc_score(found.y_true == "task", found.score) > 0.9


def test_new_regions_are_aligned_by_name(tmp_path):
    for folder, order in (("train", list("abcdefgh")), ("new", list("hgfedcba"))):
        frames = [pd.DataFrame(scan, columns=list("abcdefgh"))[order] for scan in SERIES]
        files = [
            write_tsv(tmp_path / folder / f"{row}.tsv", frame) for row, frame in enumerate(frames)
        ]
        write_table(tmp_path / folder, files)
    dataset = {"source": "table", "path": tmp_path / "train/samples.tsv", "target": "group"}
    model = graphfmri.fit(
        {"dataset": dataset, "features": "direct", "model": "ridge"}, out=tmp_path / "out", jobs=1
    )
    same, reordered = (
        graphfmri.predict(model, tmp_path / name / "samples.tsv", jobs=1, write=False)
        for name in ("train", "new")
    )
    np.testing.assert_allclose(reordered.score, same.score)


def test_fit_asks_which_variant_and_keeps_an_earlier_model(banded, tmp_path):
    config = series_study(tmp_path / "data") | {"model": ["svm", "ridge"]}
    with pytest.raises(InputError, match="--variant:\n  direct,svm"):
        graphfmri.fit(config, out=banded.parent, jobs=1)
    earlier = banded.read_bytes()
    graphfmri.fit(config, variant="direct,svm", out=banded.parent, jobs=1)
    assert [path.read_bytes() for path in banded.parent.glob("model.replaced-*")] == [earlier]


def test_damaged_newer_and_pickled_models_are_refused(banded, tmp_path):
    with zipfile.ZipFile(banded) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    np.save(tmp_path / "object.npy", np.array([{}]), allow_pickle=True)
    newer = json.dumps(json.loads(members["manifest.json"]) | {"format": 99})
    for changed, message in [
        ({"manifest.json": newer}, "Upgrade graphfmri"),
        ({"model/intercepts.npy": (tmp_path / "object.npy").read_bytes()}, "Python objects"),
    ]:
        with zipfile.ZipFile(tmp_path / "changed", "w") as archive:
            for name, content in (members | changed).items():
                archive.writestr(name, content)
        with pytest.raises(InputError, match=message):
            graphfmri.predict(tmp_path / "changed", "new.tsv", write=False)
    banded.write_bytes(banded.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        graphfmri.predict(banded, "new.tsv", write=False)


@pytest.mark.parametrize(
    "model", sorted(FIXTURES.glob("*/models/*.graphfmri")), ids=lambda path: path.stem
)
def test_models_of_every_released_format_still_predict_the_same(model):
    folder = model.parents[1]
    expected = pd.read_csv(folder / "expected.csv").query("model == @model.stem")
    data = folder / "new.yaml" if (folder / "new.yaml").exists() else folder / "data/samples.tsv"
    found = graphfmri.predict(model, data, jobs=1, write=False)
    if pd.api.types.is_float_dtype(found.y_pred):
        np.testing.assert_allclose(found.y_pred, expected.y_pred.astype(float), atol=1e-6)
    else:
        assert found.y_pred.tolist() == expected.y_pred.tolist()
    scores = list(found.filter(like="score"))
    np.testing.assert_allclose(found[scores], expected[scores], atol=1e-6)


def test_result_folders_of_every_released_format_still_open_whole():
    folders = sorted(FIXTURES.glob("*/results"))
    assert folders
    for folder in folders:
        results = graphfmri.load_results(folder)
        for path in folder.glob("*.csv"):
            frame = getattr(results, path.stem)
            stored = pd.read_csv(path)
            assert frame[stored.columns].shape == stored.shape
        assert "cv" in set(results.comparisons.split)  # format 1 did not have the column
        assert graphfmri.check(folder / "config.yaml", jobs=1)


def test_a_model_holds_values_and_knows_its_training_scans_by_content(tmp_path, capsys):
    config = series_study(tmp_path / "train", SERIES) | {"features": "tangent"}
    model = graphfmri.fit(config, out=tmp_path / "out", jobs=1)
    saved = load_model(model)
    assert dict(saved.steps)["tangent"]["shrinkage"] == saved.training.choice["shrinkage"]
    digest = hashlib.sha256(SERIES[0].astype(np.float32).tobytes()).hexdigest()
    assert digest[:16] in saved.training.scans

    series_study(tmp_path / "new", [*SERIES[:3].astype(np.float32), *coupled_series(seed=4)])
    graphfmri.predict(model, tmp_path / "new/samples.tsv", jobs=1, write=False)
    assert "trained on 3 of these samples" in capsys.readouterr().err
