"""The files and the record of a result folder."""

import hashlib
from typing import Any

import pandas as pd

from graphfmri.config.document import to_yaml
from graphfmri.config.loading import Config
from graphfmri.plan.inputs import Inputs
from graphfmri.report.results import provenance
from graphfmri.report.tables import table_formats
from graphfmri.runtime.executor import Executor


def result_files(
    frames: dict[str, pd.DataFrame],
    tables: table_formats.Tables | None,
    config: Config | None = None,
) -> dict[str, bytes]:
    files = csv_files(frames)
    if tables:
        files["table.md"] = table_formats.as_markdown(tables).encode()
        files["table.tex"] = table_formats.as_latex(tables).encode()
    return files | ({"config.yaml": to_yaml(config.resolved).encode()} if config else {})


def record_of(
    command: str, config: Config, executor: Executor, inputs: Inputs, **facts: Any
) -> dict[str, Any]:
    identity = digest((to_yaml(config.resolved) + facts.get("variant", "")).encode())
    return provenance(command, executor, config_hash=identity, inputs=inputs.hashes, **facts)


def csv_files(frames: dict[str, pd.DataFrame]) -> dict[str, bytes]:
    return {f"{name}.csv": table_formats.as_csv(frame).encode() for name, frame in frames.items()}


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
