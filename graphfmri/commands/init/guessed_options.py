"""The options that `graphfmri init` has guessed for a dataset, and those that it must ask for."""

from dataclasses import dataclass, field
from typing import Any

from graphfmri.data.sources.listing import SUBJECT_COLUMNS
from graphfmri.data.table.columns import column_key


@dataclass(frozen=True)
class Question:
    """An option that the files do not settle. The draft has `???` for it, and `text` beside."""

    text: str
    likeliest: object = None
    """The answer with which the survey of the files goes on."""


@dataclass
class Discovery:
    """What the names of the files say about a dataset."""

    options: dict[str, Any]
    """The keys of the `dataset` section in the order of the draft, each a value or a `Question`."""
    remarks: list[str] = field(default_factory=list)
    """Sentences for comments above those."""

    def likeliest_options(self) -> dict[str, Any]:
        """Return the options with each question replaced by its likeliest answer."""
        return {
            key: value.likeliest if isinstance(value, Question) else value
            for key, value in self.options.items()
        }


def subject_option(column: str | None) -> dict[str, Any]:
    """Return the option that names this column of people, or none if it is found without."""
    if column is None or column_key(column) in SUBJECT_COLUMNS:
        return {}
    return {"subject": column}
