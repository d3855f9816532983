# SPDX-License-Identifier: GPL-2.0-only
"""job_redis.py MIB SOCKET PID: the client of the redis-server that is starting as PID.

Stores MIB of records, starts a BGSAVE, and changes some of them in place meanwhile. Those
must be new in the server, and old again once it has loaded its dump. A record is zeros with
a field at each end, which keeps the dump small: in tmpfs it counts against the server's cgroup.
"""

import os
import socket
import sys
import time
from collections.abc import Iterator
from io import BufferedReader

KEYS_PER_MIB = 112
OVERWRITE_EVERY = 16
BATCH = 256
FIELD_BYTES = 16
# The last comes first, so that a record is allocated at its full length.
FIELDS = (8000, 0)


class Redis:
    def __init__(self, path: str, pid: int) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        while self.socket.connect_ex(path):
            os.kill(pid, 0)  # raises if the server is gone
            time.sleep(0.02)
        self.replies = BufferedReader(self.socket.makefile("rb", 0))

    def receive(self) -> bytes:
        line = self.replies.readline()
        if line.startswith((b"+", b":")):
            return line[1:-2]
        if not line.startswith(b"$") or line.startswith(b"$-"):
            sys.exit(f"redis-server answered {line!r}")
        return self.replies.read(int(line[1:]) + 2)[:-2]

    def pipeline(self, commands: list[bytes]) -> list[bytes]:
        self.socket.sendall(b"\r\n".join(commands) + b"\r\n")
        return [self.receive() for _ in commands]

    def call(self, command: bytes) -> bytes:
        return self.pipeline([command])[0]


def field(key: int, offset: int, version: int) -> bytes:
    return b"%09d.%04d.%d" % (key, offset, version)


def batches(keys: range) -> Iterator[list[tuple[int, int]]]:
    """Yields pairs of a key and the offset of a field."""
    for i in range(0, len(keys), BATCH):
        yield [(key, offset) for key in keys[i:i + BATCH] for offset in FIELDS]


def store(redis: Redis, keys: range, version: int) -> None:
    for batch in batches(keys):
        redis.pipeline([b"SETRANGE %d %d %b" % (key, offset, field(key, offset, version))
                        for key, offset in batch])


def check(redis: Redis, keys: range, version: int) -> None:
    for batch in batches(keys):
        replies = redis.pipeline([b"GETRANGE %d %d %d" % (key, offset, offset + FIELD_BYTES - 1)
                                  for key, offset in batch])
        for (key, offset), reply in zip(batch, replies):
            if reply != field(key, offset, version):
                sys.exit(f"record {key} has {reply!r} at {offset}, not version {version}")
    print(f"{len(keys):9} records of version {version}", flush=True)


def wait_for_dump(redis: Redis) -> None:
    while b"rdb_bgsave_in_progress:1" in (info := redis.call(b"INFO persistence")):
        time.sleep(0.02)
    if b"rdb_last_bgsave_status:ok" not in info:
        sys.exit("BGSAVE failed")


def main(mib: int, path: str, pid: int) -> None:
    redis = Redis(path, pid)
    keys = range(mib * KEYS_PER_MIB)

    store(redis, keys, 1)
    redis.call(b"BGSAVE")
    store(redis, keys[::OVERWRITE_EVERY], 2)
    wait_for_dump(redis)
    check(redis, keys[::OVERWRITE_EVERY], 2)
    redis.call(b"DEBUG RELOAD NOSAVE")
    check(redis, keys, 1)
    redis.socket.sendall(b"SHUTDOWN NOSAVE\r\n")
    redis.replies.read()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
