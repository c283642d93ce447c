"""The files and tables that a folder holds."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd

from graphfmri.data.brain.surface_atlases import is_surface_atlas
from graphfmri.data.formats.hemisphere_files import named_side, other_side
from graphfmri.data.formats.nifti import is_image
from graphfmri.data.formats.regional_files import TEXT_SUFFIXES
from graphfmri.data.formats.surface_files import is_one_hemisphere, is_surface
from graphfmri.data.formats.variables import ARRAY_SUFFIXES
from graphfmri.data.sources.companions import stem
from graphfmri.data.sources.listing import SUBJECT_COLUMNS
from graphfmri.data.table.columns import is_number, optional_column
from graphfmri.data.table.roles import PERSON, has_role
from graphfmri.data.table.tables import TABLE_SUFFIXES, read_table
from graphfmri.errors import InputError

Tables = dict[Path, pd.DataFrame]

_DATA_SUFFIXES = (*TEXT_SUFFIXES, *ARRAY_SUFFIXES, ".nii", ".nii.gz", ".img", ".img.gz")
_ATLAS_NAME = re.compile(r"(^|[_-])(labels?|atlas|parcellation|dseg)$", re.IGNORECASE)
_NOT_A_SAMPLE = re.compile(
    r"(^|[_-])(events|confounds.*|regressors|motion|outliers|mask|t1w|t2w|boldref|readme|checksums"
    r"|terms|licen[cs]e|trinfo|headmotion)$|^rp_|^spm$",
    re.IGNORECASE,
)
_LARGEST_TABLE_BYTES = 20_000_000
_MOST_TABLES, _MOST_ALIKE = 30, 3


def data_files(folder: Path) -> list[Path]:
    """All that could hold signals or a table."""
    files = [
        path
        for path in _visible(folder, "**/*")
        if (path.name.lower().endswith(_DATA_SUFFIXES) or is_surface(path))
        and not (_NOT_A_SAMPLE.search(stem(path)) or is_surface_atlas(path))
    ]
    pairs = {path.with_suffix(".mat") for path in files if path.suffix.lower() == ".img"}
    return [path for path in files if path not in pairs and not is_label_image(path)]


def is_label_image(path: Path) -> bool:
    return is_image(path) and bool(_ATLAS_NAME.search(stem(path)))


def label_image(folder: Path) -> Path | None:
    return next(filter(is_label_image, _visible(folder, "*")), None)


def surface_atlases(folder: Path) -> list[Path | dict[str, Path]]:
    """As `parcellation.atlas` takes them."""
    files = [path for depth in ("*", "*/*") for path in _visible(folder, depth)]
    found: list[Path | dict[str, Path]] = []
    for path in filter(is_surface_atlas, files):
        other = other_side(path)
        if other and other.is_file():
            if named_side(path) == 0:
                found.append({"left": path, "right": other})
        elif path.suffix.lower() == ".nii":  # CIFTI, which can hold both hemispheres
            found.append(path)
    return found


def without_right_halves(files: list[Path]) -> list[Path]:
    """A left hemisphere's file brings the right one's along."""
    return [path for path in files if not (is_one_hemisphere(path) and named_side(path) == 1)]


def tables_among(files: list[Path]) -> Tables:
    """Those with a header, the least deep first. Signals come in numbers, and tables alone."""

    def family(path: Path) -> str:
        return re.sub(r"\d+|(?<=sub-)[^_/]+", "", path.as_posix())

    paths = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    sizes, tables = Counter(map(family, paths)), {}
    paths = [path for path in paths if sizes[family(path)] <= _MOST_ALIKE]
    for path in sorted(paths, key=lambda path: len(path.parts))[:_MOST_TABLES]:
        if path.stat().st_size < _LARGEST_TABLE_BYTES:
            with suppress(InputError):
                table = read_table(path, ["file", *SUBJECT_COLUMNS, "id"])
                if not all(map(is_number, table.columns)):
                    tables[path] = table
    return tables


def tables_beside(folder: Path) -> Tables:
    """A study's tables often lie next to its folder of scans."""
    try:
        tables = tables_among(_visible(folder.parent, "*"))
    except OSError:
        return {}
    return {
        path: table
        for path, table in tables.items()
        if not (column := id_column(table)) or 2 * table[column].nunique() > len(table)
    }


def id_column(table: pd.DataFrame) -> str | None:
    named = (name for name in table if has_role(name, PERSON) or name.lower() == "sub")
    return optional_column(table, *SUBJECT_COLUMNS) or next(named, None)


def _visible(folder: Path, pattern: str) -> list[Path]:
    """The files, less hidden ones and the results of earlier runs."""
    results = {path.parent for path in folder.glob(f"{pattern}/provenance.json")}
    return [
        path
        for path in sorted(folder.glob(pattern))
        if path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        and results.isdisjoint(path.parents)
    ]
