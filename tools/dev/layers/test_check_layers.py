# SPDX-License-Identifier: GPL-2.0-only
"""Each rule of check_layers.py must object to one addition to the real sources."""

import unittest
from pathlib import Path

from check_layers import check, read_sources

SOURCES = read_sources(Path(__file__).parents[3] / "kmod")

CASES = [
    ("store/io.c", '#include "named/named.h"', "is above it"),
    ("store/io.c", '#include "../named/named.h"', "is above it"),
    ("region/core/region.c", '#include "region/handle.h"', "is above it"),
    ("store/io.c", '#include "donor/donor.h"', "does not use"),
    ("region/fault.c", '#include "cluster/node.h"', "does not use"),
    ("store/io.c", '#include "cluster/named/part.h"', "about named regions"),
    ("named/open.c", '#include "store/internal.h"', "private"),
    ("new/file.c", '#include "store/store.h"', "does not list"),
    ("region/core/region.c", '#include "region/core/closing.h"', "cycle"),
    ("cluster/node.h", '#include "cluster/loan.h"', "cycle"),
    ("store/io.c", "struct ocm_region {", "defines ocm_region"),
    ("store/io.c", "static void ocm_region_hold(int a,\n\tint b)\n{", "defines ocm_region_hold"),
]


class Rules(unittest.TestCase):
    def test_each_addition_is_found(self) -> None:
        before = set(check(SOURCES))
        for path, text, finding in CASES:
            with self.subTest(path=path, text=text):
                changed = {**SOURCES, path: SOURCES.get(path, "") + text + "\n"}
                self.assertIn(finding, "\n".join(set(check(changed)) - before))


if __name__ == "__main__":
    unittest.main()
