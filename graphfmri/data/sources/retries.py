"""Downloads that outlast a busy server or a dropped connection."""

import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

from graphfmri.runtime.leftovers import temporary_folder

Result = TypeVar("Result")

PAUSES = (1, 3, 9)
"""The seconds before each further attempt."""
_TIMEOUT = 60
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class GoneError(OSError):
    """The server answers, and says that it does not have the file."""


def download_json(address: str) -> dict[str, Any]:
    """The object at this address."""
    import requests

    def attempt() -> dict[str, Any]:
        reply = requests.get(address, timeout=_TIMEOUT)
        reply.raise_for_status()
        return dict(reply.json())

    return _retried(attempt)


def download_file(address: str, path: Path, checksum: str | None = None) -> None:
    """Put the file at `path`, whole or not at all. `checksum` is as in `sha256:9f86...`."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT)
    with temporary_folder(path.parent) as folder:
        attempt = partial(
            pooch.retrieve, address, checksum, path.name, folder, downloader=downloader
        )
        Path(_retried(attempt)).replace(path)


def _retried(attempt: Callable[[], Result]) -> Result:
    """The result of the first attempt that succeeds. A refusal is final, and is not tried again."""
    import requests

    pauses = list(PAUSES)
    while True:
        try:
            return attempt()
        except requests.HTTPError as error:
            status = error.response.status_code
            if status in _GONE:
                raise GoneError(str(error)) from error
            if not pauses or (status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _BUSY):
                raise
        except (requests.RequestException, ValueError):  # the latter is of a wrong checksum
            if not pauses:
                raise
        time.sleep(pauses.pop(0))
