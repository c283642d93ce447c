"""The examples in the package's docstrings give what they show."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import graphfmri

PACKAGE = Path(graphfmri.__file__).parent
MODULES_WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if ">>> " in path.read_text("utf-8")
)


@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_the_examples_are_true(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = doctest.testmod(import_module(name), verbose=False)
    assert results.attempted > 0
    assert results.failed == 0
