# SPDX-License-Identifier: GPL-2.0-only
"""check_layers.py KMOD: check the direction of the module's includes, and its names.

Documentation/contributing.rst gives the reasons.
"""

import graphlib
import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down. A file includes from the folders on its own line and on later ones.
FOLDERS = """
    api/netlink
    api/monitor
    api/ioctl api/fs
    api/swap
    region/named region/heap
    region
    region/xfer
    region/cache
    region/writeback
    region/monitor
    region/core
    named
    store
    donor donor/named
    cluster cluster/named
    cluster/wire
    fabric
"""
RANK = {folder: rank for rank, line in enumerate(FOLDERS.splitlines()) for folder in line.split()}

# The other layers that each may include from.
USES: dict[str, set[str]] = {
    "api": {"region", "named", "store", "donor", "cluster"},
    "region": {"named", "store"},
    "named": {"store", "cluster"},
    "store": {"cluster"},
    "donor": {"cluster", "fabric"},
    "cluster": {"fabric"},
    "fabric": set(),
}

INCLUDE = re.compile(r'^#\s*include\s+"(.*)"', re.M)
DEFINITION = re.compile(r"^(?:struct|union|enum) (\w+) \{"
                        r"|^static [^;(=]*?(\w+)\([^;{]*\)\n\{", re.M)

Sources = dict[str, str]


def includes(sources: Sources) -> Iterator[tuple[str, str]]:
    """Each file in a folder, with each header in a folder that it includes."""
    for path, text in sources.items():
        for name in INCLUDE.findall(text):
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            header = beside if beside in sources else name
            if "/" in path and "/" in header:
                yield path, header


def forbidden(path: str, header: str) -> str | None:
    folder, other = posixpath.dirname(path), posixpath.dirname(header)
    layer, other_layer = path.split("/")[0], header.split("/")[0]
    if folder not in RANK or other not in RANK:
        return "is in or from a folder that check_layers.py does not list"
    if RANK[other] < RANK[folder]:
        return "is above it"
    if layer != other_layer and other_layer not in USES[layer]:
        return f"is in a layer that {layer}/ does not use"
    if layer == "store" and "named" in other.split("/"):
        return "is about named regions"
    if header.endswith("/internal.h") and layer != other_layer:
        return "is private to its layer"
    return None


def check_includes(sources: Sources) -> Iterator[str]:
    """In region/, a .c file and its header count as one unit, and units form no cycle."""
    graph: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for path, header in includes(sources):
        if why := forbidden(path, header):
            yield f"{path}: includes {header}, which {why}"
        elif path[:-2] != header[:-2]:
            units = path.startswith("region/")
            graph.add(*(name[:-2] if units else name for name in (path, header)))
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        yield "a cycle of includes: " + " <- ".join(error.args[1])


def check_names(sources: Sources) -> Iterator[str]:
    """No two files define a type, or a static function, of the same name."""
    seen: dict[tuple[str, str], str] = {}
    for path, text in sources.items():
        for name in DEFINITION.findall(text):
            first = seen.setdefault(name, path)
            if first != path:
                yield f"{path}: defines {''.join(name)}, as {first} does"


def check(sources: Sources) -> list[str]:
    return [*check_includes(sources), *check_names(sources)]


def read_sources(top: Path) -> Sources:
    return {str(path.relative_to(top)): path.read_text() for path in sorted(top.rglob("*.[ch]"))
            if path.parent.name != "probes"}


if __name__ == "__main__":
    sys.exit("\n".join(check(read_sources(Path(sys.argv[1])))) or None)
