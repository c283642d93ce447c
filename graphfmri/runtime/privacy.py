"""The cache holds participants' data, so only its owner may read it, or a group that is named."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from graphfmri.errors import InputError

GROUP = "GRAPHFMRI_CACHE_GROUP"


def sharing_group() -> str | None:
    return os.environ.get(GROUP) or None


def make_folder(folder: Path, group: str | None) -> None:
    """One that is there already is closed too, if it is ours."""
    mode = 0o2770 if group else 0o700
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o7777 == mode and (not group or folder.group() == group):
        return
    try:
        if group:
            shutil.chown(folder, group=group)
    except (LookupError, PermissionError) as error:
        raise InputError(
            f"{folder} cannot be given to the group '{group}' ({error}). Set {GROUP} to a group "
            "that you and the folder's owner are in."
        ) from None
    with suppress(OSError):  # it is someone else's, or its file system has no modes
        folder.chmod(mode)


def create(path: Path, group: str | None) -> BinaryIO:
    path.touch(mode=0o600)
    if group:
        path.chmod(0o660)
    return path.open("wb")
