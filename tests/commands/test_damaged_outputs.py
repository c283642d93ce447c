"""Model files that claim too much, and result folders that a killed command was writing."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from graphfmri.commands.saved import model_file
from graphfmri.errors import InputError
from graphfmri.report.result_folder import publish
from tests.data.test_only_what_is_needed import npy_claiming

MODEL = Path(__file__).parents[1] / "formats/2/models/fourier_ridge.graphfmri"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model0/more.npy", lambda _: npy_claiming((10**6, 10**6)), "limit is 5,000,000,000"),
        ("model0/more.npy", lambda _: npy_claiming((3000, 3000)), "ends before"),
        (
            "manifest.json",
            lambda old: json.dumps(json.loads(old) | {"members": 10**12}),
            "limit is 1,000,000",
        ),
        ("manifest.json", lambda _: "[" * 100_000, "nested past the limit"),
        ("manifest.json", lambda old: old + b" " * 200_000, "limit is 200,000"),
    ],
)
def test_a_model_that_claims_too_much_is_refused_by_name(
    tmp_path, monkeypatch, name, change, message
):
    monkeypatch.setattr(model_file, "MAX_MANIFEST_BYTES", 200_000)
    with zipfile.ZipFile(MODEL) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members.get(name))
    with zipfile.ZipFile(tmp_path / "odd.graphfmri", "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    with pytest.raises(InputError, match=rf"odd\.graphfmri .*{message}"):
        model_file.load_model(tmp_path / "odd.graphfmri")


def test_publishing_clears_what_a_killed_command_was_writing(tmp_path):
    script = "from graphfmri.runtime.leftovers import temporary_name; print(temporary_name())"
    name = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    for home in (tmp_path, tmp_path / "out"):
        (home / f".{name}/maps").mkdir(parents=True)
    publish(tmp_path / "out", {"scores.csv": b"1"}, {}, [])
    assert {path.name for path in tmp_path.rglob("*")} == {"out", "scores.csv", "provenance.json"}
