"""`graphfmri init`: a first config."""

import os
from pathlib import Path

from graphfmri.errors import InputError, suggest

SCHEMA_NAME = "graphfmri.schema.json"
DEFAULT_EXAMPLE = "brain_decoding"


def examples() -> dict[str, Path]:
    """The shipped configs: inside the package once installed, and beside it in a checkout."""
    package = Path(__file__).parents[2]
    folder = package / "examples" if (package / "examples").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def write_config(data: Path | None, example: str | None, out: Path | None) -> Path:
    """Write the config, with the schema beside it for editors. Nothing is overwritten."""
    from graphfmri.config.reference import json_schema
    from graphfmri.report.result_folder import require_writable

    if data and example:
        raise InputError("Give either a PATH to draft from or an --example, not both.")
    name = (
        data.resolve().name.partition(".")[0] or "analysis" if data else example or DEFAULT_EXAMPLE
    )
    out = out or Path(f"{name}.yaml")
    if os.path.lexists(out):
        raise InputError(f"{out} already exists. Name another file with --out.")
    require_writable(out.absolute().parent)
    if data:
        from graphfmri.commands.init.drafting import draft_config

        text = f"# yaml-language-server: $schema={SCHEMA_NAME}\n"
        text += draft_config(data, out.absolute().parent)
    elif name in examples():
        text = examples()[name].read_text(encoding="utf-8")
    else:
        raise InputError(f"There is no example '{name}'. {suggest(name, examples())}")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    if not (schema := out.with_name(SCHEMA_NAME)).exists():
        schema.write_text(json_schema(), encoding="utf-8")
    return out
