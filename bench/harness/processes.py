"""What Linux's /proc says of a running program."""

from __future__ import annotations

import os
import time
from pathlib import Path


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def open_descriptors(pid: int) -> int:
    """The least of a few looks, since the host opens folders for a moment to see what has changed."""
    counts = []
    for _ in range(5):
        counts.append(len(os.listdir(f"/proc/{pid}/fd")))
        time.sleep(0.02)
    return min(counts)


def followers(leader: int) -> int:
    """How many others are in its session. A dead one counts if it waits for the leader to reap it."""
    count = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent, _, session = file.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue  # It has just gone.
        is_follower = int(session) == leader and int(file.parent.name) != leader
        count += is_follower and (state != "Z" or int(parent) == leader)
    return count
