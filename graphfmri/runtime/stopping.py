"""A scheduler's SIGTERM ends a command as cleanly as Ctrl-C does, and no worker outlives it.

The signal becomes a `SystemExit` in the main thread, so that `with` and `finally` tidy up as usual.
But Python handles a signal only between two calls, and one call to LAPACK can take minutes. So a
second thread is told of it too, and tidies up and ends the process if the main one has not.
"""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from graphfmri.runtime.leftovers import is_alive

_EXIT_STATUS = 128 + signal.SIGTERM  # what a shell reports of a process that the signal killed
_SECONDS_TO_UNWIND = 2
_SECONDS_BETWEEN_LOOKS = 0.5
_NO_WAKEUP_FILE = -1

_pending_tidying: list[Callable[[], None]] = []
"""The `tidy` of each `stopping_cleanly` that has not ended, the outermost first."""


@contextmanager
def stopping_cleanly(tidy: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Call `tidy` at the end of the `with`. After a SIGTERM, that is once no worker has a task.

    A program that handles the signal itself is left to do so.
    """
    _pending_tidying.append(tidy)
    is_unhandled = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    may_set_handlers = threading.current_thread() is threading.main_thread()
    try:
        if is_unhandled and may_set_handlers:
            with _handling_sigterm():
                yield
        else:
            yield
    finally:
        tidy()
        _pending_tidying.remove(tidy)


def end_with_parent(parent_pid: int) -> None:
    """Make this worker end when its command does. After SIGKILL, nothing else would tell it."""

    def watch() -> NoReturn:
        while is_alive(parent_pid):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _handling_sigterm() -> Iterator[None]:
    """Turn SIGTERM into `SystemExit`, with a second thread that stands by."""
    # The interpreter writes each signal's number to the wakeup file at once, even during a call.
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    earlier_wakeup_file = signal.set_wakeup_fd(sender.fileno())
    if earlier_wakeup_file != _NO_WAKEUP_FILE:  # an event loop has it, and keeps it
        signal.set_wakeup_fd(earlier_wakeup_file)
    threading.Thread(target=_exit_if_stuck, args=[receiver], daemon=True).start()
    signal.signal(signal.SIGTERM, _unwind)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is _unwind:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.set_wakeup_fd(earlier_wakeup_file)
        sender.close()


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not interrupt the tidying
    raise SystemExit(_EXIT_STATUS)  # on its way out, joblib kills the workers that have tasks


def _exit_if_stuck(receiver: socket.socket) -> None:
    """After a SIGTERM, tidy up and end the process, unless the main thread soon tidies up."""
    if not _wait_for_sigterm(receiver):
        return
    time.sleep(_SECONDS_TO_UNWIND)
    # A main thread that is deep in a call has given the workers no task. They `end_with_parent`.
    if _pending_tidying:
        innermost_first = _pending_tidying[::-1]  # a copy, since the main thread may yet wake
        for tidy in innermost_first:
            tidy()
        os._exit(_EXIT_STATUS)


def _wait_for_sigterm(receiver: socket.socket) -> bool:
    """Return True when the signal arrives, or False when the sender is closed without it."""
    with receiver:
        while True:
            signal_numbers = receiver.recv(64)  # one byte for each signal
            if not signal_numbers:
                return False
            if signal.SIGTERM in signal_numbers:
                return True
