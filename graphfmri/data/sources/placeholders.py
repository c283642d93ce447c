"""Patterns of paths, such as `data/{subject}/*_{task}.mat`: matching them and filling them in.

A placeholder stands for some text within one name, and a `*` for any text or none. Neither
reaches across folders.
"""

import glob
import re
from pathlib import Path

from graphfmri.data.table.columns import natural_key
from graphfmri.errors import InputError, suggest

Fields = dict[str, str]
"""The text that each placeholder stands for in one file's path."""

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_WILDCARD = re.compile(r"(\{[A-Za-z_]\w*\}|\*)")
"""A placeholder or a `*`. Splitting by it puts literal text at even positions, and these at odd."""


def match_pattern(pattern: Path) -> dict[Path, Fields]:
    """Return the files that match, in natural order, with the fields of each.

    `{subject}_{task}.npy` matches `01_rest.npy`. It refuses `sub_01_rest.npy`, whose subject could
    be `sub` or `sub_01`.
    """
    pieces = _WILDCARD.split(pattern.as_posix())
    glob_pattern = "*".join(map(glob.escape, pieces[::2]))
    # A name fits in one way only if the shortest and the longest fields are the same.
    lazy = _as_regex(pieces, placeholder="[^/]+?", star="[^/]*?")
    greedy = _as_regex(pieces, placeholder="[^/]+", star="[^/]*")
    fields_by_file = {}
    # Unlike Path.glob, this skips hidden files, such as the `._` copies that macOS leaves.
    for name in sorted(glob.glob(glob_pattern), key=natural_key):  # noqa: PTH207
        path = Path(name)
        shortest = lazy.fullmatch(path.as_posix())
        longest = greedy.fullmatch(path.as_posix())
        if not (shortest and longest) or path.is_dir():
            continue
        fields = shortest.groupdict()
        if fields != longest.groupdict():
            raise InputError(
                f"{path} fits the pattern in two ways: {fields} and {longest.groupdict()}. "
                "Spell out more of the name, or list the files in a table."
            )
        fields_by_file[path] = fields
    return fields_by_file


def fill_pattern(pattern: Path | None, fields: Fields) -> Path | None:
    """Return the pattern with each placeholder replaced by its field. A `*` stays."""
    if pattern is None:
        return None
    return Path(_PLACEHOLDER.sub(lambda match: fields[match[1]], str(pattern)))


def require_known_placeholders(pattern: Path, fields: Fields) -> None:
    """Refuse a pattern with a placeholder that the `fields` of `dataset.pattern` cannot fill."""
    for name in _PLACEHOLDER.findall(str(pattern)):
        if name not in fields:
            raise InputError(f"{pattern}: `pattern` has no {{{name}}}. {suggest(name, fields)}")


def fixed_folder(pattern: Path) -> Path:
    """Return the deepest folder that all matches share: `data` of `data/sub-{subject}/a.mat`."""
    literal_start = _WILDCARD.split(pattern.as_posix())[0]
    return Path(literal_start + "_").parent  # the added character keeps a closing slash in force


def _as_regex(pieces: list[str], placeholder: str, star: str) -> re.Pattern[str]:
    """Return a regular expression with a named group for each placeholder among the pieces."""
    parts = []
    seen = set()
    for position, piece in enumerate(pieces):
        name = piece[1:-1]
        if position % 2 == 0:
            parts.append(re.escape(piece))
        elif piece == "*":
            parts.append(star)
        elif name in seen:  # a placeholder that comes again must stand for the same text
            parts.append(f"(?P={name})")
        else:
            parts.append(f"(?P<{name}>{placeholder})")
            seen.add(name)
    return re.compile("".join(parts))
