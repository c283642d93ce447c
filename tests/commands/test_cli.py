import json
import subprocess
import sys

import pandas as pd
import pytest

import graphfmri
from tests.cases import command, coupled_series, series_study, write_config
from tests.data.builders import write_tsv

FILES = {
    *("table.md", "table.tex", "scores.csv", "predictions.csv", "folds.csv", "comparisons.csv"),
    *(
        "controls.csv",
        "quality.csv",
        "config.yaml",
        "provenance.json",
        "report.html",
        "figures",
        "maps",
    ),
}


def test_help_imports_no_scientific_library():
    words = [sys.executable, "-X", "importtime", "-m", "graphfmri", "run", "--help"]
    finished = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in finished.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "pandas", "sklearn", "matplotlib", "nilearn"}


def test_a_new_user_goes_from_a_folder_to_a_table(tmp_path):
    for row, series in enumerate(coupled_series()):
        path = tmp_path / f"scans/sub-{row // 2:02}_{['rest', 'task'][row % 2]}.tsv"
        write_tsv(path, pd.DataFrame(series, columns=list("abcdefgh")))
    assert command("init", "scans", cwd=tmp_path).stdout == "scans.yaml\n"
    assert "already exists" in command("init", "scans", cwd=tmp_path).stderr
    checked = command("check", "scans.yaml", cwd=tmp_path)
    assert "20 samples from 10 subjects, 8 regions" in checked.stdout
    assert "Memory: up to" in checked.stdout

    finished = command("run", "scans.yaml", "--jobs", 1, cwd=tmp_path)
    folder = tmp_path / "results/scans"
    assert finished.returncode == 0
    assert "majority class" in finished.stdout
    assert "Wrote" not in finished.stdout
    assert {path.name for path in folder.iterdir()} == {*FILES, "classes.csv"}
    assert pd.read_csv(folder / "scores.csv").columns.tolist() == [
        *("variant", "features", "split", "metric", "value", "fold_mean", "fold_se"),
        *("ci_low", "ci_high", "p_value", "p_familywise"),
    ]
    assert len(json.loads((folder / "provenance.json").read_text())["inputs"]) == 20

    again = graphfmri.run(folder / "config.yaml", jobs=1, write=False)
    pd.testing.assert_frame_equal(
        again.predictions, graphfmri.load_results(folder).predictions, check_dtype=False
    )


def test_check_lists_every_problem_and_exits_with_2(tmp_path):
    config = series_study(tmp_path)
    (tmp_path / "scan3.npy").write_bytes((tmp_path / "scan3.npy").read_bytes()[:200])
    (tmp_path / "scan7.npy").unlink()
    config |= {"features": "energy", "graph": {"data": {"source": "table", "path": "rest.tsv"}}}
    finished = command("check", write_config(tmp_path, config))
    assert (finished.returncode, finished.stdout) == (2, "")
    assert all(name in finished.stderr for name in ("scan3.npy", "scan7.npy", "rest.tsv"))
    assert "Traceback" not in finished.stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "lasso"}, "lasso is for regression"),
        ({"model": "SVR"}, "SVR is for regression"),
        ({"model": {"method": "SVC", "params": {"kernel": "nope"}}}, "SVC refused"),
        ({"graph": "dataset"}, "Use `graph: correlation`"),
        ({"graph": {"semi_local": True}}, "Name a `parcellation`"),
        ({"features": "voxels"}, "needs NIfTI images"),
        ({"table": {"metrics": "rmse"}}, "this target has no rmse"),
        ({"cv": {"holdout": {"group": ["rest", "tsak"]}}}, "no row has 'tsak' .* mean 'task'"),
        ({"model": {"method": "ridge", "covariates": "subjct"}}, "Did you mean 'subject'"),
    ],
)
def test_a_config_that_does_not_fit_its_data_says_why(tmp_path, changes, message):
    with pytest.raises(graphfmri.InputError, match=message):
        graphfmri.run(series_study(tmp_path) | changes, jobs=1, write=False)


def test_sweep_ranks_and_writes_its_own_folder(tmp_path):
    path = write_config(tmp_path, series_study(tmp_path) | {"report": False})
    finished = command("sweep", path, "--over", "graph.subband=1,2", "--jobs", 1, cwd=tmp_path)
    assert "the model chosen from 2 variants within each training set" in finished.stdout
    assert "Report the row 'selected'" in finished.stdout
    scores = graphfmri.load_results(tmp_path / "results/series-sweep").scores.query(
        "metric == 'accuracy'"
    )
    assert scores.variant.iloc[0] == "selected"
    assert scores.value.iloc[1:].is_monotonic_decreasing


def test_the_cache_can_be_seen_and_cleared_without_touching_other_files(tmp_path):
    graphfmri.run(series_study(tmp_path), jobs=1, write=False)
    (tmp_path / "cache/folds/mine.npz").write_text("mine")
    assert "folds             5 entries" in command("cache").stdout
    assert "Cleared: 68 entries" in command("cache", "--clear").stdout
    assert [path.name for path in (tmp_path / "cache").rglob("*.*") if path.is_file()] == [
        "mine.npz"
    ]


def test_an_error_of_the_maths_names_the_key_that_mends_it(tmp_path):
    config = series_study(tmp_path, coupled_series(n_volumes=6))
    with pytest.raises(graphfmri.InputError, match="no logarithm. Raise features.shrinkage"):
        graphfmri.run(config | {"features": {"method": "tangent", "shrinkage": 0}}, write=False)
    partial = {"method": "partial_correlation", "shrinkage": 0}
    with pytest.raises(graphfmri.InputError, match="undefined .* Set graph.shrinkage"):
        graphfmri.run(config | {"graph": partial}, write=False)
