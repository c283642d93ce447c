"""Proof that a change to the code changed no output.

    python -m benchmarks.frozen_outputs write FOLDER      # before the change
    python -m benchmarks.frozen_outputs compare FOLDER    # after it; --only REGEX picks cases

Each case of `frozen_cases.py` gives commands to the command line, on simulated files and with an
empty cache. All that they print and write is turned into text. Numbers in tables, arrays and
figures must agree to 1e-9, and everything else exactly, apart from dates, timings, folders and
estimates of cost. Freeze and compare on one machine, with the same libraries.

Nothing is imported from graphfmri, so any of its modules can move. Two things are left to the
tests, for speed: figures are built but not rendered, and Numba's functions run as plain Python.
"""

import argparse
import difflib
import html
import io
import json
import math
import os
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import time
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, BinaryIO
from unittest import mock

import nibabel as nib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.frozen_cases import CASES, Case

Outputs = dict[str, str]
"""Texts by their names, such as `out/scores.csv`."""

TOLERANCE = 1e-9
LINES_SHOWN = 3
"""Of each output that differs."""

_PRINTED_TEXT = (".txt", ".md", ".tex", ".html", ".yaml")
_IMAGES = (".nii", ".gz", ".mgz")
_DECIMAL = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?|-?\d+e[-+]\d+)")
_VOLATILE_PROVENANCE = ("created", "reused_from", "seconds", "tasks_run", "versions", "config_hash")
_VOLATILE_TEXT = {
    r"(?m)^.*\b(Memory: up to|Disk: about|Time: very roughly) .*$": r"\1 ...",
    r" +\d+(\.\d)? [MG]B\b": " SIZE",
    r"\b20\d\d-\d\d-\d\d(T[\d:+]+)?": "DATE",
}


def outputs_of(case: Case) -> Outputs:
    """What a case's commands print, and the files that they write."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        mock.patch.dict(os.environ, GRAPHFMRI_CACHE=f"{scratch}/.cache", COLUMNS="100"),
        mock.patch.object(Figure, "savefig", _save_outline),
    ):
        commands = case()
        inputs = set(Path().rglob("*"))
        outputs = {"terminal.txt": "\n".join(_transcript(command) for command in commands)}
        for path in sorted(set(Path().rglob("*")) - inputs):
            if path.is_file() and path.parts[0] != ".cache":
                outputs |= _as_texts(path.as_posix(), path.read_bytes())
        folder = str(Path.cwd())
    return {name: _without_volatile(text, folder) for name, text in outputs.items()}


def _transcript(command: str) -> str:
    """The command, what it printed, and its exit status. It runs in this process, for speed."""
    words = ["graphfmri", *shlex.split(command)]
    if words[1] != "init":
        words += ["--jobs", "1"]
    printed = io.BytesIO()
    terminal = io.TextIOWrapper(printed, encoding="utf-8", write_through=True)
    status: object = 0
    with (
        mock.patch.object(sys, "argv", words),
        redirect_stdout(terminal),
        redirect_stderr(terminal),
    ):
        try:
            runpy.run_module("graphfmri", run_name="__main__")
        except SystemExit as stop:
            status = stop.code
        except Exception:
            status = "a crash"
            traceback.print_exc(limit=-4, file=sys.__stderr__)
    return f"$ graphfmri {command}\n{printed.getvalue().decode()}Exit status: {status}\n"


def _save_outline(figure: Figure, file: BinaryIO, **_: Any) -> None:
    """Write a figure's words and numbers in place of its picture, which is slow to render."""
    lines = []
    for axes in figure.axes:
        lines += [axes.get_title(), axes.get_xlabel(), axes.get_ylabel()]
        lines += [text.get_text() for text in axes.texts]
        plotted = [line.get_xydata() for line in axes.lines]
        plotted += [points.get_offsets() for points in axes.collections]
        plotted += [image.get_array() for image in axes.images]
        lines += [_array_text(np.ma.filled(values, 0)) for values in plotted if values.size < 1000]
    file.write("\n".join(filter(None, lines)).encode())


def _as_texts(name: str, content: bytes) -> Outputs:
    """A file as text. A saved model gives one text for each of its members."""
    suffix = Path(name).suffix
    if suffix == ".graphfmri":
        texts = {}
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                texts |= _as_texts(f"{name}/{member}", archive.read(member))
        return texts
    if suffix == ".png":
        return {name: ""}  # the outline is in the SVG file beside it
    if suffix == ".npy":
        return {name: _array_text(np.load(io.BytesIO(content)))}
    if suffix in _IMAGES:
        image: Any = nib.load(name)
        return {name: _array_text(image.get_fdata())}
    if suffix == ".json":
        return {name: _json_text(name, json.loads(content))}
    if suffix == ".html":
        return {name: _page_text(content.decode())}
    return {name: content.decode()}


def _array_text(array: np.ndarray) -> str:
    """The type and shape, and then the values, ten to a line."""
    values = [repr(value) for value in array.ravel().tolist()]
    lines = [" ".join(values[start : start + 10]) for start in range(0, len(values), 10)]
    return "\n".join([f"{array.dtype} {array.shape}", *lines])


def _json_text(name: str, record: dict[str, Any]) -> str:
    if name.endswith("provenance.json"):
        record = {key: value for key, value in record.items() if key not in _VOLATILE_PROVENANCE}
        record["files"] = sorted(record["files"])  # their hashes would change with a last digit
    return json.dumps(record, indent=1, sort_keys=True)


def _page_text(page: str) -> str:
    """What a browser shows, with a sentence on each line."""
    page = re.sub(r"<style>.*?</style>", "", page, flags=re.DOTALL)
    text = html.unescape(re.sub(r"(<[^>]*>)+", " ", page))
    return "\n".join(line.strip() for line in re.split(r"\n|(?<=\.) ", text) if line.strip())


def _without_volatile(text: str, folder: str) -> str:
    text = text.replace(folder, "FOLDER").replace("\r\n", "\n")
    for pattern, replacement in _VOLATILE_TEXT.items():
        text = re.sub(pattern, replacement, text)
    return text


def differences(frozen: Outputs, current: Outputs) -> Iterator[str]:
    """A short paragraph for each output that is gone, new or changed."""
    if gone := sorted(frozen.keys() - current.keys()):
        yield f"No longer written: {', '.join(gone)}"
    if new := sorted(current.keys() - frozen.keys()):
        yield f"Newly written: {', '.join(new)}"
    for name in sorted(frozen.keys() & current.keys()):
        if frozen[name] == current[name]:
            continue
        before = frozen[name].split("\n")
        after = current[name].split("\n")
        if name.endswith(_PRINTED_TEXT) or len(before) != len(after):
            yield _changed_lines(name, before, after)
            continue
        gaps = [_gap(old, new) for old, new in zip(before, after, strict=True)]
        if max(gaps) > TOLERANCE:
            worst = int(np.argmax(gaps))
            count = sum(gap > TOLERANCE for gap in gaps)
            how = "in their text" if math.isinf(gaps[worst]) else f"by up to {gaps[worst]:.1e}"
            yield (
                f"{name}: {count} of {len(gaps)} lines differ {how}, as in line {worst + 1}\n"
                + _side_by_side(before[worst], after[worst])
            )


def _gap(old: str, new: str) -> float:
    """The largest difference between two lines' decimals, relative for those above 1.

    It is infinite if anything else differs.
    """
    old_parts = _DECIMAL.split(old)  # text and numbers in turn
    new_parts = _DECIMAL.split(new)
    if old_parts[::2] != new_parts[::2]:
        return math.inf
    pairs = zip(map(float, old_parts[1::2]), map(float, new_parts[1::2]), strict=True)
    return max((abs(a - b) / max(abs(a), 1) for a, b in pairs), default=0)


def _changed_lines(name: str, before: list[str], after: list[str]) -> str:
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    changes = [
        _side_by_side(" | ".join(before[old_start:old_end]), " | ".join(after[new_start:new_end]))
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if tag != "equal"
    ]
    return "\n".join([f"{name}: changed in {len(changes)} place(s)", *changes[:LINES_SHOWN]])


def _side_by_side(old: str, new: str) -> str:
    """Both texts, from shortly before their first difference."""
    first = 0
    while first < len(old) and old[first] == new[first : first + 1]:
        first += 1
    start = max(first - 50, 0)
    return f"    - {old[start : start + 160]}\n    + {new[start : start + 160]}"


def freeze(outputs: Outputs, folder: Path) -> None:
    """Write a case's outputs as text files, in place of any earlier ones."""
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in outputs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def read_frozen(folder: Path) -> Outputs:
    """The outputs that `freeze` wrote into a folder."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["write", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases' names to take")
    arguments = parser.parse_args()
    os.environ["NUMBA_DISABLE_JIT"] = "1"  # compiling would take as long as all the cases

    cases = {case.__name__: case for case in CASES if re.search(arguments.only, case.__name__)}
    if not cases:
        parser.error(f"no such case. Choose from: {', '.join(case.__name__ for case in CASES)}")
    changed = []
    for name, case in cases.items():
        started = time.process_time()
        outputs = outputs_of(case)
        cost = f"{len(outputs)} outputs, {time.process_time() - started:.1f} s"
        if arguments.action == "write":
            freeze(outputs, arguments.folder / name)
            print(f"{name}: frozen ({cost})", flush=True)
            continue
        paragraphs = list(differences(read_frozen(arguments.folder / name), outputs))
        print(f"{name}: {'CHANGED' if paragraphs else 'same'} ({cost})", flush=True)
        for paragraph in paragraphs:
            print(f"  {paragraph}")
        if paragraphs:
            changed.append(name)
    if changed:
        sys.exit(f"{len(changed)} of {len(cases)} cases changed: {', '.join(changed)}")


if __name__ == "__main__":
    main()
