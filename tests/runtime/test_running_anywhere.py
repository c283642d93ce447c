"""Read-only installations, and commands that are killed."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

import graphfmri
from graphfmri.runtime.executor import open_executor
from graphfmri.runtime.leftovers import clear_leftovers, temporary_name
from tests.runtime.test_resilience import is_running, process, wait_until

PACKAGE = Path(graphfmri.__file__).parent

BUSY_COMMAND = """
import os, pathlib, time
from graphfmri.runtime.executor import open_executor

def work(_):
    pathlib.Path(f"worker{os.getpid()}").touch()
    time.sleep(600)

if __name__ == "__main__":
    with open_executor(2) as kept, open_executor(2, cache=False):
        (kept.cache.unfinished / "half.graphfmri.part").touch()
        kept.map(work, [0, 1], "Work", task_bytes=30_000_000)
"""


def test_compiled_code_runs_where_nothing_can_be_written(tmp_path):
    # Files in the folders' places stop even root, which permissions do not.
    for blocked in ("__pycache__", "home"):
        (tmp_path / blocked).touch()
    (tmp_path / "doubling.py").write_text(
        "from graphfmri.numerics.compiling import compiled\n"
        "print(compiled(nogil=True)(lambda x: 2 * x)(21))"
    )
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    words = [sys.executable, tmp_path / "doubling.py"]
    assert subprocess.check_output(words, env=os.environ | places, text=True) == "42\n"


def test_only_one_module_asks_numba_to_compile():
    users = [path.name for path in PACKAGE.rglob("*.py") if "njit" in path.read_text("utf-8")]
    assert users == ["compiling.py"]


def test_workers_end_with_a_killed_command_and_the_next_clears_up(tmp_path, monkeypatch):
    def leftovers():
        return [*temporary.glob("graphfmri-*"), *tmp_path.glob("cache/.*/*")]

    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    (tmp_path / "busy.py").write_text(BUSY_COMMAND)
    with process("busy", cwd=tmp_path) as command:
        wait_until(lambda: len(list(tmp_path.glob("worker*"))) == 2)
        children = psutil.Process(command.pid).children(recursive=True)
        with open_executor(1):
            pass
        assert len(leftovers()) == 2  # a command that still runs keeps its files
        command.kill()
        try:
            wait_until(lambda: not any(map(is_running, children)), seconds=30)
        finally:
            for child in filter(is_running, children):
                child.kill()
    assert len(leftovers()) == 2
    with open_executor(1):
        pass
    assert not leftovers()


def test_another_machines_files_go_only_after_a_week_without_change(tmp_path):
    still_written = "graphfmri-00000000-1-aaaaaaaaaaaa"
    abandoned = "graphfmri-00000000-1-bbbbbbbbbbbb"
    for name in [still_written, abandoned, "graphfmri-results", temporary_name()]:
        (tmp_path / name / "folds").mkdir(parents=True)
        os.utime(tmp_path / name, (0, 0))
        if name != still_written:
            os.utime(tmp_path / name / "folds", (0, 0))
    before = set(tmp_path.iterdir())
    clear_leftovers(tmp_path)
    assert before - set(tmp_path.iterdir()) == {tmp_path / abandoned}
