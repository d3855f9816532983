# SPDX-License-Identifier: GPL-2.0-only
"""job_dict.py MIB: fills a dict with MIB of strings, and reads it twice."""

import sys
import zlib

USERS_PER_MIB = 1700


def main(mib: int) -> None:
    users = {f"user{i}": f"{i * 40503:012x}" * 32 for i in range(mib * USERS_PER_MIB)}
    checksum = 0
    for number in 1, 2:
        for name, profile in users.items():
            checksum = zlib.crc32((name + profile).encode(), checksum)
        print(f"pass {number}: {checksum:08x}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
