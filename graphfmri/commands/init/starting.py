"""Writing the first config to a file, with its schema."""

import os
from pathlib import Path

from graphfmri.commands.init.drafting import draft_config
from graphfmri.config.reference import json_schema
from graphfmri.errors import InputError, suggest
from graphfmri.report.result_folder import require_writable

SCHEMA_NAME = "graphfmri.schema.json"
DEFAULT_EXAMPLE = "brain_decoding"


def examples() -> dict[str, Path]:
    """Return the shipped configs by name.

    They lie inside the package once it is installed, and beside it in a checkout.
    """
    package = Path(__file__).parents[2]
    folder = package / "examples" if (package / "examples").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def write_config(data: Path | None, example: str | None, out: Path | None) -> Path:
    """Write a draft for `data`, or else a copy of an example, and return the config's path.

    The schema goes beside it, for editors. Nothing is overwritten.
    """
    if data and example:
        raise InputError("Give either a PATH to draft from or an --example, not both.")
    name = _name_for(data) if data else (example or DEFAULT_EXAMPLE)
    out = out or Path(f"{name}.yaml")
    if os.path.lexists(out):
        raise InputError(f"{out} already exists. Name another file with --out.")
    config_folder = out.absolute().parent
    require_writable(config_folder)
    if data:
        text = f"# yaml-language-server: $schema={SCHEMA_NAME}\n"
        text += draft_config(data, config_folder)
    elif name in examples():
        text = examples()[name].read_text(encoding="utf-8")
    else:
        raise InputError(f"There is no example '{name}'. {suggest(name, examples())}")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    schema = out.with_name(SCHEMA_NAME)
    if not schema.exists():
        schema.write_text(json_schema(), encoding="utf-8")
    return out


def _name_for(data: Path) -> str:
    """Return the name of the data's file or folder, up to its first dot."""
    return data.resolve().name.partition(".")[0] or "analysis"
