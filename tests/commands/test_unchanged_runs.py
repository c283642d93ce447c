"""An unchanged run takes its output from the cache, and a changed one never does."""

import hashlib
import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import graphfmri
from graphfmri.commands import finished_output
from graphfmri.commands.frame_packing import pack_frame, unpack_frame
from graphfmri.runtime import cache
from tests.cases import analyse, coupled_series, map_study, ring, series_study


@pytest.fixture
def no_reuse_of_finished_output():
    """Turn off the fixture of this name, which all other tests have."""


@pytest.fixture
def config(tmp_path):
    study = series_study(tmp_path / "data", coupled_series(n_subjects=6, coupling=0.5))
    return study | {"report": False, "cv": {"folds": 2}}


def run(config, out, **options):
    return graphfmri.run(config, out=out, jobs=1, **options)


def files_of(results):
    """Return the bytes of each file that the provenance lists, which must have its listed hash."""
    record = json.loads((results.folder / "provenance.json").read_bytes())
    files = {name: (results.folder / name).read_bytes() for name in record["files"]}
    assert {name: hashlib.sha256(files[name]).hexdigest() for name in files} == record["files"]
    return files


def assert_same_output(results, expected):
    assert results.table == expected.table
    assert results.brief == expected.brief
    assert files_of(results) == files_of(expected)
    for name, frame in vars(expected).items():
        if isinstance(frame, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(results, name), frame, check_exact=True)


def was_reused(results):
    return "reused_from" in results.provenance


def test_an_unchanged_run_gives_the_same_output_without_any_work(config, tmp_path, capsys):
    config |= {"model": ["ridge", "cpm"], "baseline": {"model": "ridge"}, "permutations": 3}
    config["labels"] = {"unused": "-"}
    first = run(config, tmp_path / "first")
    notes = capsys.readouterr().err
    with mock.patch.object(finished_output, "plan_on", side_effect=AssertionError):
        again = run(config, tmp_path / "again")

    assert (was_reused(first), was_reused(again)) == (False, True)
    assert "unused" in notes and capsys.readouterr().err == notes
    assert again.provenance["tasks_run"] == {}
    for key in first.provenance.keys() - {"created", "seconds", "tasks_run"}:
        assert again.provenance[key] == first.provenance[key]
    assert_same_output(again, first)


def test_explain_is_reused_for_the_same_variant_and_permutations_only(config, tmp_path):
    config |= {"features": ["direct", "logarithm"], "permutations": 19}

    def explain(name, variant="direct,ridge"):
        explained = graphfmri.explain(config, variant=variant, out=tmp_path / name, jobs=1)
        is_reused = "reused_from" in (explained.folder / "provenance.json").read_text()
        return explained, is_reused

    first, _ = explain("first")
    again, is_reused = explain("again")
    assert is_reused
    assert_same_output(again, first)
    assert not explain("other", variant="logarithm,ridge")[1]
    config["permutations"] = 20
    assert not explain("more")[1]


def test_a_graph_and_its_dataset_count_as_inputs(tmp_path):
    random = np.random.default_rng(0)
    config = map_study(tmp_path, random.normal(size=(12, 8)), ring(8), y=range(12))
    config |= {"features": "fourier", "cv": {"folds": 2}}
    assert [was_reused(analyse(config)) for _ in range(2)] == [False, True]
    np.save(tmp_path / "graph.npy", ring(8, seed=1))
    assert not was_reused(analyse(config))

    resting = series_study(tmp_path / "rest", coupled_series(n_subjects=2), subject=list("wxyz"))
    config["graph"] = {"method": "correlation", "data": resting["dataset"]}
    assert [was_reused(analyse(config)) for _ in range(2)] == [False, True]
    np.save(tmp_path / "rest/scan0.npy", coupled_series(seed=9)[0])
    assert not was_reused(analyse(config))


def test_frames_of_every_kind_of_column_survive_the_cache():
    frame = pd.DataFrame(
        {
            "text": ["007", None, "007"],
            "mixed": pd.Series([1, True, 1.0], dtype=object),
            "count": pd.array([1, None, 3], "Int64"),
            "value": np.array([0.1, np.nan, np.inf], np.float32),
        }
    ).set_axis([4, 2, 0])
    for original in (frame, frame.iloc[:0]):
        described, arrays = pack_frame(original, "name")
        restored = unpack_frame(json.loads(json.dumps(described)), arrays, "name")
        pd.testing.assert_frame_equal(restored, original, check_exact=True)
        assert restored.to_csv() == original.to_csv()


def test_edited_and_deleted_results_are_written_again_and_the_edit_is_kept(config, tmp_path):
    out = tmp_path / "out"
    expected = files_of(run(config, out))
    (out / "scores.csv").write_text("edited")
    (out / "table.md").unlink()
    assert files_of(run(config, out)) == expected
    (moved_aside,) = tmp_path.glob("out.replaced-*/scores.csv")
    assert moved_aside.read_text() == "edited"


def test_no_change_of_a_scan_a_table_or_an_option_meets_earlier_output(config, tmp_path):
    table = Path(config["dataset"]["path"])
    regions = tmp_path / "regions.tsv"
    regions.write_text("name\n" + "".join(f"area {number}\n" for number in range(8)))

    def edit(path, old, new):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    changes = [
        lambda: np.save(tmp_path / "data/scan0.npy", coupled_series(seed=9)[0]),
        lambda: edit(table, "p05", "p99"),
        lambda: config.update(labels={"task": "Film"}),
        lambda: config.update(seed=1),
        lambda: config.update(table={"metrics": "auc"}),
        lambda: config.update(parcellation={"names": str(regions)}),
        lambda: edit(regions, "area 3", "insula"),
    ]
    graphfmri.run(config, jobs=1, write=False)
    assert "scores.csv" in files_of(run(config, tmp_path / "out"))
    for change in changes:
        change()
        changed = run(config, tmp_path / "out")
        assert not was_reused(changed)
    assert files_of(changed) == files_of(run(config, tmp_path / "fresh", cache=False))


def test_a_file_that_joins_a_pattern_is_noticed(config, tmp_path):
    for number, series in enumerate(coupled_series(n_subjects=6)):
        np.save(tmp_path / f"p{number // 2}_{'ab'[number % 2]}.npy", series)
    pattern = str(tmp_path / "p{subject}_{group}.npy")
    config["dataset"] = {"source": "files", "pattern": pattern, "target": "group", "regions": 8}
    before = run(config, tmp_path / "out")
    np.save(tmp_path / "p6_a.npy", coupled_series(seed=9)[0])
    after = run(config, tmp_path / "out")
    assert len(after.predictions) == len(before.predictions) + 1
    (tmp_path / "p6_a.npy").unlink()
    assert files_of(run(config, tmp_path / "out")) == files_of(
        run(config, tmp_path / "o", cache=False)
    )


def test_a_report_with_a_failed_figure_is_drawn_again(config, tmp_path):
    config["report"] = True
    pages = [{"report.html": b"The graph could not be drawn."}, {"report.html": b"Whole."}]
    with mock.patch("graphfmri.report.html.report_files", side_effect=pages):
        runs = [run(config, tmp_path / name) for name in ("failed", "mended", "again")]
    assert [was_reused(results) for results in runs] == [False, False, True]
    assert files_of(runs[-1])["report.html"] == b"Whole."


def test_a_change_of_any_code_or_of_the_template_changes_the_key(tmp_path, monkeypatch):
    package = tmp_path / "graphfmri"
    original = Path(graphfmri.__file__).parent
    shutil.copytree(original, package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "__file__", str(package / "runtime/cache.py"))

    def versions():  # without their memory of earlier calls
        return cache.code_version.__wrapped__(), cache.presenting_version.__wrapped__()

    seen = {versions()}
    changed = ["report/report.html.jinja", "report/html.py", "config/loading.py", "pipeline.py"]
    for name in changed:
        (package / name).write_text("changed")
        seen.add(versions())
    assert len(seen) == 1 + len(changed)
