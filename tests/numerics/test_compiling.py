"""Machine code on disk must not outlive the Python that it was made from."""

import importlib
import sys

CALLER = """
from graphfmri.numerics.compiling import compiled_loops
from compiled_callee import factor

@compiled_loops
def scaled(x):
    return factor() * x
"""
CALLEE = """
from graphfmri.numerics.compiling import compiled_into_callers

@compiled_into_callers
def factor():
    return {}
"""


def test_a_change_to_code_from_another_file_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "compiled_caller.py").write_text(CALLER)
    for factor in (2, 30):
        (tmp_path / "compiled_callee.py").write_text(CALLEE.format(factor))
        importlib.invalidate_caches()
        scaled = importlib.import_module("compiled_caller").scaled
        assert scaled(7) == 7 * factor
        del sys.modules["compiled_caller"], sys.modules["compiled_callee"]
