"""What Linux's /proc says of a running program."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from pathlib import Path


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def peak_resident_mib(pid: int) -> float:
    return listed_mib(f"/proc/{pid}/status", "VmHWM:")


def proportional_mib(pid: int) -> float:
    """A shared page is split among those that share it, so these can be added up."""
    return listed_mib(f"/proc/{pid}/smaps_rollup", "Pss:")


def listed_mib(file: str, label: str) -> float:
    words = Path(file).read_text().split()
    return int(words[words.index(label) + 1]) / 1024


def executable(pid: int) -> Path:
    return Path(f"/proc/{pid}/exe").resolve()


def open_descriptors(pid: int) -> int:
    """The least of a few looks, since the host opens folders for a moment to see what has changed."""
    counts = []
    for _ in range(5):
        counts.append(len(os.listdir(f"/proc/{pid}/fd")))
        time.sleep(0.02)
    return min(counts)


def followers(leader: int) -> int:
    """How many others are in its session. A dead one counts if it waits for the leader to reap it."""
    others = (fields for pid, fields in session(leader) if pid != leader)
    return sum(state != "Z" or int(parent) == leader for state, parent, *_ in others)


def members(leader: int) -> list[int]:
    """The living processes of its session, itself too."""
    return [pid for pid, (state, *_) in session(leader) if state != "Z"]


def total_mib(leader: int) -> float:
    return sum(map(proportional_mib, members(leader)))


def cpu_seconds(leader: int) -> float:
    """User and system time of its session, with the children that have been waited for."""
    return sum(int(ticks) for _, fields in session(leader) for ticks in fields[11:15]) / os.sysconf(
        "SC_CLK_TCK"
    )


def session(leader: int) -> Iterator[tuple[int, list[str]]]:
    """Each process, with the fields of its `stat` that follow its name."""
    for file in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = file.read_text().rpartition(")")[2].split()
        except OSError:
            continue  # It has just gone.
        if int(fields[3]) == leader:
            yield int(file.parent.name), fields
