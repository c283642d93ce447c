"""Which changes of code give cache entries new names. A stale entry would be a wrong result."""

import ast
import shutil
from pathlib import Path

import pytest

import graphfmri
from graphfmri.runtime import cache
from graphfmri.runtime.cache import CODE_THAT_READS_NOTHING, PRESENTING_CODE, READING_STAGES

PACKAGE = Path(graphfmri.__file__).parent


def modules_under(*paths):
    """Return the package's files within these files and folders, relative to the package."""
    modules = (path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
    return {module for module in modules if any(module.is_relative_to(path) for path in paths)}


def nodes_of(module):
    return ast.walk(ast.parse((PACKAGE / module).read_text("utf-8")))


def stages_stored_by(module):
    """Return the stages that a file writes entries to, as far as its calls and constants show."""
    constants = {}
    first_arguments = []
    for node in nodes_of(module):
        match node:
            case ast.Assign(targets=[ast.Name(name)], value=ast.Constant(value)):
                constants[name] = value
            case ast.Call(func=ast.Name("store_missing")):
                first_arguments.append(ast.Constant("features"))
            case ast.Call(func=ast.Attribute(owner, "fetch" | "save" | "save_matrix"), args=args):
                if ast.unparse(owner).endswith("cache"):
                    first_arguments.append(args[0])
    return {
        constants[stage.id] if isinstance(stage, ast.Name) else stage.value
        for stage in first_arguments
    }


def modules_imported_by(module):
    """Return the package's files that a file imports, also inside its functions."""
    names = set()
    for node in nodes_of(module):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    paths = (
        Path(*name.split(".")[1:]).with_suffix(".py")
        for name in names
        if name.startswith("graphfmri.")
    )
    return {path for path in paths if (PACKAGE / path).exists()}


@pytest.mark.parametrize("path", [*PRESENTING_CODE, *CODE_THAT_READS_NOTHING])
def test_each_path_that_is_left_out_exists_and_holds_code(path):
    assert modules_under(path)


def test_presenting_code_stores_no_entry():
    assert stages_stored_by("methods/features/features.py") == {"features"}  # the search works
    for module in modules_under(*PRESENTING_CODE):
        assert not stages_stored_by(module), module


def test_code_that_is_said_to_read_nothing_stores_no_entry_of_a_reading_stage():
    stored_by_readers = set().union(*map(stages_stored_by, modules_under("data")))
    assert stored_by_readers >= set(READING_STAGES)
    for module in modules_under(*CODE_THAT_READS_NOTHING):
        assert not stages_stored_by(module) & set(READING_STAGES), module


def test_the_readers_import_no_code_that_is_left_out_but_what_makes_their_keys():
    left_out = modules_under(*PRESENTING_CODE, *CODE_THAT_READS_NOTHING)
    readers = modules_under("data", "numerics", "runtime") - left_out
    imported = set().union(*map(modules_imported_by, readers))
    making_keys = {Path("data/sources/dataset.py"), Path("data/brain/atlases.py")}
    assert Path("data/sources/dataset.py") in imported
    assert imported & left_out <= making_keys


@pytest.mark.parametrize(
    ("changed", "reads_again", "computes_again"),
    [
        ("limits.py", True, True),
        ("data/sources/maps.py", True, True),
        ("data/study/new.py", True, True),
        ("commands/initial/new.py", False, True),  # its name only begins like `commands/init`
        ("reporting/new.py", True, True),
        ("methods/features/direct.py", False, True),
        ("report/html.py", False, False),
    ],
)
def test_entries_do_not_outlive_a_change_of_code_that_they_may_depend_on(
    tmp_path, monkeypatch, changed, reads_again, computes_again
):
    package = tmp_path / "graphfmri"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "__file__", str(package / "runtime/cache.py"))
    version = cache.code_version.__wrapped__  # without its memory of earlier calls
    reading_before = version(only_reading=True)
    computing_before = version(only_reading=False)

    (package / changed).parent.mkdir(exist_ok=True)
    (package / changed).write_text("CHANGED = True")

    assert (version(only_reading=True) != reading_before) == reads_again
    assert (version(only_reading=False) != computing_before) == computes_again
