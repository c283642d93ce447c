"""Time and peak memory of a function in a fresh process, and of a command with its workers."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from threadpoolctl import threadpool_limits


@dataclass
class Measurement:
    seconds: float = 0.0
    megabytes: float = float("nan")
    result: object = None
    note: str = ""
    wall_seconds: float = float("nan")
    """Only of a command, whose `seconds` are summed over its processes."""

    @contextmanager
    def timing(self, scaled_by=1.0):
        """Add the CPU time of a block that stands for `scaled_by` such blocks.

        On one thread that is the time that a user waits, but other programs disturb it less.
        """
        with threadpool_limits(1):
            started = time.process_time()
            yield
            self.seconds += (time.process_time() - started) * scaled_by


def isolated(function, *arguments):
    """The measurement that `function(measurement, *arguments)` fills in. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, function, arguments).result()


def _measure(function, arguments):
    measurement = Measurement()
    function(measurement, *arguments)
    status = Path("/proc/self/status").read_text()
    measurement.megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return measurement


def command(*arguments, status=0):
    """Measure one of graphfmri's commands, which must end with this `status`."""
    return program(sys.executable, "-m", "graphfmri", *arguments, status=status)


def program(*words, status=0):
    """Return a program's CPU time, its wall time, and the peak of its processes' summed memory."""
    measurement = Measurement(megabytes=0)
    started = time.perf_counter()
    cpu_before = _cpu_seconds_of_children()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(list(map(str, words)), stdout=output, stderr=output)
        while process.poll() is None:
            measurement.megabytes = max(measurement.megabytes, _megabytes_of_family(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=0.2)
        if process.returncode != status:
            output.seek(0)
            raise RuntimeError(f"{words} ended with status {process.returncode}:\n{output.read()}")
    measurement.wall_seconds = time.perf_counter() - started
    measurement.seconds = _cpu_seconds_of_children() - cpu_before
    return measurement


def _megabytes_of_family(pid):
    with suppress(psutil.Error):  # a process may end while it is counted
        parent = psutil.Process(pid)
        family = [parent, *parent.children(recursive=True)]
        return sum(member.memory_info().rss for member in family) / 1e6
    return 0


def _cpu_seconds_of_children():
    times = os.times()
    return times.children_user + times.children_system
