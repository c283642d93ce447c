"""The files of a report, from whole runs on simulated data."""

import os
import re
import shutil
import subprocess
from html import unescape

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphfmri
from graphfmri.methods.features.graph_transformers import GraphWaveletTransform
from tests.cases import command, coupled_series, map_study, ring, series_study, write_config
from tests.data.builders import slab_labels, write_image, write_tsv

LABELS = ["<b>x</b>", "=1+1", "50%_a|b $x^{", "../x 脑é"]


def required_program(name):
    if not shutil.which(name):
        assert not os.environ.get("CI"), f"CI needs {name}"
        pytest.skip(f"{name} is not installed")
    return shutil.which(name)


@pytest.fixture
def hostile(tmp_path, monkeypatch):
    """A run whose name, classes and ids would be markup in HTML, LaTeX or a spreadsheet."""
    monkeypatch.chdir(tmp_path)
    subjects = [f"@{row // 4}<i>" for row in range(20)]
    config = series_study(tmp_path / "data", group=LABELS * 5, subject=subjects)
    config |= {"name": "../<b>50%_a|b", "features": ["direct", "logarithm"], "permutations": 5}
    return graphfmri.run(config | {"baseline": {"features": "direct"}}, jobs=1)


def test_users_text_stays_text(hostile, tmp_path):
    folder = hostile.folder.resolve()
    assert folder == tmp_path / "results/b_50__a_b"
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    markdown = (folder / "table.md").read_text(encoding="utf-8")
    assert "<b>" not in markdown
    assert r"50%\_a\|b" in markdown
    for path in folder.rglob("*.csv"):
        assert not re.search(r'(^|,)"?[=@]', path.read_text(encoding="utf-8"), re.MULTILINE), path
    assert set(hostile.predictions.y_true) == set(LABELS)
    assert set(graphfmri.load_results(folder).predictions.y_true) == set(LABELS)


def test_the_latex_table_compiles(hostile):
    (hostile.folder / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{table}\end{document}"
    )
    words = [
        required_program("pdflatex"),
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        "paper",
    ]
    finished = subprocess.run(words, cwd=hostile.folder, capture_output=True, check=False)
    assert finished.returncode == 0, finished.stdout.decode(errors="replace")


def test_a_browser_shows_the_report_with_no_errors_or_requests(hostile):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = required_program("chromium")
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    for flag in ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(
        options, webdriver.ChromeService(required_program("chromedriver"))
    ) as browser:
        browser.get((hostile.folder / "report.html").resolve().as_uri())
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
        assert len(widths) >= 5
        assert min(widths) > 0
        assert browser.find_element("tag name", "h1").text == "../<b>50%_a|b"


def test_maps_recover_planted_edges(tmp_path):
    series = coupled_series(n_subjects=20, n_regions=12, coupling=0.8)
    series[0::2, :, [5, 9]] += 0.8 * np.random.default_rng(1).normal(size=(20, 80, 1))
    config = series_study(tmp_path, series) | {"model": "svm"}
    config["parcellation"] = {"atlas": write_image(tmp_path / "atlas.nii.gz", slab_labels(12))}
    folder = graphfmri.run(config, out=tmp_path / "out", jobs=1).folder
    table = pd.read_csv(next(folder.glob("maps/*.csv"))).head(2).sort_values("region_a")
    assert table[["region_a", "region_b"]].to_numpy().tolist() == [[1, 2], [6, 10]]
    assert np.sign(table[["pattern", "weight"]]).to_numpy().tolist() == [[1, 1], [-1, -1]]
    assert (table.pattern_stability == 1).all()
    assert set(table.output) == {"task over rest"}


def test_maps_recover_a_planted_region_and_scale(tmp_path):
    random = np.random.default_rng(0)
    graph = ring(30)
    wavelets = GraphWaveletTransform(graph).fit_transform(np.eye(30))
    y = random.normal(size=300)
    maps = random.normal(size=(300, 30)) - 2 * np.outer(y, wavelets[:, 3 * 30 + 11])
    config = map_study(tmp_path, maps, graph, y=y) | {
        "features": "sgwt",
        "model": {"method": "lasso", "pca": 30},
    }
    config["parcellation"] = {"atlas": write_image(tmp_path / "atlas.nii.gz", slab_labels(30))}
    folder = graphfmri.run(config, out=tmp_path / "out", jobs=1).folder
    strongest = pd.read_csv(next(folder.glob("maps/*.csv"))).iloc[0]
    assert (strongest.layer, strongest.region, np.sign(strongest.pattern)) == ("scale 4", 12, -1)
    image = nibabel.load(next(folder.glob("maps/*_pattern.nii.gz"))).get_fdata()
    *voxel, scale = np.unravel_index(image.argmin(), image.shape)
    assert (slab_labels(30)[*voxel], scale) == (12, 3)
    assert "scale 4 (" in (folder / "figures/kernels.svg").read_text(encoding="utf-8")


def test_a_pattern_ignores_a_region_that_only_cancels_noise(tmp_path):
    y, shared, other = np.random.default_rng(0).normal(size=(3, 400))
    config = map_study(tmp_path, np.column_stack([y + shared, shared, other]), y=y)
    folder = graphfmri.run(config, out=tmp_path / "out", jobs=1).folder
    table = pd.read_csv(next(folder.glob("maps/*.csv"))).set_index("region")
    assert table.weight[2] < -0.8
    assert abs(table.pattern[2]) < 0.15 < table.pattern[1]


def test_the_methods_paragraph_tells_what_ran(tmp_path):
    config = series_study(tmp_path) | {"graph": {"subband": 2}, "features": "tangent"}
    page = (graphfmri.run(config, out=tmp_path / "out", jobs=1).folder / "report.html").read_text()
    methods = page[page.index('id="methods"') : page.index("<details>")]
    assert all(text in methods for text in ("0.125–0.25 Hz", "sym4", "Varoquaux G", "inner 5-fold"))
    assert not any(text in methods for text in ("permutations", "Hammond", "z-scored"))


@pytest.mark.parametrize("reduce", [{}, {"pca": 5}, {"select": 20}], ids=str)
def test_weights_and_patterns_equal_scikit_learn(tmp_path, reduce):
    maps = np.random.default_rng(0).normal(size=(30, 60))
    config = map_study(tmp_path, maps, y=maps[:, 0] + maps[:, 1])
    config |= {"model": {"method": "ridge", "alpha": 3, **reduce}, "cv": "split"}
    results = graphfmri.run(config, out=tmp_path / "out", jobs=1)
    table = pd.read_csv(next(results.folder.glob("maps/*.csv"))).sort_values("region")

    train = np.delete(maps, results.predictions["sample"], axis=0)
    steps = []
    if "pca" in reduce:
        steps.append(PCA(5, svd_solver="full"))
    if "select" in reduce:
        steps.append(SelectKBest(f_regression, k=20))
    X = StandardScaler().fit_transform(train)
    model = make_pipeline(*steps, Ridge(3)).fit(X, train[:, 0] + train[:, 1])
    weights = model.predict(np.eye(60)) - model.predict(np.zeros((1, 60)))
    np.testing.assert_allclose(table.weight, weights, atol=1e-6)
    np.testing.assert_allclose(table.pattern, X.T @ zscore(X @ weights) / len(X), atol=1e-6)


def test_the_report_opens_with_its_finding_and_draws_no_map_at_chance(tmp_path):
    pages = []
    for coupling in (1, 0):
        config = series_study(tmp_path / str(coupling), coupled_series(coupling=coupling))
        folder = graphfmri.run(config, out=tmp_path / f"out{coupling}", jobs=1).folder
        pages.append((folder / "report.html").read_text(encoding="utf-8"))
        assert bool(list(folder.glob("figures/map_*"))) == bool(coupling)
    assert "In telling task from rest, the model 'Direct, ridge' had a cross" in unescape(pages[0])
    assert "That is better than chance" in pages[0]
    assert "That cannot be told from chance" in pages[1]


def test_labels_change_tables_and_figures_only_and_svg_is_reproducible(tmp_path, capsys):
    names = {"name": LABELS + list("efgh"), "network": LABELS[:2] * 4}
    names |= {axis: np.linspace(-60, 60, 8) for axis in "xyz"}
    config = series_study(tmp_path, group=[1, 2] * 10) | {"features": ["direct", "logarithm"]}
    config["parcellation"] = {"names": write_tsv(tmp_path / "names.tsv", names)}
    config["labels"] = {"direct": "Edges", "features": "Method", 2: "task $x"}
    first, second = (graphfmri.run(config, out=tmp_path / name, jobs=1) for name in "ab")
    assert all(text in first.table for text in ("Edges", "Method", "'task $x'"))
    assert set(first.predictions.y_true) == {"1", "2"}
    figures = {
        path.name: path.read_text(encoding="utf-8") for path in first.folder.glob("figures/*.svg")
    }
    assert all(
        figures[name] == (second.folder / "figures" / name).read_text(encoding="utf-8")
        for name in figures
    )
    assert "task $x" in figures["roc.svg"]
    assert ">group 1<" in figures["predictions.svg"]
    assert "&lt;b&gt;x&lt;/b&gt;" in figures["map_1_connectome.svg"]
    graphfmri.check(config | {"labels": {"drect": "Edges"}}, jobs=1)
    assert "nothing is called 'drect'. Did you mean" in capsys.readouterr().err


def test_explain_writes_a_report_in_which_text_stays_text(tmp_path):
    config = series_study(tmp_path, labels=LABELS[:2]) | {"permutations": 99}
    names = {"name": LABELS + list("efgh"), "network": LABELS[:2] * 4}
    config["parcellation"] = {"names": str(write_tsv(tmp_path / "names.tsv", names))}
    finished = command("explain", write_config(tmp_path, config), "--jobs", 1, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    folder = tmp_path / "results/series-explain"
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert re.search(r"After family-wise correction, \d single edge", page)
    assert "<b>" not in page
    assert {"effects_edges.svg", "effects_networks.svg", "lesions.svg"} <= {
        path.name for path in folder.glob("figures/*")
    }
    for path in folder.glob("*.csv"):
        assert not re.search(r'(^|,)"?[=@]', path.read_text(encoding="utf-8"), re.MULTILINE), path
