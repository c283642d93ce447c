"""The files and tables that a folder holds."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from graphfmri.data.brain.parcellation import is_surface_atlas
from graphfmri.data.formats.hemisphere_files import SIDES, named_side, other_side
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.regional_files import TEXT_SUFFIXES
from graphfmri.data.formats.surface_files import is_one_hemisphere, is_surface
from graphfmri.data.formats.variables import ARRAY_SUFFIXES
from graphfmri.data.sources.bids_names import stem
from graphfmri.data.sources.listing import SUBJECT_COLUMNS
from graphfmri.data.table.columns import is_number, optional_column
from graphfmri.data.table.roles import PERSON, has_role
from graphfmri.data.table.tables import TABLE_SUFFIXES, read_table
from graphfmri.errors import InputError

Tables = dict[Path, pd.DataFrame]
"""Tables of text, by the file that each was read from."""

_DATA_SUFFIXES = (*TEXT_SUFFIXES, *ARRAY_SUFFIXES, ".nii", ".nii.gz", ".img", ".img.gz")
# Stems such as `my_atlas`, and those under which common atlases are distributed. A bare surname,
# such as `gordon`, could be a participant's.
_ATLAS_NAME = re.compile(
    r"(^|[_-])(labels?|atlas|parcellation|dseg)$"
    r"|^(aal\d*(v\d)?|roi_mni_v\d|bn_atlas_\d+)(_\dmm)?$"
    r"|^(schaefer2018_\d+parcels|harvardoxford-\w+-maxprob).*\dmm$",
    re.IGNORECASE,
)
# Stems such as `sub-1_events`, `README` and SPM's `rp_run1`, but not `sub-1_emotion`.
_NOT_A_SAMPLE = re.compile(
    r"(^|[_-])(events|confounds.*|regressors|motion|outliers|mask|t1w|t2w|boldref|readme|checksums"
    r"|terms|licen[cs]e|trinfo|headmotion)$|^rp_|^spm$",
    re.IGNORECASE,
)
_NUMBERING = re.compile(r"\d+|(?<=sub-)[^_/]+")
"""What differs between the paths of files that there is one of for each person or run."""
_MOST_TABLES_ALIKE = 3
"""More files whose paths differ only in their numbering are signals, and no tables."""
# These two keep `init` quick in a large folder.
_LARGEST_TABLE_BYTES = 20_000_000
_MOST_TABLES = 30


def data_files(folder: Path) -> list[Path]:
    """Return the files, at any depth, that could hold signals or a table."""
    files = list(filter(_may_hold_data, visible_files(folder, "**/*")))
    # SPM keeps an Analyze image's affine in a `.mat` of the same name.
    affines = {path.with_suffix(".mat") for path in files if path.suffix.lower() == ".img"}
    return [path for path in files if path not in affines and not _is_label_image(path)]


def label_image(folder: Path) -> Path | None:
    """Return an image that is named like an atlas: the first in the folder, or the only one below.

    Several in the folders below are likely to be each person's own.
    """
    in_folder = visible_files(folder, "*", _is_label_image)
    if in_folder:
        return in_folder[0]
    one_below = visible_files(folder, "*/*", _is_label_image)
    return one_below[0] if len(one_below) == 1 else None


def surface_atlases(folder: Path) -> list[Path | dict[str, Path]]:
    """Return the surface atlases in the folder or one below, as `parcellation.atlas` takes them.

    That is one CIFTI file, or a left and a right file. Any other single hemisphere is passed over.
    """
    files = [*visible_files(folder, "*"), *visible_files(folder, "*/*")]
    atlases: list[Path | dict[str, Path]] = []
    for path in filter(is_surface_atlas, files):
        other = other_side(path)
        if other and other.is_file():
            if _is_named_for(path, "left"):
                atlases.append({"left": path, "right": other})
        elif path.suffix.lower() == ".nii":  # CIFTI, which can hold both hemispheres
            atlases.append(path)
    return atlases


def without_right_halves(files: list[Path]) -> list[Path]:
    """Return the files less those of right hemispheres, which the left ones bring along."""
    return [
        path for path in files if not (is_one_hemisphere(path) and _is_named_for(path, "right"))
    ]


def read_unknown_table(path: Path) -> pd.DataFrame:
    """Return a table that may list samples or people, whose header has any of the usual names."""
    return read_table(path, ["file", *SUBJECT_COLUMNS, "id"])


def tables_among(files: list[Path]) -> Tables:
    """Return the files that are tables with a header, the least deep first.

    Signals come in numbers, and tables alone: `clinical.csv` is read, but `sub01.csv` is not if
    `sub02.csv` to `sub20.csv` lie beside it.
    """

    def family(path: Path) -> str:
        return _NUMBERING.sub("", path.as_posix())

    paths = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    family_sizes = Counter(map(family, paths))
    paths = [path for path in paths if family_sizes[family(path)] <= _MOST_TABLES_ALIKE]
    paths.sort(key=lambda path: len(path.parts))
    tables = {}
    for path in paths[:_MOST_TABLES]:
        if path.stat().st_size >= _LARGEST_TABLE_BYTES:
            continue
        with suppress(InputError):
            table = read_unknown_table(path)
            has_header = not is_number(table.columns[0])  # an atlas's list starts `1 Precentral_L`
            if has_header:
                tables[path] = table
    return tables


def tables_beside(folder: Path) -> Tables:
    """Return the tables in the folder's parent, where a study often keeps its table of people.

    A table with two or more rows for each person is something else, and is passed over.
    """
    try:
        tables = tables_among(visible_files(folder.parent, "*"))
    except OSError:  # the parent may not be ours to read
        return {}
    return {path: table for path, table in tables.items() if not _repeats_people(table)}


def id_column(table: pd.DataFrame) -> str | None:
    """Return the column whose name says that it holds people, such as `ID` or `Subj_No`."""
    others = (name for name in table if has_role(name, PERSON) or name.lower() == "sub")
    return optional_column(table, *SUBJECT_COLUMNS) or next(others, None)


def _repeats_people(table: pd.DataFrame) -> bool:
    column = id_column(table)
    return bool(column) and table[column].nunique() <= len(table) / 2


def _may_hold_data(path: Path) -> bool:
    is_readable = path.name.lower().endswith(_DATA_SUFFIXES) or is_surface(path)
    return is_readable and not (_NOT_A_SAMPLE.search(stem(path)) or is_surface_atlas(path))


def _is_label_image(path: Path) -> bool:
    """Whether an image is named like an atlas: `my_atlas.nii`, but not `atlas-A_bold.nii`."""
    return is_image(path) and bool(_ATLAS_NAME.search(stem(path)))


def _is_named_for(path: Path, side: str) -> bool:
    return named_side(path) == SIDES.index(side)


def visible_files(
    folder: Path, pattern: str, is_wanted: Callable[[Path], bool] | None = None
) -> list[Path]:
    """Return the matching files, less hidden ones, Office's locks and graphfmri's own results.

    `is_wanted` judges a name before the disk is asked about that file.
    """
    result_folders = {path.parent for path in folder.glob(f"{pattern}/provenance.json")}
    return [
        path
        for path in sorted(filter(is_wanted, folder.glob(pattern)))
        if path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and result_folders.isdisjoint(path.parents)
    ]
