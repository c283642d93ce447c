"""Time and peak memory of a function in a fresh process, and of a command with its workers."""

import multiprocessing
import subprocess
import sys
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

    @contextmanager
    def timing(self, scaled_by=1.0):
        """Add the time of a block that stands for `scaled_by` such blocks."""
        with threadpool_limits(1):
            started = time.perf_counter()
            yield
            self.seconds += (time.perf_counter() - started) * scaled_by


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


def command(*arguments):
    """Wall time of graphfmri, and the peak of its processes' summed resident memory."""
    measurement = Measurement(megabytes=0)
    words = [sys.executable, "-m", "graphfmri", *map(str, arguments)]
    with measurement.timing(), psutil.Popen(words, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                total = sum(member.memory_info().rss for member in family)
                measurement.megabytes = max(measurement.megabytes, total / 1e6)
            time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"graphfmri failed with status {process.returncode}")
    return measurement
