"""The cache holds participants' data, so only its owner may read it, or a group that is named."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from graphfmri.errors import InputError

GROUP_VARIABLE = "GRAPHFMRI_CACHE_GROUP"

_OWNERS_FOLDER_MODE = 0o700
_OWNERS_FILE_MODE = 0o600
_GROUPS_FOLDER_MODE = 0o2770  # with the setgid bit, so that new files belong to the group
_GROUPS_FILE_MODE = 0o660


def sharing_group() -> str | None:
    """Return the Unix group with which the user shares the cache, if any."""
    return os.environ.get(GROUP_VARIABLE) or None


def make_private_folder(folder: Path, group: str | None) -> None:
    """Make a folder for its owner and `group` alone. An existing one is closed too, if ours."""
    folder.mkdir(mode=_OWNERS_FOLDER_MODE, parents=True, exist_ok=True)
    mode = _GROUPS_FOLDER_MODE if group else _OWNERS_FOLDER_MODE
    has_mode = stat.S_IMODE(folder.stat().st_mode) == mode
    if has_mode and (not group or folder.group() == group):
        return
    if group:
        _give_to_group(folder, group)
    with suppress(OSError):  # it is someone else's, or its file system has no modes
        folder.chmod(mode)


def _give_to_group(folder: Path, group: str) -> None:
    try:
        shutil.chown(folder, group=group)
    except (LookupError, PermissionError) as error:
        raise InputError(
            f"{folder} cannot be given to the group '{group}' ({error}). Set {GROUP_VARIABLE} to a "
            "group that you and the folder's owner are in."
        ) from None


def create_private_file(path: Path, group: str | None) -> BinaryIO:
    """Return a new file for its owner and `group` alone, open for writing."""
    path.touch(mode=_OWNERS_FILE_MODE)
    if group:
        path.chmod(_GROUPS_FILE_MODE)  # unlike `touch`, this is not narrowed by the umask
    return path.open("wb")
