import pytest
import requests

from graphfmri.signals.labels import atlas_from_labels
from tests.inputs.builders import AFFINE, slab_labels


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No fetcher may reach a real host."""
    send = requests.Session.send

    def guarded(session, request, **options):
        if not request.url.startswith("http://127.0.0.1:"):
            raise requests.ConnectionError("the tests are offline")
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", guarded)


@pytest.fixture
def data(tmp_path, monkeypatch):
    """An empty folder for downloads."""
    monkeypatch.setenv("GRAPHFMRI_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def atlas():
    return atlas_from_labels(slab_labels(6), AFFINE)
