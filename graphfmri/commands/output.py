"""What every command does with its results: choose a folder, write it, and tell the user."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphfmri.config.loading import Config
from graphfmri.report.result_folder import Content, publish, require_writable
from graphfmri.report.tables.table_formats import file_name, one_line

PathLike = str | os.PathLike[str]


def output_folder(out: PathLike | None, name: str, suffix: str = "") -> Path:
    """Return `out`, or else `results/NAME` with the suffix. One that is not writable is refused."""
    folder = Path(out) if out else Path("results") / (file_name(name) + suffix)
    require_writable(folder)
    return folder


def write_results(
    folder: Path, files: Mapping[str, Content], record: dict[str, Any], config: Config
) -> None:
    """Write the files and their record as a result folder, never over the config or an input."""
    inputs = [config.document.name, *record["inputs"]]
    tell_if_moved(publish(folder, files, record, inputs))


def tell(*notes: str) -> None:
    """Print each note on a line of stderr, which leaves stdout to the results."""
    for note in notes:
        print(one_line(note), file=sys.stderr)


def tell_if_moved(moved_to: Path | None) -> None:
    """Tell where the output that was replaced went, if there was any."""
    if moved_to:
        tell(f"What was there before is now in {moved_to}")
