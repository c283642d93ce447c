"""Which names of files and folders may describe a dataset in `report.html`, which holds no ids."""

import re
from collections.abc import Iterable

from graphfmri.data.table.columns import id_key

_VERSION = re.compile(r"\d+(\.\d+){2,}")


def may_name_a_person(name: str, ids: Iterable[str] | None) -> bool:
    """Whether `name` may spell out the id of one of the study's people. In doubt, it does.

    `ids` is None where nothing gives the real ids, so that any name may hold one. An id with
    letters counts anywhere in the name, and a number with any leading zeros: `sub-01` is named by
    `s1` and `rerun_001`, but not by `run12` or by the version in `fmriprep-23.1.0`.
    """
    if ids is None:
        return True
    text = name.casefold()
    numbers = set(map(id_key, re.findall(r"\d+", _VERSION.sub("", text))))
    keys = set(map(id_key, ids))
    return any(key in numbers if key.isdecimal() else key in text for key in keys)
