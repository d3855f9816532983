# SPDX-License-Identifier: MIT
"""Named regions, which any node can open."""

from __future__ import annotations

import ctypes
import errno
import math
import mmap
import os
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike, NDArray

from ._array import Layout, Order, Shape
from ._libocm import (ATTR_PERSISTENT, INT_MAX, MAX_EXPIRE_SECONDS, Handle, Info, Span,
                      attributes, check, error, integer, lib, timeouts)
from ._mutex import Mutex


class Region:
    """A named region, from create() or open(). Offsets and lengths are in bytes.

    A length of None reaches to the end. Atomics act on the donor's unsigned 64-bit word at
    an offset that is a multiple of 8, and not on this node's cached page.
    """

    def __init__(self, fd: int, name: str | bytes, writable: bool) -> None:
        handle = Handle(fd, os.close)
        info = Info()
        check(lib.ocm_query(handle, info, ctypes.sizeof(info)), name)
        self.name = name
        self.size: int = info.length
        self.writable = writable

        mapping: mmap.mmap | bytearray | bytes
        if self.size:
            access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
            mapping = mmap.mmap(fd, self.size, access=access)
        else:
            mapping = bytearray() if writable else b""
        self._state: tuple[Handle, memoryview] | None = handle, memoryview(mapping)

    def _open_state(self) -> tuple[Handle, memoryview]:
        state = self._state
        if state is None:
            raise ValueError(f"region {self.name!r} is closed")
        return state

    # Never keep this in a variable: a traceback would then keep the descriptor open.
    @property
    def _handle(self) -> Handle:
        return self._open_state()[0]

    def _span(self, offset: int, length: int | None) -> tuple[int, int]:
        offset = integer("offset", offset, 0, self.size)
        rest = self.size - offset
        return offset, rest if length is None else integer("length", length, 0, rest)

    @property
    def closed(self) -> bool:
        return self._state is None

    def close(self) -> None:
        """Let go of the region. Its views, mutexes and calls in progress keep it open."""
        self._state = None

    def __enter__(self) -> Region:
        self._open_state()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        access = "closed" if self.closed else "writable" if self.writable else "read-only"
        return f"<oncilla.Region {self.name!r}, {self.size} bytes, {access}>"

    def fileno(self) -> int:
        return self._handle._as_parameter_

    @property
    def buf(self) -> memoryview:
        """A new view of all the bytes, read-only unless the region is writable."""
        return self._open_state()[1][:]

    def array(self, shape: Shape, dtype: DTypeLike = float, order: Order = "C", *,
              offset: int = 0) -> NDArray[Any]:
        """Return a view of the bytes from offset on, read-only unless the region is writable."""
        layout = Layout(shape, dtype, order)
        offset, rest = self._span(offset, None)
        if layout.size > rest:
            raise ValueError(f"the array takes {layout.size} bytes at {offset}, "
                             f"and the region has {self.size}")
        return layout.view(self.buf[offset:offset + layout.size])

    def release(self, offset: int = 0, length: int | None = None) -> None:
        """Write this node's stores to the donors."""
        check(lib.ocm_release(self._handle, *self._span(offset, length)), self.name)

    def acquire(self, offset: int = 0, length: int | None = None) -> None:
        """Let this node's loads see what other nodes have released."""
        check(lib.ocm_acquire(self._handle, *self._span(offset, length)), self.name)

    def _word(self, offset: int) -> int:
        offset = integer("offset", offset)
        if offset % 8:
            raise ValueError(f"offset must be a multiple of 8, not {offset}")
        if offset + 8 > self.size:
            raise ValueError(f"the word takes 8 bytes at {offset}, and the region has {self.size}")
        return offset

    def atomic_load(self, offset: int) -> int:
        """Return the word."""
        value = ctypes.c_uint64()
        check(lib.ocm_atomic_load(self._handle, self._word(offset), value), self.name)
        return value.value

    def fetch_add(self, offset: int, addend: int) -> int:
        """Add modulo 2**64, and return the word's old value. The addend may be negative."""
        old = ctypes.c_uint64()
        addend = integer("addend", addend, -2**63)
        check(lib.ocm_fetch_add(self._handle, self._word(offset), addend, old), self.name)
        return old.value

    def compare_swap(self, offset: int, expected: int, desired: int) -> int:
        """Store desired if the word holds expected. Return its old value in either case."""
        old = ctypes.c_uint64()
        check(lib.ocm_compare_swap(self._handle, self._word(offset), integer("expected", expected),
                                   integer("desired", desired), old), self.name)
        return old.value

    def wait(self, offset: int, value: int, timeout: float | None = None) -> int:
        """Sleep while the word holds value, and return its new one.

        Raises TimeoutError after timeout seconds.
        """
        now = ctypes.c_uint64()
        offset, value = self._word(offset), integer("value", value)
        for timeout_ms in timeouts(timeout, INT_MAX):
            if not lib.ocm_wait(self._handle, offset, value, timeout_ms, now):
                return now.value
            if ctypes.get_errno() not in (errno.EINTR, errno.ETIMEDOUT):
                raise error(ctypes.get_errno(), self.name)
        raise error(errno.ETIMEDOUT, self.name)

    def mutex(self, offset: int, guarded: tuple[int, int | None] = (0, None), *,
              repair: Callable[[], object] | None = None) -> Mutex:
        """Return the mutex in the word at offset, which starts as 0.

        Locking acquires, and unlocking releases, the (offset, length) that it guards.
        repair is called, with the mutex held, if the last holder died.
        """
        span = Span(*self._span(*guarded))
        return Mutex(self._handle, self.name, self._word(offset), span, repair)


def encode(name: str | bytes) -> bytes:
    encoded = os.fsencode(name)
    if b"\0" in encoded:
        raise ValueError(f"embedded null byte in the name {name!r}")
    return encoded


def create(name: str | bytes, size: int, *, mode: int = 0o600, exist_ok: bool = False,
           persistent: bool = False, copies: int | None = None) -> Region:
    """Create a region of zeros, and open it for writing.

    With exist_ok, a region that has the name is opened as it is, whatever its size. A persistent
    region stays until it is unlinked. One that several nodes write at once needs copies=1.
    """
    flags = os.O_RDWR | os.O_CREAT | (0 if exist_ok else os.O_EXCL)
    fd = lib.ocm_open(encode(name), flags, integer("mode", mode, 0, 0o777), integer("size", size),
                      attributes(ATTR_PERSISTENT if persistent else 0, copies))
    return Region(check(fd, name), name, True)


def open(name: str | bytes, *, writable: bool = False) -> Region:
    """Open the region that has the name, and acquire all of it."""
    fd = lib.ocm_open(encode(name), os.O_RDWR if writable else os.O_RDONLY, 0, 0, None)
    return Region(check(fd, name), name, writable)


def unlink(name: str | bytes) -> None:
    """Free the name. Those who have the region open can go on using it."""
    check(lib.ocm_unlink(encode(name)), name)


def expire(name: str | bytes, seconds: float | None) -> None:
    """Have a persistent region unlinked so many seconds from now, or with None never."""
    if seconds is not None and not 0 < seconds <= MAX_EXPIRE_SECONDS:
        raise ValueError(f"seconds must be None, or above 0 and at most {MAX_EXPIRE_SECONDS}, "
                         f"not {seconds}")
    check(lib.ocm_expire(encode(name), math.ceil((seconds or 0) * 1000)), name)
