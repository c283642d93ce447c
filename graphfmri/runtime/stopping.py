"""A scheduler's SIGTERM ends a command as cleanly as Ctrl-C does, and no worker outlives it."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from graphfmri.runtime.leftovers import is_alive

_STATUS = 128 + signal.SIGTERM
_SECONDS_TO_UNWIND = 2
_SECONDS_BETWEEN_LOOKS = 0.5
_tidying: list[Callable[[], None]] = []


@contextmanager
def stopping_cleanly(tidy: Callable[[], None] = lambda: None) -> Iterator[None]:
    """`tidy` runs at the end, also after a SIGTERM, and then once no worker has a task.

    A program that handles the signal itself is left to do so.
    """
    _tidying.append(tidy)
    is_free = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    try:
        if is_free and threading.current_thread() is threading.main_thread():
            with _handling():
                yield
        else:
            yield
    finally:
        tidy()
        _tidying.remove(tidy)


def end_with_parent(parent_pid: int) -> None:
    """Make this worker end when its command does. After SIGKILL, nothing else would tell it."""

    def watch() -> NoReturn:
        while is_alive(parent_pid):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _handling() -> Iterator[None]:
    """Python handles a signal only between two calls, and one call to LAPACK can take minutes. So
    a thread is told of it too, and ends the process if the main one has not."""
    listening, told = socket.socketpair()
    told.setblocking(False)
    earlier = signal.set_wakeup_fd(told.fileno())
    if earlier != -1:  # an event loop has it
        signal.set_wakeup_fd(earlier)
    threading.Thread(target=_watch, args=[listening], daemon=True).start()
    signal.signal(signal.SIGTERM, _unwind)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is _unwind:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.set_wakeup_fd(earlier)
        told.close()


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not interrupt the tidying
    raise SystemExit(_STATUS)  # on its way out, joblib kills the workers that have tasks


def _watch(listening: socket.socket) -> None:
    with listening:
        while signal.SIGTERM not in (numbers := listening.recv(64)):
            if not numbers:
                return
    time.sleep(_SECONDS_TO_UNWIND)
    # A main thread that is deep in a call has given the workers no task. They `end_with_parent`.
    if _tidying:
        for tidy in _tidying[::-1]:
            tidy()
        os._exit(_STATUS)
