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
_TIMEOUT_SECONDS = 60  # of silence, so a large file may take longer
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class GoneError(OSError):
    """The server answers, and says that it does not have the file."""


def download_json(address: str) -> dict[str, Any]:
    """Return the JSON object at this address."""
    import requests

    def attempt() -> dict[str, Any]:
        reply = requests.get(address, timeout=_TIMEOUT_SECONDS)
        reply.raise_for_status()
        return dict(reply.json())

    return _retried(attempt)


def download_file(address: str, path: Path, checksum: str | None = None) -> None:
    """Put the file at `path`, whole or not at all. `checksum` is as in `sha256:9f86...`."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    with temporary_folder(path.parent) as folder:
        attempt = partial(
            pooch.retrieve,
            address,
            known_hash=checksum,
            fname=path.name,
            path=folder,
            downloader=downloader,
        )
        Path(_retried(attempt)).replace(path)


def _retried(attempt: Callable[[], Result]) -> Result:
    """Return the result of the first attempt that succeeds, or raise the last one's error.

    A busy or failing server (429, 503) is tried again. A refusal (403) is final, and a file that
    is not there (404) raises `GoneError`.
    """
    import requests

    pauses = list(PAUSES)
    while True:
        try:
            return attempt()
        except requests.HTTPError as error:
            status = error.response.status_code
            if status in _GONE:
                raise GoneError(str(error)) from error
            may_pass = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _BUSY
            if not (pauses and may_pass):
                raise
        except (requests.RequestException, ValueError):  # a wrong checksum is a ValueError
            if not pauses:
                raise
        time.sleep(pauses.pop(0))
