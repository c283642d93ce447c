"""graphfmri beside its peers: `make benchmark`, or name some topics or cases of `speed_cases/`.

Times are CPU seconds on one thread. Ours are for `graphfmri.run` without a cache, from files to
scores, unless a row says otherwise. Imports, and compiling the inner loops once after installation,
are left out on both sides.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

TOPICS = (
    "papers",
    "wavelets_and_ridge",
    "large_ridge",
    "svm",
    "solvers",
    "graph_measures",
    "edge_tests",
    "region_averages",
    "atlases",
    "startup",
    "two_jobs",
)
_NEEDS_AN_IDLE_MACHINE = ("startup", "two_jobs")


def cases_of(topic):
    """Return a topic's cases by name."""
    module = import_module(f"benchmarks.speed_cases.{topic}")
    return {case.__name__: case for case in module.CASES}


def rows_of(topic, name):
    """Return a case's rows, from a process of its own, or a row that says that it failed."""
    words = [sys.executable, "-m", "benchmarks.speed", "--here", topic, name]
    process = subprocess.run(words, stdout=subprocess.PIPE, text=True)
    return process.stdout + (f"| {name} FAILED |\n" if process.returncode else "")


def print_table(names, jobs):
    """Print the rows of the named topics and cases, or of all. Return whether none failed."""
    wanted = [
        (topic, name)
        for topic in TOPICS
        for name in cases_of(topic)
        if not names or topic in names or name in names
    ]
    together = [case for case in wanted if case[0] not in _NEEDS_AN_IDLE_MACHINE]
    alone = [case for case in wanted if case not in together]
    print("| Case | Ours, s | Peer, s | Ratio | Target | Peak MB, ours / peer | Notes |")
    print("|---|--:|--:|--:|--:|--:|---|", flush=True)
    all_passed = True
    for cases, n_at_once in ((together, jobs), (alone, 1)):
        with ThreadPoolExecutor(n_at_once) as pool:
            for rows in pool.map(lambda case: rows_of(*case), cases):
                print(rows, end="", flush=True)
                all_passed &= "FAILED" not in rows
    return all_passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--jobs", type=int, default=1, help="how many cases run at once")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        topic, name = arguments.names
        with tempfile.TemporaryDirectory() as scratch:
            cases_of(topic)[name](Path(scratch))
    elif not print_table(arguments.names, arguments.jobs):
        sys.exit(1)
