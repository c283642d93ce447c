import pytest

from graphfmri.data.brain.atlases import atlas_from_labels
from tests.data.builders import AFFINE, slab_labels


@pytest.fixture
def data(tmp_path, monkeypatch):
    """An empty folder for downloads."""
    monkeypatch.setenv("GRAPHFMRI_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def atlas():
    return atlas_from_labels(slab_labels(6), AFFINE, {})
