"""Every config and script in the manual is real."""

import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

import graphfmri
from benchmarks import calibration_summary
from graphfmri.config.document import parse_yaml
from graphfmri.config.loading import load_config
from tests.cases import score

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language):
    """The manual's blocks of code in this language, by their page and number."""
    found = {
        f"{page.stem}-{number}": block
        for page in PAGES
        if page.stem != "architecture"  # its module is run by test_architecture.py
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        )
    }
    assert found
    return found


@pytest.mark.parametrize("text", blocks("yaml").values(), ids=blocks("yaml"))
def test_configs_load_and_simulated_ones_run(text):
    values = parse_yaml(text, "docs")
    config = load_config(values)
    assert config.settings.name == values["name"]
    if config.variants[0].dataset.source.startswith("simulated"):
        results = graphfmri.run(values, jobs=1, write=False)
        assert set(results.scores.variant) >= {variant.name for variant in config.variants}


def test_the_manuals_error_rates_are_those_of_the_full_calibration_table():
    page = calibration_summary.PAGE.read_text(encoding="utf-8")
    assert page == calibration_summary.updated_page()


def run_script(word):
    """The variables of the manual's one script that has this word, after running it."""
    (script,) = [text for text in blocks("python").values() if word in text]
    variables = {}
    exec(script, variables)
    return variables


def test_each_script_has_a_test_below():
    for name, script in blocks("python").items():
        words = ("simulated_blocks", "cross_val_score", "SLURMCluster")
        assert any(word in script for word in words), f"Nothing checks the script {name}."


def test_the_script_that_runs_a_config_prints_its_table_and_its_aucs(capsys):
    results = run_script("simulated_blocks")["results"]
    before, aucs = capsys.readouterr().out.split(results.brief)
    assert not before
    for features in ("direct", "logarithm"):
        auc = score(results, "auc", f"{features},ridge")
        assert auc > 0.8  # the simulated film has a strong effect
        assert re.search(rf"^{features.capitalize()} .* {auc:.3f} \[", results.brief, re.MULTILINE)
        assert f"{features},ridge" in aucs


def test_the_script_with_estimators_prints_the_accuracy_of_each_fold(capsys):
    """scikit-learn prints nan for a fold that fails, and goes on."""
    variables = run_script("cross_val_score")
    printed = [float(word) for word in capsys.readouterr().out.strip("[]\n").split()]

    graphs = variables["graphs"]
    labels = variables["labels"]
    accuracies = []
    for train, test in GroupKFold().split(graphs, labels, variables["subjects"]):
        fitted = clone(variables["pipeline"]).fit(graphs[train], labels[train])
        accuracies.append(np.mean(fitted.predict(graphs[test]) == labels[test]))
    assert printed == pytest.approx(accuracies)


def test_the_script_for_slurm_hands_the_clusters_address_to_run(monkeypatch):
    """There is no cluster here, so `run` only has its arguments checked against its signature."""
    jobqueue = mock.MagicMock()
    monkeypatch.setitem(sys.modules, "dask_jobqueue", jobqueue)
    with mock.patch.object(graphfmri, "run", autospec=True) as run:
        cluster = run_script("SLURMCluster")["cluster"]
    run.assert_called_once_with("study.yaml", scheduler=cluster.scheduler_address)


def test_links_in_the_docs_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ]
