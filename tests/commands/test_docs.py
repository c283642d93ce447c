"""Every config and script in the manual is real."""

import re
from pathlib import Path

import pytest

import graphfmri
from graphfmri.config.document import parse_yaml
from graphfmri.config.loading import load_config

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(language):
    found = [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        if page.stem != "architecture"  # its module is run by test_architecture.py
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        )
    ]
    assert found
    return found


@pytest.mark.parametrize("text", blocks("yaml"))
def test_configs_load_and_simulated_ones_run(text):
    values = parse_yaml(text, "docs")
    config = load_config(values)
    assert config.settings.name == values["name"]
    if config.variants[0].dataset.source.startswith("simulated"):
        results = graphfmri.run(values, jobs=1, write=False)
        assert set(results.scores.variant) >= {variant.name for variant in config.variants}


@pytest.mark.parametrize("script", blocks("python"))
def test_scripts_run(script, capsys):
    if "dask_jobqueue" in script:
        assert compile(script, "docs", "exec")  # it needs a SLURM cluster
        return
    exec(script, {})
    assert capsys.readouterr().out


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
