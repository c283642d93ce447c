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
QUESTION = "???"
"""A value that `init` could not know. The comment on its line says what to write."""


class _Loader(yaml.SafeLoader):
    """YAML 1.2's scalars: `1e-3` is a number, while `010`, `no` and dates stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


class _Decimal(float):
    """As an id, 1.10 is not 1.1."""

    as_written: str


def _decimal(loader: _Loader, node: Any) -> _Decimal:
    number = _Decimal(loader.construct_yaml_float(node))
    number.as_written = node.value
    return number


_Loader.add_constructor("tag:yaml.org,2002:float", _decimal)


class _Dumper(yaml.SafeDumper):
    """Quotes whatever `_Loader` would not read back as text."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?$"), None
)


@dataclass
class Document:
    values: dict[str, Any]
    name: str
    folder: Path
    lines: dict[Location, int] = field(default_factory=dict)
    overrides: dict[Location, str] = field(default_factory=dict)
    """The command-line option that replaced each of these values."""
    text: str = ""

    def questions(self) -> Iterator[str]:
        for location in _locations_of(QUESTION, self.values, ()):
            line = (
                self.text.splitlines()[self.lines[location] - 1] if location in self.lines else ""
            )
            key, comment = ".".join(map(str, location)), line.partition("  #")[2]
            yield f"{self.where(location)}: replace the {QUESTION} of {key}.{comment}"

    def where(self, location: Location) -> str:
        """The file and line, or the option, that a value came from."""
        prefixes = [location[:end] for end in range(len(location), 0, -1)]
        for prefix in prefixes:
            if prefix in self.overrides:
                return self.overrides[prefix]
        for prefix in prefixes:
            if prefix in self.lines:
                return f"{self.name}, line {self.lines[prefix]}"
        return self.name


def _locations_of(wanted: str, value: Any, at: Location) -> Iterator[Location]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _locations_of(wanted, item, (*at, key))
    elif isinstance(value, str) and value == wanted:
        yield at


def read_document(path: Path) -> Document:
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
        values, str(path), path.absolute().parent, lines, text=content.decode(errors="replace")
    )


def parse_yaml(content: bytes | str, name: str, lines: dict[Location, int] | None = None) -> Any:
    try:
        _check_size(content, name)
        loader = _Loader(content)
        root = loader.get_single_node()
        if root is None:
            return None
        _record_lines(root, (), {} if lines is None else lines, name)
        return as_plain(loader.construct_document(root))
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise InputError(
            f"{name}, line {mark.line + 1 if mark else 1}: not valid YAML: "
            f"{', '.join(filter(None, [error.context, error.problem]))}. Use plain spaces, and "
            "put single quotes around text with braces, colons or backslashes."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not readable as text. Save it as UTF-8.") from error


def to_yaml(values: dict[str, Any]) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _check_size(content: bytes | str, name: str) -> None:
    """Count values as if aliases were written out, before any of them is built."""
    sizes: dict[str, tuple[int, int]] = {}  # each anchor's values and depth
    opened: list[list[Any]] = []  # anchor, values before it, depth below it
    total = 0
    for event in yaml.parse(content, _Loader):
        depth = 0
        if isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _, _ in opened):
                raise InputError(f"{name}: the alias *{event.anchor} contains itself.")
            size, depth = sizes.get(str(event.anchor), (1, 0))
            total += size
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append([event.anchor, total, 0])
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, below = opened.pop()
            depth = below + 1
            sizes[anchor] = (total - before, depth)
        else:
            total += 1
        if opened:
            opened[-1][2] = max(opened[-1][2], depth)
        if len(opened) + depth > limits.MAX_CONFIG_DEPTH:
            raise InputError(f"{name}: nested more than {limits.MAX_CONFIG_DEPTH} levels deep.")
        if total > limits.MAX_CONFIG_VALUES:
            raise InputError(
                f"{name}: more than {limits.MAX_CONFIG_VALUES:,} values with aliases written out."
            )


def _record_lines(node: yaml.Node, at: Location, lines: dict[Location, int], name: str) -> None:
    children: list[tuple[str | int, yaml.Node, yaml.Node]] = []
    if isinstance(node, yaml.MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    for step, marked, child in children:
        line = marked.start_mark.line + 1
        if (*at, step) in lines:
            raise InputError(
                f"{name}, line {line}: '{step}' is already set on line {lines[*at, step]}. "
                "Remove one, or give a list."
            )
        lines[*at, step] = line
        _record_lines(child, (*at, step), lines, name)


def as_plain(value: Any) -> Any:
    """Fresh dicts and lists, so that overriding an alias changes one place only."""
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    return [as_plain(item) for item in value] if isinstance(value, list | tuple | range) else value
