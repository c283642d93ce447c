"""People cite the version, so every place that states it must agree."""

import re
from pathlib import Path

import yaml

import graphfmri

ROOT = Path(__file__).parent.parent


def test_the_citation_and_the_changelog_have_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    releases = re.findall(r"^## (.+)", (ROOT / "CHANGELOG.md").read_text(), flags=re.MULTILINE)
    assert citation["version"] == releases[0] == graphfmri.__version__
    assert len(set(releases)) == len(releases)
