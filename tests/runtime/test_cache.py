"""Who may read the cache, and how it is pruned."""

import grp
import os
import stat
import time

import numpy as np
import pytest

from graphfmri.errors import InputError, RunError
from graphfmri.runtime.rows import StoredRows
from tests.cases import analyse, command, series_study


@pytest.fixture
def open_umask():
    earlier = os.umask(0)
    yield
    os.umask(earlier)


def permissions(cache):
    return {stat.filemode(path.stat().st_mode) for path in (cache, *cache.rglob("*"))}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n_features", [7, 20_000])  # short and long rows are read in two ways
def test_any_rows_and_features_can_be_taken_until_a_chunk_is_lost(executor, dtype, n_features):
    matrix = np.random.default_rng(0).normal(size=(11, n_features)).astype(dtype)
    keys = ("a", "b", "c")
    for index, key in enumerate(keys):
        executor.cache.save_matrix("features", key, matrix[4 * index : 4 * index + 4])
    stored = StoredRows(executor.cache, keys, chunk_size=4)
    rows = np.array([10, 0, 5, 3, 5, 8])
    for features in (slice(None), slice(2, 5), slice(6, 50), slice(3, 3)):
        np.testing.assert_array_equal(stored.take(rows, features), matrix[rows, features])

    (last_chunk,) = executor.cache.root.glob("features/c-*")
    last_chunk.write_bytes(last_chunk.read_bytes()[:-20])
    with pytest.raises(RunError, match="was damaged during the run"):
        stored.take(rows)
    last_chunk.unlink()
    with pytest.raises(RunError, match="left the cache during the run"):
        stored.take(rows)


def test_only_its_owner_can_read_the_cache(tmp_path, open_umask):
    analyse(series_study(tmp_path))
    assert permissions(tmp_path / "cache") == {"drwx------", "-rw-------"}


def test_stages_that_were_open_to_others_are_closed(tmp_path):
    config = series_study(tmp_path)
    analyse(config)
    stages = list((tmp_path / "cache").iterdir())
    for folder in stages:
        folder.chmod(0o755)
    analyse(config)
    assert {stat.filemode(folder.stat().st_mode) for folder in stages} == {"drwx------"}


def test_a_named_group_can_share_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHFMRI_CACHE_GROUP", grp.getgrgid(os.getgid()).gr_name)
    config = series_study(tmp_path)
    analyse(config)
    assert permissions(tmp_path / "cache") == {"drwxrws---", "-rw-rw----"}
    monkeypatch.setenv("GRAPHFMRI_CACHE_GROUP", "no such group")
    with pytest.raises(InputError, match="cannot be given to the group 'no such group'"):
        analyse(config)


def test_pruning_by_age_and_size_keeps_what_was_used_last(tmp_path):
    def entries():
        return set(tmp_path.glob("cache/*/*.graphfmri.*"))

    def make_older(days):
        then = time.time() - days * 86_400
        for path in entries():
            os.utime(path, (then, then))

    config = series_study(tmp_path)
    analyse(config, features="logarithm")
    make_older(40)
    analyse(config)
    before = entries()
    assert command("cache", "--older-than", 30).returncode == 0
    assert entries() < before
    assert "Folds" not in analyse(config).provenance["tasks_run"]
    assert "Folds" in analyse(config, features="logarithm").provenance["tasks_run"]

    make_older(1)
    analyse(config)
    used = {path for path in entries() if path.stat().st_atime > time.time() - 600}
    command("cache", "--max-size", f"{sum(path.stat().st_size for path in used)}B")
    assert entries() == used

    refused = command("cache", "--max-size", 20)
    assert refused.returncode == 2
    assert entries() == used
    assert "as in 20GB" in refused.stderr
