"""The cache, workers and result folder when things go wrong."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import graphfmri
from graphfmri.errors import InputError, RunError
from graphfmri.runtime import executor as execution
from graphfmri.runtime import resources
from graphfmri.runtime.cluster import connect
from graphfmri.runtime.entry_files import write_entry
from tests.cases import analyse, command, coupled_series, map_study, series_study, write_config

VARIANTS = {"features": ["direct", "dissimilarity"], "model": ["svm", "mlp"], "permutations": 2}
SLOW = {
    "model": {"method": "functional_trees", "min_leaf": 2},
    "permutations": 15,
    "cv": {"repeats": 3},
}


@pytest.fixture
def config(tmp_path):
    return series_study(tmp_path / "data", coupled_series(coupling=0.5)) | {"report": False}


def assert_same(results, expected):
    for name in ("predictions", "scores"):
        pd.testing.assert_frame_equal(
            getattr(results, name), getattr(expected, name), check_exact=True, check_dtype=False
        )


def uncached(config):
    return graphfmri.run(config, jobs=1, cache=False, write=False)


def fitted(results):
    """Return the number of folds that a run fitted, and did not take from the cache."""
    return results.provenance["tasks_run"].get("Folds", 0)


def folds_in_cache(tmp_path):
    return list(tmp_path.glob("cache/folds/*.bin"))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def process(*words, **options):
    """Run `python -m` with these words, and afterwards kill it with its children if need be."""
    words = [sys.executable, "-m", *map(str, words)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, start_new_session=True, **quiet, **options) as started:
        try:
            yield started
        finally:
            if started.poll() is None:
                os.killpg(started.pid, signal.SIGKILL)


def test_serial_parallel_and_cached_runs_are_identical(config, monkeypatch):
    config |= VARIANTS
    monkeypatch.setattr(execution, "_SECONDS_TO_START_WORKERS", 0)
    parallel = graphfmri.run(config, jobs=2, write=False)
    assert psutil.Process().children()
    cached = analyse(config)
    assert_same(parallel, uncached(config))
    assert_same(cached, parallel)
    assert (fitted(parallel), fitted(cached)) == (10, 0)
    assert "Features" not in cached.provenance["tasks_run"]


def test_only_what_depends_on_a_change_is_computed_again(tmp_path):
    config = series_study(tmp_path, coupled_series(n_subjects=20))
    analyse(config)
    before = {path: path.stat().st_mtime_ns for path in folds_in_cache(tmp_path)}
    added = analyse(config, features=["direct", "logarithm"])
    assert fitted(added) == 5
    assert before == {path: path.stat().st_mtime_ns for path in before}

    runs = len(list(tmp_path.glob("cache/runs/*")))
    np.save(tmp_path / "scan0.npy", coupled_series(seed=9)[0])
    edited = analyse(config)
    assert edited.provenance["tasks_run"]["Features"] == 1  # of two chunks
    assert len(list(tmp_path.glob("cache/runs/*"))) == runs + 1
    assert_same(edited, uncached(config))


@pytest.mark.parametrize("damage", ["flip", "truncate", "header"])
def test_damaged_cache_entries_are_computed_again(config, tmp_path, damage):
    config |= {"features": ["direct", "dissimilarity"]}
    expected = analyse(config)
    spared = folds_in_cache(tmp_path)[:4]
    for path in set(tmp_path.glob("cache/*/*")) - set(spared):
        content = bytearray(path.read_bytes())
        if damage == "truncate":
            del content[len(content) // 2 :]
        else:
            start = len(content) // 2 if damage == "flip" else 0
            content[start : start + 300] = bytes(
                byte ^ 0x10 for byte in content[start : start + 300]
            )
        path.write_bytes(content)
    repaired = analyse(config)
    assert_same(repaired, expected)
    assert fitted(repaired) == 6


def test_a_killed_run_resumes_and_leaves_earlier_results_whole(config, tmp_path):
    out = tmp_path / "out"
    earlier = graphfmri.run(config, out=out, jobs=1, cache=False)
    with process(
        "graphfmri", "run", write_config(tmp_path, config | SLOW), "--out", out, "--jobs", 1
    ):
        wait_until(lambda: len(folds_in_cache(tmp_path)) >= 2)
    finished = len(folds_in_cache(tmp_path))
    assert_same(graphfmri.load_results(out), earlier)
    resumed = analyse(config | SLOW)
    assert 0 < fitted(resumed) == 30 - finished
    assert_same(resumed, uncached(config | SLOW))


@pytest.mark.parametrize("options", [(), ("--no-cache",)])
def test_sigterm_leaves_no_process_or_temporary_file_and_the_run_resumes(config, tmp_path, options):
    config = config | SLOW | {"permutations": 60}
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    words = "run", write_config(tmp_path, config), "--out", tmp_path / "out", "--jobs", 2
    with process("graphfmri", *words, *options, env=os.environ | {"TMPDIR": str(temporary)}) as run:
        wait_until(lambda: len([*folds_in_cache(tmp_path), *temporary.glob("*/folds/*.bin")]) > 2)
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        assert len(family) >= 3
        run.terminate()
        assert run.wait(timeout=60) == 128 + signal.SIGTERM
        wait_until(lambda: not any(map(is_running, family)), seconds=5)
    assert not [*temporary.iterdir(), *tmp_path.glob("cache/.*/*"), *tmp_path.glob("*out*")]
    finished = len(folds_in_cache(tmp_path))
    if "--no-cache" in options:
        assert finished == 0
    else:
        assert finished > 0
        assert 0 < fitted(analyse(config)) == 40 - finished


def is_running(watched):
    with suppress(psutil.NoSuchProcess):
        return watched.status() != psutil.STATUS_ZOMBIE
    return False


def test_sigterm_ends_a_command_that_is_deep_in_one_call(tmp_path):
    script = (
        "import hashlib, sys, pathlib; from graphfmri.runtime.executor import open_executor\n"
        "with open_executor(1, cache=False):\n"
        "    pathlib.Path(sys.argv[1]).touch()\n"
        "    hashlib.pbkdf2_hmac('sha512', b'a', b'b', 2**31 - 1)"
    )
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    (tmp_path / "stuck.py").write_text(script)
    with process(
        "stuck", "began", cwd=tmp_path, env=os.environ | {"TMPDIR": str(temporary)}
    ) as run:
        wait_until((tmp_path / "began").exists)
        time.sleep(0.2)
        run.terminate()
        assert run.wait(timeout=60) == 128 + signal.SIGTERM
    assert not list(temporary.iterdir())


def test_two_commands_can_share_a_cache_and_a_folder(config, tmp_path):
    words = (
        "graphfmri",
        "run",
        write_config(tmp_path, config | SLOW),
        "--out",
        tmp_path / "out",
        "--jobs",
        1,
    )
    with process(*words) as first, process(*words) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert_same(graphfmri.load_results(tmp_path / "out"), uncached(config | SLOW))
    assert [path.name for path in tmp_path.glob("*out*")] == ["out"]


def disk_fills_after(count, write):
    """Return a stand-in for the function `write` that fails after so many calls."""
    calls = []

    def writing(*arguments, **options):
        calls.append(None)
        if len(calls) > count:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(*arguments, **options)

    return writing


def test_a_full_disk_under_the_cache_is_a_clear_error_and_the_run_resumes(
    config, tmp_path, monkeypatch
):
    graphfmri.check(config, jobs=1)
    with monkeypatch.context() as patch:
        patch.setattr("graphfmri.runtime.cache.write_entry", disk_fills_after(3, write_entry))
        with pytest.raises(RunError, match="No space left on device"):
            analyse(config)
    assert not list(tmp_path.glob("cache/**/*.part"))
    resumed = analyse(config)
    assert fitted(resumed) == 2
    assert_same(resumed, uncached(config))


def test_a_full_disk_under_the_results_leaves_earlier_ones_whole(config, tmp_path, monkeypatch):
    out = tmp_path / "results/out"
    earlier = graphfmri.run(config, out=out, jobs=1)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", disk_fills_after(3, Path.write_bytes))
        with pytest.raises(RunError, match="No space left on device"):
            graphfmri.run(config | {"model": "svm"}, out=out, jobs=1)
    assert list(out.parent.iterdir()) == [out]
    assert_same(graphfmri.load_results(out), earlier)
    assert fitted(graphfmri.run(config | {"model": "svm"}, out=out, jobs=1)) == 0


def test_other_results_are_moved_aside_and_foreign_files_stay(config, tmp_path):
    out = tmp_path / "results/out"
    first = graphfmri.run(config, out=out, jobs=1)
    graphfmri.run(config, out=out, jobs=1)
    assert list(out.parent.iterdir()) == [out]

    second = graphfmri.run(config | {"model": "svm"}, out=out, jobs=1)
    (aside,) = out.parent.glob("out.replaced-*")
    assert_same(graphfmri.load_results(aside), first)

    (out / "notes.txt").write_text("mine")
    (out / "table.md").write_text("edited")
    graphfmri.run(config | {"model": "svm"}, out=out, jobs=1)
    assert (out / "notes.txt").read_text() == "mine"
    assert [path.read_text() for path in out.glob("replaced-*/table.md")] == ["edited"]
    assert_same(graphfmri.load_results(out), second)


def test_a_slurm_allocation_limits_cores_and_what_cannot_fit_is_refused(
    config, monkeypatch, executor
):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1500")
    assert resources.available_cores() == 1
    executor.jobs = 8
    assert executor.workers_for(300_000_000, "Folds") == 2
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    with pytest.raises(InputError, match="needs about .* but this machine has 1 MB"):
        analyse(config, permutations=1000)
    assert not list(executor.cache.root.glob("features/*"))


@contextmanager
def dask_cluster(tmp_path):
    """A scheduler and two worker processes on loopback. Yields its address and the workers."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    limits = "--nthreads", 1, "--memory-limit", "2GB"
    worker = "distributed.cli.dask_worker", address, *local, *limits, "--no-nanny"
    with (
        process("distributed.cli.dask_scheduler", "--port", port, *local),
        process(*worker, cwd=tmp_path) as first,
        process(*worker, cwd=tmp_path) as second,
    ):
        from distributed import Client

        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, (first, second)


def test_dask_gives_the_same_results_even_when_a_worker_is_killed(config, tmp_path, monkeypatch):
    with dask_cluster(tmp_path) as (address, workers):
        remote = graphfmri.run(config | VARIANTS, scheduler=address, cache=False, write=False)
        assert_same(remote, uncached(config | VARIANTS))
        rows = np.arange(8000)
        # With this many features the SVM needs a Gram matrix.
        large = map_study(tmp_path / "large", np.cos(rows[:, None] + np.arange(400)), y=rows % 2)
        with pytest.raises(InputError, match="there is room for 1.7 GB"):
            graphfmri.run(large | {"model": "svm"}, scheduler=address, write=False)

        path = write_config(tmp_path, config | SLOW)
        out = tmp_path / "out"
        with process("graphfmri", "run", path, "--scheduler", address, "--out", out) as run:
            wait_until(lambda: folds_in_cache(tmp_path))
            workers[0].kill()
            assert len(folds_in_cache(tmp_path)) < 30
            assert run.wait(timeout=120) == 0
        assert_same(graphfmri.load_results(out), uncached(config | SLOW))

        # The workers run in another folder, so to them this path leads somewhere else.
        monkeypatch.chdir(tmp_path / "data")
        unshared = Path("/proc/self/cwd")
        with pytest.raises(InputError, match="cannot see the cache"), connect(address, unshared):
            pass
        table = {**config["dataset"], "path": unshared / "samples.tsv"}
        with pytest.raises(InputError, match="cannot see the data"):
            graphfmri.run(config | {"dataset": table}, scheduler=address, write=False)


def test_an_absent_scheduler_is_a_clear_error(config, tmp_path):
    finished = command(
        "run", write_config(tmp_path, config), "--scheduler", "nonsense://127.0.0.1:1", cwd=tmp_path
    )
    assert finished.returncode == 2
    assert "No Dask scheduler answers" in finished.stderr


def test_results_never_displace_their_own_config(config, tmp_path):
    path = write_config(tmp_path / "here", config, "config.yaml")
    with pytest.raises(InputError, match="is an input of this run"):
        graphfmri.run(path, out=path.parent, jobs=1)
    assert list(path.parent.iterdir()) == [path]
