# SPDX-License-Identifier: MIT
"""NumPy arrays in cluster memory."""

from __future__ import annotations

import ctypes
import math
import sys
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, Union

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._libocm import ATTR_ENCRYPT, ATTR_THIN, attributes, check, finalize, integer, lib

Shape = Union[SupportsIndex, Sequence[SupportsIndex]]
Order = Literal["C", "F"]


class Layout:
    """The arguments of numpy.empty(), checked before any memory is taken."""

    def __init__(self, shape: Shape, dtype: DTypeLike, order: Order) -> None:
        # NumPy gives "S" a size, and turns a subarray type into more dimensions.
        element = np.empty(0, dtype, order)
        if element.dtype.hasobject:
            raise TypeError(f"dtype {element.dtype} holds pointers into one process's memory")
        self.shape = np.broadcast_shapes(shape) + element.shape[1:]
        self.dtype = element.dtype
        self.order = order
        self.size = math.prod(self.shape) * element.itemsize

    def view(self, buffer: memoryview) -> NDArray[Any]:
        # Unlike ndarray(), frombuffer() holds the export, so the buffer cannot be closed.
        return np.ndarray(self.shape, self.dtype, np.frombuffer(buffer, np.uint8), order=self.order)


def empty(shape: Shape, dtype: DTypeLike = float, order: Order = "C", *,
          copies: int | None = None, thin: bool = False, encrypt: bool = False) -> NDArray[Any]:
    """Return an array in a new private region, which reads as zeros.

    The memory goes back to the donors with the last view of the array. copies is 1 to 3,
    or None for the default. A thin array takes the donors' memory only as it is stored to.
    The donors of an encrypted one get only ciphertext.
    """
    layout = Layout(shape, dtype, order)
    attr = attributes((ATTR_THIN if thin else 0) | (ATTR_ENCRYPT if encrypt else 0), copies)
    size = integer("the array's size in bytes", layout.size, 0, sys.maxsize)
    if not size:
        return np.empty(layout.shape, layout.dtype, order)
    # An mmap.mmap would take a descriptor for each array.
    address = check(lib.ocm_mmap(size, attr))
    mapping = (ctypes.c_ubyte * size).from_address(address)
    finalize(mapping, lib.ocm_munmap, address)
    return layout.view(memoryview(mapping))
