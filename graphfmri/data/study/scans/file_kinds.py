"""Whether a dataset's files hold series, maps or connectivity matrices."""

from collections import Counter
from typing import cast

from graphfmri.data.study.scans.layout import MATRICES, Kind
from graphfmri.data.study.scans.scan_reader import Header
from graphfmri.errors import InputError, Problems

_IN_WORDS = {"map": "a single map", "series": "a time series", "matrix": "a square matrix"}


def settle_kind(
    headers: dict[str, Header], declared: str | None, problems: Problems
) -> tuple[Kind, dict[str, Header]]:
    """Return the dataset's kind and the headers of the files that fit it. Others go to `problems`.

    `headers` are keyed by how messages name the files, and `declared` is `dataset.kind`. Without
    that or a format that says, most files' shape decides. Matrices are never inferred by their
    shape, which cannot tell r from Fisher's z.
    """
    stated = declared or next(iter(headers.values())).kind
    if declared in MATRICES and all(header.kind == "fisher_z" for header in headers.values()):
        stated = "fisher_z"
    by_shape = {
        place: _kind_by_shape(header, expects_matrix=stated in MATRICES)
        for place, header in headers.items()
    }
    usual = Counter(by_shape.values()).most_common(1)[0][0]
    if stated is None and usual == "matrix":
        example = next(place for place in headers if by_shape[place] == usual)
        raise InputError(
            f"{example} is square and symmetric. Set `dataset.kind` to `matrix`, or to `fisher_z` "
            "for z-transformed correlations."
        )
    kind = cast(Kind, stated or usual)

    wanted = "matrix" if kind in MATRICES else kind
    well_shaped = {}
    for place, header in headers.items():
        if by_shape[place] == wanted:
            well_shaped[place] = header
        else:
            problems.add(f"{place} holds {_wrong_shape(header, by_shape[place], wanted, declared)}")
    fitting = {}
    for place, header in well_shaped.items():
        fault = _fault_as(kind, header)
        if fault:
            problems.add(f"{place} holds {fault}")
        else:
            fitting[place] = header
    return kind, fitting


def _kind_by_shape(header: Header, expects_matrix: bool) -> str:
    """Return `map`, `matrix` or `series`. An asymmetric square is a matrix only if one is due."""
    n_rows, n_columns = header.shape
    if 1 in header.shape:
        return "map"
    if header.symmetric or (expects_matrix and n_rows == n_columns):
        return "matrix"
    return "series"


def _wrong_shape(header: Header, actual: str, wanted: str, declared: str | None) -> str:
    """Return what a file holds in place of the `wanted` kind, with the remedy."""
    n_rows, n_columns = header.shape
    reason = f"`dataset.kind` is {declared}" if declared else "other files differ"
    remedy = "Every file must hold one sample of the same kind."
    if wanted == "matrix" and actual == "map":
        remedy = "Rows of edges go into one file, as `dataset.maps`."
    return (
        f"{n_rows} x {n_columns} values, which is not {_IN_WORDS[wanted]}, but {reason}. {remedy}"
    )


def _fault_as(kind: Kind, header: Header) -> str | None:
    """Return what a file holds that speaks against this kind, with the remedy."""
    if kind == "fisher_z" and header.kind == "matrix":
        return "a matrix that by its own title is no Fisher's z. Set `dataset.kind: matrix`."
    if kind != "fisher_z" and header.kind == "fisher_z":
        return "Fisher's z, unlike other files. Save all as one kind, or pool them as datasets."
    return header.impossible_kinds.get(kind)
