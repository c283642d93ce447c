"""What the options of all stages share."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationInfo,
    model_validator,
)

from graphfmri.runtime.folders import data_folder


class Options(BaseModel):
    """A section of the config. The text under each field is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,  # a command validates few of the classes that it imports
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
    return [_as_text(item) for item in values]


def _as_text(item: Any) -> Any:
    """Return a YAML value as the user typed it where that is known, so that `007` stays `007`."""
    if isinstance(item, bool):
        return str(item)
    return getattr(item, "as_written", item)


ConfigPath = Annotated[Path, BeforeValidator(resolve_path)]
Names = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=Any)]
"""One value or a list of them, as text."""
Wanted = Annotated[list[str | None], BeforeValidator(_as_list, json_schema_input_type=Any)]
"""One value or a list of them, as text; null stands for an empty cell."""


class Citation(NamedTuple):
    """A paper that a method comes from."""

    short: str
    """As a sentence cites it, such as `Gama 2004`."""
    full: str
    """As the list of references gives it."""


class Cite(Protocol):
    """Adds works to the references, and returns them as a sentence has them: `(Gama 2004)`."""

    def __call__(self, *works: Citation) -> str: ...


@dataclass(frozen=True)
class Setting:
    """An option in a phrase, as `Setting("{} filters", 6)`. Variants give `4 or 6 filters`."""

    wording: str
    value: str | float


@dataclass(frozen=True)
class Detail:
    """Like a `Setting`, for what follows from the data and was not chosen, such as a count."""

    wording: str
    value: str | float


Part = str | Setting | Detail


class Phrase(NamedTuple):
    """Words for the methods paragraph, with their values apart so that variants can share them."""

    name: str
    """A few words that refer to it later, such as `graph wavelets`."""
    parts: tuple[Part, ...]
    """They are joined by spaces, except before punctuation."""


def phrase(name: str, *parts: Part | None) -> Phrase:
    """Return the phrase of those parts that are not None or empty."""
    return Phrase(name, tuple(part for part in parts if part))


class Method(Options):
    """The options of one method of a stage, with its code and its words for a paper."""

    method: str

    @model_validator(mode="before")
    @classmethod
    def _none_is_null(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: None if value in ("none", "None") else value for key, value in values.items()}

    def plain_phrase(self, common: type["Method"]) -> Phrase:
        """Return its name and options, for a method that has no words of its own.

        `common` is its stage's class, whose options have sentences of their own.
        """
        settings = [
            Setting(f", with {name.replace('_', ' ')} {{}}", str(value))
            for name, value in self
            if name not in common.model_fields
        ]
        return phrase(self.method, f"the method “{self.method}”", *settings)


Registered = TypeVar("Registered")


class Registry(Mapping[str, type[Registered]]):
    """A package's classes by the names that select them, each given as `name="module.Class"`.

    A module is imported when its class is looked up, so a command loads only the methods that its
    config names. Listing the names, or asking whether one is `in` the registry, imports nothing.
    """

    def __init__(self, package: str, /, **paths: str) -> None:
        self._package = package
        self._paths = paths

    def __getitem__(self, name: str) -> type[Registered]:
        module, class_name = self._paths[name].split(".")
        return getattr(import_module(f"{self._package}.{module}"), class_name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


Share = Annotated[float, Field(ge=0, le=1)]
Level = Annotated[int, Field(ge=1, le=12)]
Count = Annotated[int, Field(ge=1, strict=True)]


class Tune(Options):
    """Values to choose from on inner folds."""

    tune: list[PositiveFloat] = Field(min_length=1, max_length=1000)
