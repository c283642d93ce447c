"""What a command costs before and beside its real work, against the import that none can avoid."""

import compileall
import os
import sys
from pathlib import Path

import yaml

import graphfmri
from benchmarks.comparing import report
from benchmarks.measuring import command, program

_IMPORT = "import numpy, pandas, scipy.linalg, pydantic, yaml, typer"
_REPEATS = 3
_TINY = {
    "dataset": {"source": "simulated_blocks", "subjects": 6, "regions": 10},
    "features": "direct",
    "model": "ridge",
    "report": False,
}
_REAL = {
    "dataset": {"source": "abide", "where": {"SITE_ID": ["NYU", "USM", "UCLA_1"]}},
    "features": "logarithm",
    "model": "ridge",
    "cv": {"folds": 5},
    "permutations": 1000,
}


def _quickest(measure):
    return min((measure() for _ in range(_REPEATS)), key=lambda measured: measured.seconds)


def _report(case, own, imports, most=None):
    own.note = f"{own.seconds / imports.seconds:.2f} times the import of {imports.seconds:.2f} s"
    report(case, own, imports, f"at most {most} imports" if most else "–")


def start_up(folder):
    """The peer is the import of NumPy, pandas, scipy.linalg, pydantic, PyYAML and Typer."""
    os.environ["GRAPHFMRI_CACHE"] = str(folder / "cache")
    compileall.compile_dir(Path(graphfmri.__file__).parent, quiet=1)  # as an installation does
    imports = _quickest(lambda: program(sys.executable, "-c", _IMPORT))

    def run(config, *options, status=0):
        path = folder / "study.yaml"
        path.write_text(yaml.safe_dump(config))
        return command("run", path, "--out", folder / "out", *options, status=status)

    wrong = _TINY | {"features": ["tangent", "sgwt"], "model": ["svm", "ridg"]}
    _report("A wrong config", _quickest(lambda: run(wrong, status=2)), imports, most=1.5)
    _report("A tiny run without a report", _quickest(lambda: run(_TINY, "--no-cache")), imports)

    first = run(_REAL, "--jobs", 1)
    case = f"An unchanged run of three ABIDE sites, which first took {first.seconds:.0f} s"
    _report(case, _quickest(lambda: run(_REAL)), imports, most=3)


CASES = (start_up,)
