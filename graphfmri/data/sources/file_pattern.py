"""Files found by a pattern whose placeholders become columns."""

from pathlib import Path
from typing import Literal

import pandas as pd

from graphfmri.data.sources.bids_names import PROCESSING, entities, stem
from graphfmri.data.sources.companions import Companions
from graphfmri.data.sources.dataset import Dataset, RowCells
from graphfmri.data.sources.hemisphere_pairs import with_hemispheres_paired
from graphfmri.data.sources.ids_in_names import may_name_a_person
from graphfmri.data.sources.listing import SUBJECT_COLUMNS, Context, Listing, Scan
from graphfmri.data.sources.phenotypes import join_phenotypes
from graphfmri.data.sources.placeholders import (
    Fields,
    fill_pattern,
    fixed_folder,
    match_pattern,
    require_known_placeholders,
)
from graphfmri.data.sources.timings import events_at
from graphfmri.data.table.columns import optional_column, stacked, text_table
from graphfmri.errors import InputError
from graphfmri.options import ConfigPath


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
        fields_by_file = self._matching_files()
        paths = list(fields_by_file)
        fields = list(fields_by_file.values())
        table = text_table(fields)
        subject = optional_column(table, *filter(None, [self.id_column]), *SUBJECT_COLUMNS)
        notes: tuple[str, ...] = ()
        description = self._description(ids=set(table[subject]) if subject else None)
        if subject is None:
            subject = "subject"
            table, notes = self._table_of_one_person(paths, fields)
        for pattern in filter(None, [self.phenotypes, self.events_files, self.confounds_files]):
            require_known_placeholders(pattern, fields[0])
        people_files = [fill_pattern(self.phenotypes, row_fields) for row_fields in fields]
        if self.phenotypes:
            table, notes_on_unmatched = self._with_phenotypes(table, subject, people_files)
            notes += notes_on_unmatched
        companions = Companions()

        def scan(row: int) -> Scan:
            events_file = fill_pattern(self.events_files, fields[row])
            events = None
            if events_file:
                events = events_at(events_file, scan=paths[row], subject=table[subject].iloc[row])
            confounds = fill_pattern(self.confounds_files, fields[row])
            return companions.scan(paths[row], self, events=events, confounds=confounds)

        listing = Listing(
            table=table,
            row_names=list(map(str, paths)),
            table_name=str(self.phenotypes or self.pattern),
            description=description,
            scan=scan,
            prepare=lambda rows: _require_one_version([paths[row] for row in rows], fields_by_file),
            subject=subject,
            files=tuple(dict.fromkeys(filter(None, people_files))),
            notes=notes,
        )
        return with_hemispheres_paired(listing, paths, self)

    def folder_of(self, row: RowCells) -> Path:
        fields = {name: cell or "" for name, cell in row.items()}
        people_file = fill_pattern(self.phenotypes, fields)
        return people_file.parent if people_file else fixed_folder(self.pattern)

    def _description(self, ids: set[str] | None) -> str:
        """Return how the report names the data. `ids` is None if the pattern has no {subject}."""
        # What the names of several people's files have in common is no one's id.
        is_of_one_person = ids is None or len(ids) == 1
        if is_of_one_person and may_name_a_person(self.pattern.name, ids):
            return "one person's files"
        return self.pattern.name

    def _matching_files(self) -> dict[Path, Fields]:
        """Return the files that match `pattern`, less any table of phenotypes among them."""
        fields_by_file = match_pattern(self.pattern)
        if self.phenotypes:
            for people_file in match_pattern(self.phenotypes):
                fields_by_file.pop(people_file, None)
        if not fields_by_file:
            raise InputError(
                f"No file matches {self.pattern}. A placeholder or `*` stands for part of one "
                "name, so spell out every folder."
            )
        return fields_by_file

    def _table_of_one_person(
        self, paths: list[Path], fields: list[Fields]
    ) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """Return the table for a pattern without {subject}, with that column added, and notes."""
        if self.phenotypes or self.subject:
            raise InputError(f"{self.pattern} needs a {{subject}} placeholder. Add one.")
        if len(paths) == 1:
            return text_table([{"subject": stem(paths[0]), **fields[0]}]), ()
        table = text_table([{"subject": "1", **row_fields} for row_fields in fields])
        return table, ("The pattern has no {subject}, so all files count as one person's.",)

    def _with_phenotypes(
        self, table: pd.DataFrame, subject: str, people_files: list[Path | None]
    ) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """Return the table with row i joined to `people_files[i]`, and notes on unmatched ids."""
        joined_parts = []
        notes: tuple[str, ...] = ()
        for people_file in dict.fromkeys(filter(None, people_files)):
            part = table[[other == people_file for other in people_files]]
            joined, notes_on_unmatched = join_phenotypes(part, subject, people_file, self)
            joined_parts.append(joined.set_axis(part.index))
            notes += notes_on_unmatched
        return stacked(joined_parts).sort_index(), notes


def _require_one_version(paths: list[Path], fields_by_file: dict[Path, Fields]) -> None:
    """Refuse files that differ only in how they were processed, where a `*` has hidden that.

    `{subject}_*.tsv` may match `sub-1_run-1.tsv` and `sub-1_run-2.tsv`, but not both
    `sub-1_atlas-A.tsv` and `sub-1_atlas-B.tsv`.
    """
    first_of_run: dict[tuple[str, ...], dict[str, str]] = {}
    for path in paths:
        parts = entities(path)
        recording = [value for key, value in parts.items() if key not in PROCESSING]
        run = (*fields_by_file[path].values(), *recording)
        first = first_of_run.setdefault(run, parts)
        for key in PROCESSING:
            if parts.get(key) != first.get(key):
                raise InputError(
                    f"{path} is one of several versions of a run, by `{key}` ({first.get(key)}, "
                    f"{parts.get(key)}). Spell out one of them in `dataset.pattern`."
                )
