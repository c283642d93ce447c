"""Two files that differ only in their hemisphere are one sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from graphfmri.data.formats.hemisphere_files import SIDES, named_side, other_side
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.surface_files import is_one_hemisphere
from graphfmri.data.sources.dataset import Dataset
from graphfmri.data.sources.listing import Listing, Scan
from graphfmri.data.table.columns import column_key, label_key, optional_column
from graphfmri.errors import InputError

_COLUMNS = ("hemi", "hemisphere")
_SIDE_OF = {"l": 0, "lh": 0, "left": 0, "r": 1, "rh": 1, "right": 1}


def with_other_side(path: Path) -> tuple[Path, Path | None]:
    """Left and right, where the file is one hemisphere and the other lies beside it."""
    if not is_one_hemisphere(path):
        return path, None
    side, other = named_side(path), other_side(path)
    if side is None or other is None:
        raise InputError(
            f"{path} holds one hemisphere, but nothing says which. Give it and the other one a "
            "column `hemi` of L and R, or `hemi-L` and `hemi-R` in their names."
        )
    if path.is_file() and not other.is_file():
        raise InputError(f"{path} lacks its {SIDES[1 - side]} hemisphere: {other.name} is missing.")
    return (other, path) if side else (path, other)


def paired(listing: Listing, files: Sequence[Path | None], dataset: Dataset) -> Listing:
    """With one row for both hemispheres. A row's faults wait until `where` has chosen it."""
    column = optional_column(listing.table, *_COLUMNS)
    in_use = set(map(column_key, [dataset.target or "", *dataset.where]))
    on_surface = any(file and is_one_hemisphere(file) for file in files)
    if not (on_surface or (column and column_key(column) not in in_use)):
        return listing
    records = listing.table.to_dict("records")
    stated = [_SIDE_OF.get(label_key(record.get(column) or "")) for record in records]
    column = column if any(side is not None for side in stated) else None
    own = {column, optional_column(listing.table, "file")}
    facts = [{k: v for k, v in record.items() if k not in own} for record in records]
    groups = _groups(files, stated, facts, optional_column(listing.table, "index"))
    if not on_surface and (len(groups) == len(files) or any(f and is_image(f) for f in files)):
        return listing  # the column is about the people, such as the side of a lesion

    def scan(number: int) -> Scan:
        assert listing.scan is not None
        rows = groups[number]
        if len(rows) == 1:
            found, file = listing.scan(rows[0]), files[rows[0]]
            if file is None or found.right or (on_surface and not is_one_hemisphere(file)):
                return found
            if on_surface and named_side(file) is not None:
                left, right = with_other_side(file)
                return replace(found, data=left, right=right)
            raise InputError(
                f"{file} holds one hemisphere, and no row gives the other. Give both the same "
                "values in every column but `file` and `hemi`, which is L or R."
            )
        left_row, right_row = _left_and_right(rows, files, stated, facts)
        return replace(listing.scan(left_row), right=files[right_row])

    firsts = [rows[0] for rows in groups]
    return replace(
        listing,
        table=listing.table.iloc[firsts].drop(columns=[column] if column else []),
        places=[listing.places[row] for row in firsts],
        scan=scan,
        prepare=lambda rows: listing.prepare([firsts[row] for row in rows]),
    )


def _groups(
    files: Sequence[Path | None], stated: list[int | None], facts: list[dict], index: str | None
) -> list[list[int]]:
    """Rows that belong together: by their files' names, or else by all their other columns."""
    listed, groups = set(files), defaultdict(list)
    for row, file in enumerate(files):
        key: object = row
        is_half = file and (stated[row] is not None or is_one_hemisphere(file))
        if file and is_half and (other := other_side(file)) and other in listed:
            repeated = len(listed) < len(files)
            key = frozenset([file, other]), facts[row][index] if index and repeated else None
        elif stated[row] is not None:
            key = tuple(map(label_key, facts[row].values()))
        groups[key].append(row)
    return [
        together
        for rows in groups.values()
        for together in (
            [[row] for row in rows] if {stated[r] for r in rows} in ({0}, {1}) else [rows]
        )
    ]


def _left_and_right(
    rows: list[int], files: Sequence[Path | None], stated: list[int | None], facts: list[dict]
) -> tuple[int, int]:
    sides = {}
    for row in rows:
        named = named_side(Path(str(files[row])))
        if stated[row] is not None and named not in (None, stated[row]):
            raise InputError(f"the name of {files[row]} and its `hemi` disagree. Correct one.")
        sides[named if stated[row] is None else stated[row]] = row
    if len(rows) > 2 or set(sides) != {0, 1}:
        raise InputError(
            f"{len(rows)} rows are alike but for their hemisphere, so they cannot be paired. Add a "
            "column such as `run` that tells them apart."
        )
    for name, value in facts[sides[0]].items():
        is_position = column_key(name) in ("index", "")
        if label_key(value) != label_key(facts[sides[1]][name]) and not is_position:
            raise InputError(
                f"{files[sides[0]]} and its right hemisphere differ in `{name}`. Make them agree, "
                "or call that column `hemi` if it is the hemisphere."
            )
    return sides[0], sides[1]
