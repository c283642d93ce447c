"""What docs/architecture.md promises."""

import ast
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import graphfmri
from tests.cases import coupled_series
from tests.data.builders import paint, slab_labels, write_image, write_table

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")

MODEL = '''
from typing import Literal

from graphfmri.methods.models.model import Model


class Centroids(Model):
    """The nearer class mean."""

    method: Literal["centroids"] = "centroids"

    def fit(self, X, y, value):
        first, second = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
        return {"middle": (first + second) / 2, "direction": second - first}

    def decide(self, state, X):
        return (X - state["middle"]) @ state["direction"]
'''
SOURCE = '''
from typing import Literal

import numpy as np

from graphfmri.data.table.columns import text_table
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Listing, Scan


class Toy(Dataset):
    """In every second scan, the regions share a signal."""

    source: Literal["toy"] = "toy"
    target: str | None = "group"

    def list_scans(self, context):
        random, names = np.random.default_rng(context.seed), [str(row) for row in range(20)]
        scans = random.normal(size=(20, 60, 6))
        scans[1::2] += random.normal(size=(10, 60, 1))
        table = text_table({"subject": names, "group": ["a", "b"] * 10})
        found = [Scan(series, regions_in_columns=True) for series in scans]
        return Listing(table, names, "toy", "toy", found.__getitem__)
'''
SESSION = """
import graphfmri

config = {"dataset": "toy", "features": "strength", "model": ["centroids", "ridge"]}
results = graphfmri.run(config | {"permutations": 19}, out="run", jobs=1)
assert (results.scores.value == 1).all()
swept = graphfmri.sweep(config, over=["features.clip=0,0.2"], write=False, jobs=1)
assert swept.scores.variant.nunique() == 5
model = graphfmri.fit(config, variant="strength,centroids", jobs=1)
new = graphfmri.predict(model, config | {"seed": 1}, write=False, jobs=1)
assert (new.y_pred == new.y_true).all()
"""


@pytest.fixture
def package(tmp_path):
    """A copy, which Python finds first when it runs in `tmp_path`."""
    return shutil.copytree(ROOT / "graphfmri", tmp_path / "graphfmri")


def python(script, folder):
    words = [sys.executable, "-c", script]
    finished = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr


def layers():
    """The package's folders and top modules, from the highest down, as in the page's table."""
    rows = re.findall(r"^\| (`[\w.]+(?:/|\.py)`.*?) \|", PAGE.split("\n## ")[0], re.MULTILINE)
    return [name for row in rows for name in re.findall(r"`(\w+)", row)]


def dotted_names(source, package):
    """Every dotted name that a module of this package imports, reaches or spells in a string."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                origin = resolve_name("." * level + (module or ""), package)
                yield from (f"{origin}.{alias.name}" for alias in aliases)
            case ast.Attribute(value=ast.Name(id="graphfmri"), attr=name):
                yield f"graphfmri.{name}"
            case ast.Call(func=ast.Name(id="Registry"), args=[ast.Constant(home)], keywords=paths):
                yield from (f"{home}.{ast.literal_eval(path.value)}" for path in paths)
            case ast.Constant(value=str(text)) if re.fullmatch(r"graphfmri\.[\w.]+", text):
                yield text


def layers_used(source, package):
    """The layers that a module depends on. A public name, such as `run`, counts as its home."""
    used = set()
    for name in dotted_names(source, package):
        top, _, below = name.partition(".")
        layer = below.split(".")[0]
        if top == "graphfmri" and layer in graphfmri.__all__:
            layer = getattr(graphfmri, layer).__module__.split(".")[1]
        if top == "graphfmri" and layer in layers():
            used.add(layer)
    return used


def test_no_import_runs_upward():
    order = layers()
    upward = []
    for path in sorted((ROOT / "graphfmri").rglob("*.py")):
        parts = path.relative_to(ROOT).with_suffix("").parts
        layer = parts[1]
        if layer in ("__init__", "__main__"):
            continue  # the two entrances lie above all layers
        assert layer in order, f"The table in docs/architecture.md lacks {layer}."
        used = layers_used(path.read_text(encoding="utf-8"), package=".".join(parts[:-1]))
        higher = order[: order.index(layer)]
        upward += [f"{'/'.join(parts)}.py imports {name}" for name in higher if name in used]
    assert not upward


def test_no_file_name_occurs_twice():
    names = Counter(path.name for path in (ROOT / "graphfmri").rglob("*.py"))
    assert {name for name, count in names.items() if count > 1} == {"__init__.py", "registry.py"}


def test_the_files_and_names_on_the_page_exist():
    prose = re.sub(r"```.*?```", "", PAGE, flags=re.DOTALL)
    files = [path for folder in ("graphfmri", "tests") for path in (ROOT / folder).rglob("*.py")]
    named_files = set(re.findall(r"`([\w/]+\.py)`", prose)) - {"methods/features/strength.py"}
    assert [name for name in named_files if not any(path.match(name) for path in files)] == []

    code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "graphfmri").rglob("*.py"))
    words = set(re.findall(r"\w+", code))
    dotted = [name for name in re.findall(r"`([a-zA-Z_.]+)`", prose) if not name.endswith(".py")]
    assert {word for name in dotted for word in name.split(".")} - words == set()


@pytest.mark.parametrize(
    "source",
    [
        "import graphfmri.report.results",
        "import graphfmri.report.results as results",
        "from graphfmri.report.results import Results",
        "from graphfmri import report",
        "from graphfmri import load_results",
        "import graphfmri\ngraphfmri.load_results('folder')",
        "from ..report import results",
        "from .. import report",
        "def late():\n    from graphfmri.report import results",
        "import_module('graphfmri.report.results')",
        "Registry('graphfmri.report', results='results.Results')",
        "Registry('graphfmri', results='report.Results')",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert layers_used(source, package="graphfmri.runtime") == {"report"}


def test_a_new_method_model_and_source_are_one_module_and_one_line_each(package, tmp_path):
    (features,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    for folder, name, text in [
        ("methods/features", "Strength", features),
        ("methods/models", "Centroids", MODEL),
        ("data/sources", "Toy", SOURCE),
    ]:
        (package / folder / f"{name.lower()}.py").write_text(text)
        registry = package / folder / "registry.py"
        line = f'{name.lower()}="{name.lower()}.{name}",'
        registry.write_text(registry.read_text().replace("\n)", f"\n{line}\n)"))
    python(SESSION, tmp_path)
    assert any("strength" in path.read_text() for path in tmp_path.glob("run/maps/map_*.csv"))


def test_parcellated_images_outlive_a_change_of_help_text_but_not_of_their_reader(
    package, tmp_path
):
    labels = slab_labels(8)
    files = [
        write_image(tmp_path / f"{row}.nii", paint(scan, labels))
        for row, scan in enumerate(coupled_series(3))
    ]
    config = {
        "dataset": {
            "source": "table",
            "path": str(write_table(tmp_path, files)),
            "target": "group",
        },
        "parcellation": {"atlas": str(write_image(tmp_path / "atlas.nii", labels))},
        "features": "direct",
        "model": "ridge",
    }
    graphfmri.check(config, jobs=1)
    for edited, entries in [
        (["cli.py", "data/sources/dataset.py", "data/brain/atlases.py"], 6),
        (["data/formats/nifti.py"], 12),
    ]:
        for name in edited:
            (package / name).write_text((package / name).read_text().replace('"""', '"""More. ', 1))
        python(f"import graphfmri; graphfmri.check({json.dumps(config)}, jobs=1)", tmp_path)
        assert len(list(tmp_path.glob("cache/values/*"))) == entries
