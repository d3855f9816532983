# SPDX-License-Identifier: MIT
"""Arrays and shared regions in the memory of other machines, through libocm(7)."""

from ._array import empty
from ._mutex import Mutex
from ._region import Region, create, expire, open, unlink

__all__ = ["Mutex", "Region", "create", "empty", "expire", "open", "unlink"]
