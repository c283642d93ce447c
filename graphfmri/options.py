"""What all config sections share."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from graphfmri.runtime.folders import data_folder


class Options(BaseModel):
    """A section of the config. The text under each field is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )


Section = TypeVar("Section", bound=Options)


def resolve_path(value: Any, info: ValidationInfo) -> Path:
    """Expand `~` and `${VAR}`, and anchor a relative path at the config's folder."""
    if not isinstance(value, str | Path):
        raise ValueError("should be a path")
    text = re.sub(r"\$\{(\w+)\}", _variable, str(value)).replace("\\", "/")
    folder = (info.context or {}).get("folder", Path.cwd())
    return Path(os.path.normpath(folder / Path(text).expanduser()))


def _variable(match: re.Match[str]) -> str:
    name = match[1]
    if name == "GRAPHFMRI_DATA":
        return str(data_folder())
    if name not in os.environ:
        raise ValueError(f"the environment variable {name} is not set")
    return os.environ[name]


def _as_list(value: Any) -> list[Any]:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(item) if isinstance(item, bool) else item for item in values]


ConfigPath = Annotated[Path, BeforeValidator(resolve_path)]
Names = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=Any)]
"""One value or a list of them, as text."""


def by_name(tag: str, *classes: type[Section]) -> dict[str, type[Section]]:
    """Option classes by the value of `tag` that selects each."""
    return {options.model_fields[tag].default: options for options in classes}
