"""The files and the record of a result folder."""

import hashlib
from typing import Any

import pandas as pd

from graphfmri.config.document import to_yaml
from graphfmri.config.loading import Config
from graphfmri.plan.inputs import Inputs
from graphfmri.report.results import provenance
from graphfmri.report.tables import table_formats
from graphfmri.report.tables.csv_format import as_csv
from graphfmri.runtime.executor import Executor


def result_files(
    frames: dict[str, pd.DataFrame],
    tables: table_formats.Tables | None,
    config: Config | None = None,
) -> dict[str, bytes]:
    """Return the CSV files, `table.md`, `table.tex` and `config.yaml`, as far as they are given."""
    files = csv_files(frames)
    if tables:
        files["table.md"] = table_formats.as_markdown(tables).encode()
        files["table.tex"] = table_formats.as_latex(tables).encode()
    if config:
        files["config.yaml"] = to_yaml(config.resolved).encode()
    return files


def csv_files(frames: dict[str, pd.DataFrame]) -> dict[str, bytes]:
    """Return each frame as the file `NAME.csv`."""
    return {f"{name}.csv": as_csv(frame) for name, frame in frames.items()}


def provenance_of(
    command: str, config: Config, executor: Executor, inputs: Inputs, **facts: Any
) -> dict[str, Any]:
    """Return the provenance of a command that ran a config.

    A `variant` among the facts goes into `config_hash`, so that one variant's results never pass
    for a repeat of another's, which `publish` would delete.
    """
    analysed = to_yaml(config.resolved) + facts.get("variant", "")
    config_hash = digest(analysed.encode())
    return provenance(command, executor, config_hash=config_hash, inputs=inputs.hashes, **facts)


def digest(content: bytes) -> str:
    """Return the SHA-256 in hexadecimal."""
    return hashlib.sha256(content).hexdigest()
