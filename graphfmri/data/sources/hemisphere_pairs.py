"""Two files that differ only in their hemisphere are one sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from graphfmri.data.formats.hemisphere_files import SIDES, named_side, other_side
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.surface_files import is_one_hemisphere
from graphfmri.data.sources.dataset import Dataset, RowCells
from graphfmri.data.sources.listing import Listing, Scan
from graphfmri.data.table.columns import column_key, label_key, optional_column
from graphfmri.errors import InputError

# Sides are positions in `SIDES`, as `named_side` gives them.
_LEFT = 0
_RIGHT = 1
_SIDE_COLUMNS = ("hemi", "hemisphere")
_SIDE_OF_LABEL = {
    **dict.fromkeys(["l", "lh", "left"], _LEFT),
    **dict.fromkeys(["r", "rh", "right"], _RIGHT),
}


def with_other_side(path: Path) -> tuple[Path, Path | None]:
    """Return the left and the right file if `path` is one hemisphere, or else `path` and None."""
    if not is_one_hemisphere(path):
        return path, None
    side = named_side(path)
    other = other_side(path)
    if side is None or other is None:
        raise InputError(
            f"{path} holds one hemisphere, but nothing says which. Give it and the other one a "
            "column `hemi` of L and R, or `hemi-L` and `hemi-R` in their names."
        )
    if path.is_file() and not other.is_file():
        raise InputError(f"{path} lacks its {SIDES[1 - side]} hemisphere: {other.name} is missing.")
    return (path, other) if side == _LEFT else (other, path)


def with_hemispheres_paired(
    listing: Listing, files: Sequence[Path | None], dataset: Dataset
) -> Listing:
    """Return the listing with one row for both hemispheres of a scan. `files` has each row's file.

    Surface files of one hemisphere are always paired. Regional files are paired by a column `hemi`
    of L and R, if some rows are alike but for it. Where the config predicts or selects by that
    column, or the files are volumes, it is about the people, such as the side of a lesion.

    A faulty pair is refused only when its scan is asked for, since `where` may leave it out.
    """
    side_column = optional_column(listing.table, *_SIDE_COLUMNS)
    columns_in_use = set(map(column_key, [dataset.target or "", *dataset.where]))
    may_name_sides = side_column and column_key(side_column) not in columns_in_use
    on_surface = any(file and is_one_hemisphere(file) for file in files)
    if not (on_surface or may_name_sides):
        return listing
    halves = _Halves.of(listing.table, files, side_column)
    groups = halves.groups()
    if not on_surface:
        has_pairs = len(groups) < len(files)
        if not has_pairs or any(file and is_image(file) for file in files):
            return listing

    def scan(position: int) -> Scan:
        assert listing.scan is not None
        rows = groups[position]
        if len(rows) == 1:
            return _with_unlisted_half(listing.scan(rows[0]), files[rows[0]], on_surface)
        left_row, right_row = halves.left_and_right(rows)
        return replace(listing.scan(left_row), right=files[right_row])

    first_rows = [rows[0] for rows in groups]
    dropped = [halves.side_column] if halves.side_column else []
    return replace(
        listing,
        table=listing.table.iloc[first_rows].drop(columns=dropped),
        row_names=[listing.row_names[row] for row in first_rows],
        scan=scan,
        prepare=lambda rows: listing.prepare([first_rows[row] for row in rows]),
    )


def _with_unlisted_half(scan: Scan, file: Path | None, on_surface: bool) -> Scan:
    """Return the scan of a row without a partner: as it is, or with the other side by its name."""
    is_whole = file is None or scan.right or (on_surface and not is_one_hemisphere(file))
    if is_whole:
        return scan
    if file and on_surface and named_side(file) is not None:
        left, right = with_other_side(file)
        return replace(scan, data=left, right=right)
    raise InputError(
        f"{file} holds one hemisphere, and no row gives the other. Give both the same "
        "values in every column but `file` and `hemi`, which is L or R."
    )


@dataclass(frozen=True)
class _Halves:
    """The rows of a table that may each be one hemisphere. Each list has an entry for each row."""

    files: Sequence[Path | None]
    stated_sides: list[int | None]
    """The side that `side_column` gives, whatever the file's name says."""
    other_cells: list[RowCells]
    """All cells but the file and the side."""
    side_column: str | None
    """None unless some row has a side in it."""
    index_column: str | None

    @classmethod
    def of(cls, table: pd.DataFrame, files: Sequence[Path | None], side_column: str | None) -> Self:
        records = table.to_dict("records")
        labels = [label_key(record.get(side_column) or "") for record in records]
        stated_sides = [_SIDE_OF_LABEL.get(label) for label in labels]
        if all(side is None for side in stated_sides):
            side_column = None
        differing = {side_column, optional_column(table, "file")}
        return cls(
            files=files,
            stated_sides=stated_sides,
            other_cells=[
                {name: cell for name, cell in record.items() if name not in differing}
                for record in records
            ],
            side_column=side_column,
            index_column=optional_column(table, "index"),
        )

    def groups(self) -> list[list[int]]:
        """Return the rows of each scan: by their files' names, or else by all their other cells.

        `lh.rest.mgz` goes with `rh.rest.mgz`. `a.csv` goes with `b.csv` if one is L, the other is
        R, and their rows are otherwise alike; two such rows that are both L stay apart.
        """
        listed_files = set(self.files)
        rows_by_scan = defaultdict(list)
        for row in range(len(self.files)):
            rows_by_scan[self._scan_key(row, listed_files)].append(row)
        groups = []
        for rows in rows_by_scan.values():
            sides = {self.stated_sides[row] for row in rows}
            if sides in ({_LEFT}, {_RIGHT}):
                groups += [[row] for row in rows]
            else:
                groups.append(rows)
        return groups

    def _scan_key(self, row: int, listed_files: set[Path | None]) -> object:
        """Return something that is equal for the two halves of one scan."""
        file = self.files[row]
        has_stated_side = self.stated_sides[row] is not None
        if file and (has_stated_side or is_one_hemisphere(file)):
            other = other_side(file)
            if other and other in listed_files:
                # Where rows share a file, `index` tells that file's samples apart.
                rows_share_files = len(listed_files) < len(self.files)
                index = None
                if self.index_column and rows_share_files:
                    index = self.other_cells[row][self.index_column]
                return frozenset([file, other]), index
        if has_stated_side:
            return tuple(map(label_key, self.other_cells[row].values()))
        return row

    def left_and_right(self, rows: list[int]) -> tuple[int, int]:
        """Return a group's left and right row. Refuse any group but one of each, which agree."""
        row_of_side = {self._side(row): row for row in rows}
        if len(rows) > 2 or set(row_of_side) != {_LEFT, _RIGHT}:
            raise InputError(
                f"{len(rows)} rows are alike but for their hemisphere, so they cannot be paired. "
                "Add a column such as `run` that tells them apart."
            )
        left = row_of_side[_LEFT]
        right = row_of_side[_RIGHT]
        for name, cell in self.other_cells[left].items():
            numbers_the_rows = column_key(name) in ("index", "")
            if label_key(cell) != label_key(self.other_cells[right][name]) and not numbers_the_rows:
                raise InputError(
                    f"{self.files[left]} and its right hemisphere differ in `{name}`. Make them "
                    "agree, or call that column `hemi` if it is the hemisphere."
                )
        return left, right

    def _side(self, row: int) -> int | None:
        """Return a row's side by its cell or its file's name, which must not disagree."""
        named = named_side(Path(str(self.files[row])))
        stated = self.stated_sides[row]
        if stated is None:
            return named
        if named not in (None, stated):
            raise InputError(f"the name of {self.files[row]} and its `hemi` disagree. Correct one.")
        return stated
