"""Errors that reach the user as a message, without a traceback."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

_PARTICULAR = re.compile(
    r"""
    \S*[/\\]\S*                      # a path
    | \blines?\ \d+                  # a line's number
    | (?<!\S)[^\s`]*\d[^\s`]*(?!\S)  # any other word with a digit, unless it is in backticks
    """,
    re.VERBOSE,
)
_FEWEST_TO_SUM_UP = 3
_MOST_CHOICES_LISTED = 25


class InputError(ValueError):
    """A wrong config or input. Each problem names the file, the line or row, and the remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class ConfoundedError(InputError):
    """A study in which a confound all but determines the target, so that no score could be read."""


class RunError(RuntimeError):
    """The inputs are fine but the machine let the run down: disk, network or a worker."""


class Problems:
    """Collects input errors, so that one pass reports them all."""

    def __init__(self, messages: Iterable[str] = ()) -> None:
        self.messages = list(messages)
        self._n_confounded = 0  # of the messages, those that came from a `ConfoundedError`

    def add(self, *problems: str) -> None:
        """Note these messages, for `raise_any` to raise together."""
        self.messages.extend(problems)

    @contextmanager
    def collect(self, prefix: str = "") -> Iterator[None]:
        """Keep an `InputError` of the block, with the prefix before each problem, and go on."""
        try:
            yield
        except InputError as error:
            self.add(*(prefix + problem for problem in error.problems))
            if isinstance(error, ConfoundedError):
                self._n_confounded += len(error.problems)

    def raise_any(self) -> None:
        """Raise one error with each different problem so far, if there is any.

        It is a `ConfoundedError` if all of them were.
        """
        if self.messages:
            kind = ConfoundedError if self._n_confounded == len(self.messages) else InputError
            raise kind(*_by_cause(list(dict.fromkeys(self.messages))))


def _by_cause(problems: list[str]) -> Iterator[str]:
    """Yield the problems, with four or more that differ only in files and numbers as one.

    A thousand files that each have "116 regions, but the atlas has 100" then take a single line.
    """
    causes = defaultdict(list)
    for problem in problems:
        causes[_PARTICULAR.sub("", problem)].append(problem)
    for first, *others in causes.values():
        if len(others) < _FEWEST_TO_SUM_UP:
            yield from (first, *others)
            continue
        names = ", ".join(_particular(other, first) for other in others[:_FEWEST_TO_SUM_UP])
        yield f"{first} {len(others) + 1} have this problem; the next are {names}."


def _particular(problem: str, like: str) -> str:
    """Return the word that sets a problem apart from another: best its file, with one folder."""
    shared = _PARTICULAR.findall(like)
    distinct = [word for word in _PARTICULAR.findall(problem) if word not in shared]
    paths = [word for word in distinct if "/" in word or "\\" in word]
    word = (paths or distinct or [""])[0]
    folder_and_file = re.split(r"[/\\]", word.strip("():,."))[-2:]
    return "/".join(folder_and_file)


@contextmanager
def advising(remedy: str, kind: type[InputError] = InputError) -> Iterator[None]:
    """Add a remedy, such as a config key, to an error from code that knows of none."""
    try:
        yield
    except kind as error:
        raise InputError(*(f"{problem} {remedy}" for problem in error.problems)) from error


def suggest(name: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest valid name, or else lists the valid ones."""
    by_lowercase: dict[str, str] = {}
    for option in known:
        by_lowercase.setdefault(option.lower(), option)
    nearest = get_close_matches(str(name).lower(), by_lowercase, n=1)
    if nearest:
        return f"Did you mean '{by_lowercase[nearest[0]]}'?"
    return f"Choose from: {list_with_dots(list(by_lowercase.values()), _MOST_CHOICES_LISTED)}."


def list_in_words(names: Iterable[object], conjunction: str = "and") -> str:
    """Return all the names, as in `a, b and c`. There must be at least one."""
    *others, last = map(str, names)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def list_with_count(names: Sequence[object], most: int) -> str:
    """Return the first `most` names and the number of the rest, as in `a, b and 3 more`."""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def list_with_dots(names: Sequence[object], most: int) -> str:
    """Return the first `most` names, as in `a, b, ...`, for a sentence that needs no count."""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown}, ..." if len(names) > most else shown


def counted(count: int, noun: str) -> str:
    """Return the count with its noun, as in `1 sample` and `2 samples`."""
    return f"{count} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    """Return the plural of one of our nouns: `samples`, `families`, `vertices`."""
    stem = noun.replace("ertex", "ertice")
    return re.sub(r"(?<=[^aeiou])y$", "ie", stem) + "s"
