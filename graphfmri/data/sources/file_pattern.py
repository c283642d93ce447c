"""Files found by a pattern whose placeholders become columns."""

import glob
import re
from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.data.sources.companions import PROCESSING, Companions, entities, stem
from graphfmri.data.sources.dataset import Columns, Dataset
from graphfmri.data.sources.hemisphere_pairs import paired
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.sources.phenotypes import join_phenotypes
from graphfmri.data.sources.timings import events_at
from graphfmri.data.table.columns import natural_key, optional_column, stacked, text_table
from graphfmri.errors import InputError, suggest
from graphfmri.options import ConfigPath

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_WILDCARD = re.compile(r"(\{[A-Za-z_]\w*\}|\*)")


class FilesSource(Dataset):
    """Files found by a pattern."""

    source: Literal["files"] = "files"
    pattern: ConfigPath
    """Such as `data/{subject}/{condition}.mat`; the placeholders become columns."""
    phenotypes: ConfigPath | None = None
    """A table joined on subject, and on session where both have one. With a placeholder, as in
    `{site}/people.csv`, there is one for each."""
    events_files: ConfigPath | None = None
    """Each file's events, with the same placeholders; otherwise `STEM_events.tsv` beside it. For
    FSL's timing files, a `*` stands for the condition."""
    confounds_files: ConfigPath | None = None
    """Each file's confounds, with the same placeholders, such as `data/{subject}/motion.txt`."""

    def list_scans(self, context: Context) -> Listing:
        if self.events_files and not self.events:
            raise InputError(
                "`dataset.events_files` is only read with `dataset.events`. Add `events: {}` to "
                "cut the runs by them, or remove it."
            )
        found = match_pattern(self.pattern)
        for sheet in match_pattern(self.phenotypes) if self.phenotypes else ():
            found.pop(sheet, None)
        if not found:
            raise InputError(
                f"No file matches {self.pattern}. A placeholder or `*` stands for part of one "
                "name, so spell out every folder."
            )
        paths, fields = list(found), list(found.values())
        table = text_table(fields)
        subject = optional_column(table, *filter(None, [self.id_column]), *SUBJECT_COLUMNS)
        notes: tuple[str, ...] = ()
        description = self.pattern.name
        if subject is None:
            description = "one person's files"  # the pattern may spell out their id
            if self.phenotypes or self.subject:
                raise InputError(f"{self.pattern} needs a {{subject}} placeholder. Add one.")
            subject = "subject"
            person = stem(paths[0]) if len(paths) == 1 else "1"
            table = text_table([{subject: person, **row} for row in fields])
            if len(paths) > 1:
                notes = ("The pattern has no {subject}, so all files count as one person's.",)
        for pattern in filter(None, [self.phenotypes, self.events_files, self.confounds_files]):
            _check_placeholders(pattern, fields[0])
        sheets = [_filled(self.phenotypes, row) for row in fields]
        if self.phenotypes:
            table, unmatched = self._joined(table, subject, sheets)
            notes += unmatched
        companions = Companions()

        def scan(row: int) -> Scan:
            given = _filled(self.events_files, fields[row])
            events = events_at(given, paths[row], table[subject].iloc[row]) if given else None
            confounds = _filled(self.confounds_files, fields[row])
            return companions.scan(paths[row], self, events=events, confounds=confounds)

        listing = Listing(
            table,
            list(map(str, paths)),
            str(self.phenotypes or self.pattern),
            description,
            scan,
            prepare=lambda rows: _require_one_version([paths[row] for row in rows], found),
            subject=subject,
            files=tuple(dict.fromkeys(filter(None, sheets))),
            notes=notes,
        )
        return paired(listing, paths, self)

    def folder_of(self, columns: Columns) -> Path:
        sheet = _filled(self.phenotypes, {k: v or "" for k, v in columns.items()})
        return (
            sheet.parent
            if sheet
            else Path(_WILDCARD.split(self.pattern.as_posix())[0] + "_").parent
        )

    def _joined(
        self, table: pd.DataFrame, subject: str, sheets: list[Path | None]
    ) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """Each file with the row of its own table of phenotypes."""
        parts, notes = [], tuple[str, ...]()
        for sheet in dict.fromkeys(filter(None, sheets)):
            own = table[[other == sheet for other in sheets]]
            joined, unmatched = join_phenotypes(own, subject, sheet, self)
            parts.append(joined.set_axis(own.index))
            notes += unmatched
        return stacked(parts).sort_index(), notes


def match_pattern(pattern: Path) -> dict[Path, dict[str, str]]:
    """The files that match, in natural order, with the text that each placeholder stands for."""
    pieces = _WILDCARD.split(pattern.as_posix())
    wildcard = "".join("*" if i % 2 else glob.escape(piece) for i, piece in enumerate(pieces))
    shortest, longest = _regex(pieces, "[^/]+?"), _regex(pieces, "[^/]+")
    found = {}
    # Unlike Path.glob, this skips hidden files, such as the `._` copies that macOS leaves.
    for name in sorted(glob.glob(wildcard), key=natural_key):  # noqa: PTH207
        path = Path(name)
        one, other = shortest.fullmatch(path.as_posix()), longest.fullmatch(path.as_posix())
        if not (one and other) or path.is_dir():
            continue
        if one.groupdict() != other.groupdict():
            raise InputError(
                f"{path} fits the pattern in two ways: {one.groupdict()} and {other.groupdict()}. "
                "Spell out more of the name, or list the files in a table."
            )
        found[path] = one.groupdict()
    return found


def _require_one_version(paths: list[Path], fields: dict[Path, dict[str, str]]) -> None:
    """A `*` can swallow what tells one version of a run from another."""
    seen: dict[object, dict[str, str]] = {}
    for path in paths:
        own = entities(path)
        recording = tuple(value for key, value in own.items() if key not in PROCESSING)
        other = seen.setdefault((*fields[path].values(), *recording), own)
        for key in (key for key in PROCESSING if own.get(key) != other.get(key)):
            raise InputError(
                f"{path} is one of several versions of a run, by `{key}` ({other.get(key)}, "
                f"{own.get(key)}). Spell out one of them in `dataset.pattern`."
            )


def _regex(pieces: list[str], field: str) -> re.Pattern[str]:
    parts = []
    for i, piece in enumerate(pieces):
        if i % 2 == 0:
            parts.append(re.escape(piece))
        elif piece == "*":
            parts.append(field.replace("+", "*"))
        elif piece in pieces[1:i:2]:
            parts.append(f"(?P={piece[1:-1]})")
        else:
            parts.append(f"(?P<{piece[1:-1]}>{field})")
    return re.compile("".join(parts))


def _check_placeholders(pattern: Path, fields: dict[str, str]) -> None:
    for name in _PLACEHOLDER.findall(str(pattern)):
        if name not in fields:
            raise InputError(f"{pattern}: `pattern` has no {{{name}}}. {suggest(name, fields)}")


def _filled(pattern: Path | None, fields: dict[str, str]) -> Path | None:
    return pattern and Path(_PLACEHOLDER.sub(lambda match: fields[match[1]], str(pattern)))
