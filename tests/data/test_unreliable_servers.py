"""Downloads from a server that is busy, drops connections or has lost files."""

import hashlib
import json
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from graphfmri.data.sources import neurovault, song
from graphfmri.errors import RunError
from tests.data.builders import load, noise, paint, slab_labels, write_image

MAPS = noise(0, 6)


class Handler(BaseHTTPRequestHandler):
    """Serves `files`, after the `faults` of each: a status, `cut` or `garbled`."""

    def do_GET(self):
        self.server.requests[self.path] += 1
        faults = self.server.faults[self.path]
        fault = faults.pop(0) if faults else None
        content = self.server.files.get(self.path)
        if content is None or isinstance(fault, int):
            self.send_error(fault or 404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:20], "garbled": content[::-1], None: content}[fault])


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.address = f"http://127.0.0.1:{server.server_port}/"
        server.files = {}
        server.faults = defaultdict(list)
        server.requests = Counter()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def collection(tmp_path, data, server, executor, atlas, monkeypatch):
    """Return a function that loads the six maps which the server lists."""
    monkeypatch.setattr(neurovault, "API", server.address)
    images = []
    for n, values in enumerate(MAPS):
        path = write_image(tmp_path / "map.nii.gz", paint(values, slab_labels(6)))
        server.files[f"/{n}"] = path.read_bytes()
        images.append({"id": 10 + n, "file": f"{server.address}{n}", "subject": n, "rating": n})
    server.files["/collections/7/"] = b'{"number_of_images": 6}'
    server.files["/collections/7/images/"] = json.dumps({"results": images}).encode()
    return lambda: load(executor, atlas, source="neurovault", collection=7, target="rating")


def signals(study):
    return [sample.load().signal for sample in study.stored]


def test_neurovault_outlasts_passing_faults(collection, server):
    server.faults["/collections/7/"] = [502]
    server.faults["/collections/7/images/"] = ["cut", "garbled"]
    server.faults["/2"] = [503, "cut", 429]
    study = collection()
    assert_allclose(signals(study), MAPS)
    assert "Left out" not in " ".join(study.notes)


def test_images_that_are_gone_are_left_out_and_counted_each_time(collection, server):
    del server.files["/1"]
    server.faults["/4"] = [410]
    for study in (collection(), collection()):
        assert study.target.tolist() == [0, 2, 3, 5]
        assert_allclose(signals(study), MAPS[[0, 2, 3, 5]])
        assert "Left out 2 of the 6 images" in " ".join(study.notes)
        assert "less 2 listed images" in study.description
    assert set(server.requests.values()) == {1}


@pytest.mark.parametrize("faults", [[500] * 4, [403]])
def test_a_lasting_fault_leaves_no_image_out_and_the_download_resumes(
    collection, server, data, faults
):
    server.faults["/3"] = list(faults)
    with pytest.raises(RunError, match=f"Cannot download the rest of NeuroVault.*{faults[0]}"):
        collection()
    assert not list(data.rglob(".*"))
    assert_allclose(signals(collection()), MAPS)
    assert [server.requests[f"/{n}"] for n in range(6)] == [1, 1, 1, len(faults) + 1, 1, 1]


def test_song_outlasts_passing_faults(tmp_path, data, server, executor, monkeypatch):
    lines = []
    for seed, name in enumerate(["sub-001/rest1.mat", "sub-001/sitcomep2.mat"]):
        savemat(tmp_path / "run.mat", {"ts": noise(seed)})
        content = (tmp_path / "run.mat").read_bytes()
        server.files[f"/{name}"] = content
        server.faults[f"/{name}"] = [503, "cut", "garbled"]
        lines.append(f"{name} sha256:{hashlib.sha256(content).hexdigest()}")
    (tmp_path / "checksums.txt").write_text("\n".join(lines))
    monkeypatch.setattr(song, "CHECKSUMS", tmp_path / "checksums.txt")
    monkeypatch.setattr(song, "BASE_URL", server.address)
    study = load(executor, source="song")
    assert_array_equal([sample.load().series for sample in study.stored], [noise(0), noise(1)])
