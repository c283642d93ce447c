"""A YAML file as plain values that remember their lines."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from graphfmri import limits
from graphfmri.errors import InputError

Location = tuple[str | int, ...]
"""The keys and list positions that lead to a value, such as `("model", 1, "alpha")`."""
QUESTION = "???"
"""A value that `init` could not know. The comment on its line says what to write."""

_TAG_PREFIX = "tag:yaml.org,2002:"
_SCALAR_PATTERNS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}
"""By YAML's tag, the unquoted values that have it. All others are text."""


class _Loader(yaml.SafeLoader):
    """YAML 1.2's scalars: `1e-3` is a number, while `010`, `no` and dates stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


class _Dumper(yaml.SafeDumper):
    """Quotes whatever `_Loader` would not read back as text."""


class _Decimal(float):
    """A number that remembers how it was written, since the ids 1.10 and 1.1 are not the same."""

    as_written: str


def _construct_decimal(loader: _Loader, node: Any) -> _Decimal:
    number = _Decimal(loader.construct_yaml_float(node))
    number.as_written = node.value
    return number


for _tag, _pattern in _SCALAR_PATTERNS.items():
    _Loader.add_implicit_resolver(_TAG_PREFIX + _tag, re.compile(f"({_pattern})$"), first=None)
_Loader.add_constructor(_TAG_PREFIX + "float", _construct_decimal)
_Dumper.add_implicit_resolver(
    _TAG_PREFIX + "float", re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?$"), first=None
)


@dataclass
class Document:
    """A config's values before validation, and where each came from."""

    values: dict[str, Any]
    name: str
    """What messages call it, which is usually its path."""
    folder: Path
    """What its relative paths start from."""
    lines: dict[Location, int] = field(default_factory=dict)
    """The line of each value, from 1. Empty if it came from no file."""
    overrides: dict[Location, str] = field(default_factory=dict)
    """The command-line option that replaced each of these values."""
    text: str = ""
    """The file as it was written, with its comments."""

    def questions(self) -> Iterator[str]:
        """Yield a problem for each `???` that is left, with the comment on its line."""
        for location in _question_locations(self.values, location=()):
            comment = ""
            if location in self.lines:
                line = self.text.splitlines()[self.lines[location] - 1]
                _, _, comment = line.partition("  #")
            key = ".".join(map(str, location))
            yield f"{self.where(location)}: replace the {QUESTION} of {key}.{comment}"

    def where(self, location: Location) -> str:
        """Return the option, or else the file and line, that a value came from.

        A value that was never written, such as a missing key, gets that of the nearest key above.
        """
        innermost_first = [location[:end] for end in range(len(location), 0, -1)]
        for prefix in innermost_first:
            if prefix in self.overrides:
                return self.overrides[prefix]
        for prefix in innermost_first:
            if prefix in self.lines:
                return f"{self.name}, line {self.lines[prefix]}"
        return self.name


def _question_locations(value: Any, location: Location) -> Iterator[Location]:
    """Yield the location of each `???` in `value`, which itself lies at `location`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _question_locations(item, (*location, key))
    elif isinstance(value, str) and value == QUESTION:
        yield location


def read_document(path: Path) -> Document:
    """Return a config file's values. It is refused if it is too large, or holds no mapping."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. `graphfmri init` writes a config to start from."
        ) from error
    if len(content) > limits.MAX_CONFIG_BYTES:
        raise InputError(f"{path}: a config may have at most {limits.MAX_CONFIG_BYTES:,} bytes.")
    lines: dict[Location, int] = {}
    values = parse_yaml(content, str(path), lines)
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected keys such as `dataset:`, `features:` and `model:`.")
    return Document(
        values=values,
        name=str(path),
        folder=path.absolute().parent,
        lines=lines,
        text=content.decode(errors="replace"),
    )


def parse_yaml(content: bytes | str, name: str, lines: dict[Location, int] | None = None) -> Any:
    """Return the plain values of some YAML, and fill in their `lines`. Errors begin with `name`."""
    try:
        _check_size(content, name)
        loader = _Loader(content)
        root = loader.get_single_node()
        if root is None:
            return None
        _record_lines(root, location=(), lines={} if lines is None else lines, name=name)
        return as_plain(loader.construct_document(root))
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        line = mark.line + 1 if mark else 1
        reason = ", ".join(part for part in (error.context, error.problem) if part)
        raise InputError(
            f"{name}, line {line}: not valid YAML: {reason}. Use plain spaces, and "
            "put single quotes around text with braces, colons or backslashes."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not readable as text. Save it as UTF-8.") from error


def to_yaml(values: dict[str, Any]) -> str:
    """Return YAML that `parse_yaml` reads back as the same values, in the same order."""
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def as_plain(value: Any) -> Any:
    """Return a copy made of new dicts and lists, with texts as keys.

    YAML's aliases share one object. In the copy they do not, so an override changes one place only.
    """
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_plain(item) for item in value]
    return value


@dataclass
class _OpenCollection:
    """A mapping or a list whose end the parser has not yet reached."""

    anchor: str | None
    n_values_before: int
    deepest_item: int = 0


def _check_size(content: bytes | str, name: str) -> None:
    """Refuse YAML that has too many values or levels, once its aliases are written out.

    A few lines of aliases to aliases can stand for billions of values. So they are counted from the
    parser's events, before any is built.
    """
    size_and_depth_of_anchor: dict[str | None, tuple[int, int]] = {}
    unclosed: list[_OpenCollection] = []
    n_values = 0
    for event in yaml.parse(content, _Loader):
        depth = 0  # the levels within the value that this event completes
        if isinstance(event, yaml.AliasEvent):
            if any(event.anchor == collection.anchor for collection in unclosed):
                raise InputError(f"{name}: the alias *{event.anchor} contains itself.")
            size, depth = size_and_depth_of_anchor.get(event.anchor, (1, 0))  # or else a scalar
            n_values += size
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append(_OpenCollection(event.anchor, n_values_before=n_values))
            n_values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = unclosed.pop()
            depth = closed.deepest_item + 1
            size_and_depth_of_anchor[closed.anchor] = (n_values - closed.n_values_before, depth)
        else:
            n_values += 1
        if unclosed:
            unclosed[-1].deepest_item = max(unclosed[-1].deepest_item, depth)
        if len(unclosed) + depth > limits.MAX_CONFIG_DEPTH:
            raise InputError(f"{name}: nested more than {limits.MAX_CONFIG_DEPTH} levels deep.")
        if n_values > limits.MAX_CONFIG_VALUES:
            raise InputError(
                f"{name}: more than {limits.MAX_CONFIG_VALUES:,} values with aliases written out."
            )


def _record_lines(
    node: yaml.Node, location: Location, lines: dict[Location, int], name: str
) -> None:
    """Add the line of every value within `node` to `lines`, and refuse a key that occurs twice."""
    children: list[tuple[str | int, int, yaml.Node]] = []
    if isinstance(node, yaml.MappingNode):
        children = [(str(key.value), _line_of(key), value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(index, _line_of(item), item) for index, item in enumerate(node.value)]
    for key, line, child in children:
        child_location = (*location, key)
        if child_location in lines:
            raise InputError(
                f"{name}, line {line}: '{key}' is already set on line {lines[child_location]}. "
                "Remove one, or give a list."
            )
        lines[child_location] = line
        _record_lines(child, child_location, lines, name)


def _line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1
