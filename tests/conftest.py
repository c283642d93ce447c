import os
from pathlib import Path

import pytest
import requests

from graphfmri.commands import finished_output
from graphfmri.data.sources import retries
from graphfmri.runtime.cache import Cache
from graphfmri.runtime.executor import Executor


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHFMRI_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def no_reuse_of_finished_output(monkeypatch):
    """Many tests run one config twice, with other code patched in. Both runs must do their work."""
    monkeypatch.setattr(finished_output, "_are_unchanged", lambda hashes: False)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No fetcher may reach a real host."""
    send = requests.Session.send

    def guarded(session, request, **options):
        if not request.url.startswith("http://127.0.0.1:"):
            raise requests.ConnectionError("the tests are offline")
        return send(session, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", guarded)
    monkeypatch.setattr(retries, "PAUSES", (0,) * len(retries.PAUSES))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GRAPHFMRI_DATA")
    if not folder or not (Path(folder) / "weka").is_dir():
        pytest.skip("GRAPHFMRI_DATA does not name the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture
def executor(tmp_path):
    return Executor(Cache(tmp_path / "cache"))
