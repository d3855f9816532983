# SPDX-License-Identifier: MIT
"""The mutex of oncillasync(7).

Each thread has a libocm handle of its own. Closing the handle is the only way to unlock
without declaring the data consistent, and that is safe only if no other thread is using it.
"""

from __future__ import annotations

import ctypes
import errno
import os
import threading
from collections.abc import Callable

from ._libocm import Handle, Span, check, error, lib, timeouts

# Signals do not end ocm_mutex_lock(), and Python runs their handlers only between calls.
SIGNAL_CHECK_MS = 200


class ThreadState(threading.local):
    handle: Handle
    pid: int | None = None  # of the process that opened the handle; None once it is closed
    held = False


class Mutex:
    """A lock among threads, processes and nodes, from Region.mutex(). It is not recursive."""

    def __init__(self, region: Handle, name: str | bytes, offset: int, guarded: Span,
                 repair: Callable[[], object] | None) -> None:
        self._region = region
        self._name = name
        self._offset = offset
        self._guarded = guarded
        self._repair = repair
        self._thread = ThreadState()
        self._open()

    def _open(self) -> None:
        pointer = check(lib.ocm_mutex_open(self._region, self._offset, self._guarded), self._name)
        self._thread.handle = Handle(pointer, lib.ocm_mutex_close)
        self._thread.held = False
        self._thread.pid = os.getpid()

    def _close(self) -> None:
        self._thread.pid = None
        self._thread.handle.close()

    def _lock(self, timeout: float | None) -> int:
        """Return 0 or an errno."""
        for timeout_ms in timeouts(timeout, SIGNAL_CHECK_MS):
            if not lib.ocm_mutex_lock(self._thread.handle, timeout_ms):
                return 0
            if ctypes.get_errno() != errno.ETIMEDOUT:
                break
        return ctypes.get_errno()

    def lock(self, timeout: float | None = None) -> None:
        """Lock, and acquire the guarded bytes. After an exception it has not locked.

        Raises TimeoutError after timeout seconds. If the last holder died, it calls repair,
        or without one raises OSError with EOWNERDEAD. So does every lock until a repair returns.
        """
        thread = self._thread
        if thread.pid != os.getpid():
            self._open()
        if thread.held:
            raise error(errno.EDEADLK, self._name)

        ctypes.set_errno(0)
        try:
            status = self._lock(timeout)
        except BaseException:
            # A signal's handler has raised, perhaps just after the call that took the lock.
            if ctypes.get_errno() != errno.EOWNERDEAD:
                lib.ocm_mutex_unlock(thread.handle)
            self._close()
            raise

        try:
            thread.held = status in (0, errno.EOWNERDEAD)
            if status == errno.EOWNERDEAD and self._repair is not None:
                self._repair()
            elif status:
                raise error(status, self._name)
        except BaseException:
            if status != errno.ETIMEDOUT:
                self._close()
            raise

    def unlock(self) -> None:
        """Release the guarded bytes, and unlock."""
        thread = self._thread
        if thread.pid != os.getpid() or not thread.held:
            raise error(errno.EPERM, self._name)
        thread.held = False
        if lib.ocm_mutex_unlock(thread.handle):
            status = ctypes.get_errno()
            self._close()
            raise error(status, self._name)

    def __enter__(self) -> None:
        self.lock()

    def __exit__(self, *exception: object) -> None:
        self.unlock()
