"""Whether a server's memory keeps growing with the tasks that it has done."""

from __future__ import annotations

import sys

from . import processes
from .clients import CROWD, ask
from .servers import Server, hermes_server, quick_model
from .table import Row, at_most, show
from .track import Track

EARLY, LATE = 20_000, 200_000
GROWTH_LIMIT = 1.1


def measure(track: Track) -> list[Row]:
    with (
        quick_model(track) as model,
        hermes_server(track, model, has_tool=True, task={"concurrency": CROWD}) as server,
    ):
        early, late = mib_after(server, EARLY), mib_after(server, LATE - EARLY)
    target = at_most(late / early, "the above", GROWTH_LIMIT)
    return [
        Row(f"After {EARLY:,} tasks, all its processes: MiB", {"Hermes": early}),
        Row(f"After {LATE:,} tasks, all its processes: MiB", {"Hermes": late}, [target]),
    ]


def mib_after(server: Server, tasks: int) -> float:
    rate, pid = ask(server, clients=CROWD, tasks=tasks).per_second, server.process.pid
    host = processes.proportional_mib(pid)
    print(f"  {tasks:,} tasks at {show(rate)} a second; the host has {show(host)} MiB", file=sys.stderr)
    return processes.total_mib(pid)
