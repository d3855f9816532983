# SPDX-License-Identifier: MIT
"""libocm through ctypes, which releases the GIL for each call."""

from __future__ import annotations

import ctypes
import errno
import math
import operator
import os
import time
import weakref
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from typing import NoReturn, SupportsIndex

DEVICE = "/dev/oncilla"
ATTR_THIN = 1 << 1
ATTR_PERSISTENT = 1 << 2
ATTR_ENCRYPT = 1 << 4
MAX_COPIES = 3
MAX_EXPIRE_SECONDS = 36500 * 24 * 3600
INT_MAX = 2**31 - 1


class Attr(ctypes.Structure):
    _fields_ = [(field, c_uint32) for field in ("size", "flags", "copies", "node")]


class Info(ctypes.Structure):
    _fields_ = [("id", c_uint64), ("length", c_uint64), ("unused", c_uint64 * 10)]


class Span(ctypes.Structure):
    _fields_ = [("offset", c_uint64), ("length", c_uint64)]


try:
    lib = ctypes.CDLL("libocm.so.1", use_errno=True)
except OSError as cause:
    raise ImportError(f"{cause}: install libocm, or set LD_LIBRARY_PATH to its directory") from None

lib.ocm_mmap.argtypes = [c_size_t, POINTER(Attr)]
lib.ocm_mmap.restype = c_void_p
lib.ocm_munmap.argtypes = [c_void_p]
lib.ocm_open.argtypes = [c_char_p, c_int, c_uint, c_uint64, POINTER(Attr)]
lib.ocm_unlink.argtypes = [c_char_p]
lib.ocm_expire.argtypes = [c_char_p, c_uint64]
lib.ocm_query.argtypes = [c_int, POINTER(Info), c_size_t]
lib.ocm_release.argtypes = [c_int, c_uint64, c_uint64]
lib.ocm_acquire.argtypes = [c_int, c_uint64, c_uint64]
lib.ocm_atomic_load.argtypes = [c_int, c_uint64, POINTER(c_uint64)]
lib.ocm_fetch_add.argtypes = [c_int, c_uint64, c_uint64, POINTER(c_uint64)]
lib.ocm_compare_swap.argtypes = [c_int, c_uint64, c_uint64, c_uint64, POINTER(c_uint64)]
lib.ocm_wait.argtypes = [c_int, c_uint64, c_uint64, c_int, POINTER(c_uint64)]
lib.ocm_mutex_open.argtypes = [c_int, c_uint64, POINTER(Span)]
lib.ocm_mutex_open.restype = c_void_p
lib.ocm_mutex_lock.argtypes = [c_void_p, c_int]
lib.ocm_mutex_unlock.argtypes = [c_void_p]
lib.ocm_mutex_close.argtypes = [c_void_p]


def error(number: int, name: str | bytes | None) -> OSError:
    # libocm reports a missing or forbidden device as it does a missing or forbidden name.
    if number in (errno.ENOENT, errno.EACCES) and not os.access(DEVICE, os.R_OK | os.W_OK):
        hint = " (is the oncilla module loaded?)" if number == errno.ENOENT else ""
        return OSError(number, os.strerror(number) + hint, DEVICE)
    if name is None:
        return OSError(number, os.strerror(number))
    return OSError(number, os.strerror(number), name)


def check(result: int | None, name: str | bytes | None = None) -> int:
    """Raise errno if a function has returned -1 or NULL."""
    if result is None or result == -1:
        raise error(ctypes.get_errno(), name)
    return result


def integer(what: str, value: SupportsIndex, first: int = 0, last: int = 2**64 - 1) -> int:
    """Refuse a value that ctypes would truncate."""
    number = operator.index(value)
    if not first <= number <= last:
        raise ValueError(f"{what} must be from {first} to {last}, not {number}")
    return number


def attributes(flags: int, copies: int | None) -> Attr:
    wanted = 0 if copies is None else integer("copies", copies, 1, MAX_COPIES)
    return Attr(ctypes.sizeof(Attr), flags, wanted)


def timeouts(seconds: float | None, longest_ms: int) -> Iterator[int]:
    """Yield a timeout in milliseconds for each try, at least one, until the time is up."""
    if seconds is None:
        seconds = math.inf
    if not seconds >= 0:
        raise ValueError(f"timeout must be None or at least 0, not {seconds}")
    deadline = time.monotonic() + seconds
    while True:
        yield math.ceil(min(seconds * 1000, longest_ms))
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            return


def finalize(owner: object, close: Callable[[int], object], value: int) -> Callable[[], object]:
    """Close value when its owner is collected, or when the result is called."""
    finalizer = weakref.finalize(owner, close, value)
    # Exit handlers and daemon threads may still be using it.
    finalizer.atexit = False
    return finalizer


class Handle:
    """A descriptor or pointer that ctypes takes as an argument. A call keeps it open."""

    def __init__(self, value: int, close: Callable[[int], object]) -> None:
        self._as_parameter_ = value
        self.close = finalize(self, close, value)

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle a region or a mutex: open it by name in the other process")
