"""FSL's timing files: three columns without a header, and one file for each condition."""

import glob
import re
from pathlib import Path

from graphfmri.data.table.cells import Row, read_rows
from graphfmri.data.table.numerals import is_numeral, with_plain_numbers
from graphfmri.errors import InputError


def events_at(path: Path, scan: Path, subject: str | None) -> Path | dict[str, Path]:
    """An events table, or timings by condition. A `*` in the name stands for the conditions."""
    before, star, after = path.name.partition("*")
    if not star:
        return {_condition(path, scan, subject): path} if _is_timing(path) else path
    files = sorted(path.parent.glob(f"{glob.escape(before)}*{glob.escape(after)}"))
    if not files:
        raise InputError(f"no file matches {path}. Correct the path of its events.")
    return {file.name.removeprefix(before).removesuffix(after): file for file in files}


def timing_rows(path: Path) -> list[Row]:
    """The rows of a timing file that are no comment, with their numbers written plainly."""
    rows, delimiter = read_rows(path)
    filled = [row for row in rows if row.extent and not row.is_comment]
    return with_plain_numbers(path, filled, delimiter)


def _is_timing(path: Path) -> bool:
    rows = timing_rows(path)
    return not rows or all(map(is_numeral, rows[0].cells[: rows[0].extent]))


def _condition(path: Path, scan: Path, subject: str | None) -> str:
    """The file's name, less the words that number the person or the run."""
    of_scan = re.split(r"[\W_]+", f"{scan.parent.name} {scan.name} {subject}".casefold())
    own = [int(number) for number in re.findall(r"\d+", subject or "")]

    def numbers_a_run(word: str) -> bool:
        if match := re.fullmatch(r"([a-z]*)(\d+)", word):
            is_person = match[1] in ("", "s", "p") and int(match[2]) in own
            return is_person or word in of_scan
        return word == (subject or "").casefold()

    name = re.sub(r"(?i)(?<![a-z])(sub(j|ject)?|ses(sion)?|run)(-[a-z0-9]+|_?\d+)", "", path.stem)
    words = [
        word for word in re.split(r"[-_. ]+", name) if word and not numbers_a_run(word.casefold())
    ]
    return "_".join(words) or "task"
