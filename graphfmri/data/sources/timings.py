"""FSL's timing files: three columns without a header, and one file for each condition."""

import glob
import re
from pathlib import Path

from graphfmri.data.table.cells import Row, read_rows
from graphfmri.data.table.numerals import is_numeral, with_plain_numbers
from graphfmri.errors import InputError

_NUMBERING = re.compile(r"(?i)(?<![a-z])(sub(j|ject)?|ses(sion)?|run)(-[a-z0-9]+|_?\d+)")
"""Parts of a name such as `sub-01`, `session_2` and `run1`."""


def events_at(path: Path, scan: Path, subject: str | None) -> Path | dict[str, Path]:
    """Return `path` if it is an events table, or else FSL's timing files by their condition.

    A `*` in the name stands for the condition: `run1_*.txt` gives `faces` for `run1_faces.txt`.
    Without one, the condition is guessed from the name, with the help of `scan` and `subject`.
    """
    before, star, after = path.name.partition("*")
    if not star:
        if _is_timing_file(path):
            return {_condition_in_name(path, scan, subject): path}
        return path
    files = sorted(path.parent.glob(f"{glob.escape(before)}*{glob.escape(after)}"))
    if not files:
        raise InputError(f"no file matches {path}. Correct the path of its events.")
    return {file.name.removeprefix(before).removesuffix(after): file for file in files}


def timing_rows(path: Path) -> list[Row]:
    """Return a timing file's rows, less blanks and comments, with their numbers written plainly."""
    rows, delimiter = read_rows(path)
    filled = [row for row in rows if row.extent and not row.is_comment]
    return with_plain_numbers(path, filled, delimiter)


def _is_timing_file(path: Path) -> bool:
    """Whether the file is empty or starts with numbers: `4 12 1`, but not `onset duration`."""
    rows = timing_rows(path)
    if not rows:
        return True
    first = rows[0]
    return all(map(is_numeral, first.cells[: first.extent]))


def _condition_in_name(path: Path, scan: Path, subject: str | None) -> str:
    """Return a timing file's name, less the words that number the person or the run.

    Those would give each scan a condition of its own. For the person `01`, `s01_run1_2back.txt`
    gives `2back`, while `level2.txt` keeps its number. If no word is left, it is `task`.
    """
    words_of_scan = re.split(r"[\W_]+", f"{scan.parent.name} {scan.name} {subject}".casefold())
    numbers_in_id = [int(number) for number in re.findall(r"\d+", subject or "")]

    def names_the_scan(word: str) -> bool:
        numbered = re.fullmatch(r"([a-z]*)(\d+)", word)
        if not numbered:
            return word == (subject or "").casefold()
        letters, digits = numbered.groups()
        is_person = letters in ("", "s", "p") and int(digits) in numbers_in_id
        return is_person or word in words_of_scan

    words = re.split(r"[-_. ]+", _NUMBERING.sub("", path.stem))
    kept = [word for word in words if word and not names_the_scan(word.casefold())]
    return "_".join(kept) or "task"
