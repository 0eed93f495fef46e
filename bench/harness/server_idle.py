"""The memory of a server that has done a few tasks and waits for more."""

from __future__ import annotations

import sys
import time

from . import processes
from .clients import ask
from .install import PEERS, WORKER_PYTHON
from .servers import Server, hermes_server, peer_servers, quick_model
from .table import Row, against_python, show_ratio
from .track import Track

TASKS = 10
REST_SECONDS = 1


def measure(track: Track) -> list[Row]:
    totals = {}
    # One at a time: Pythons that ran together would split the cost of the interpreter's pages.
    with quick_model(track) as model:
        for peer in PEERS:
            with peer_servers(track, model, peer, ["httpx"], has_tool=True) as [server]:
                totals[peer.name] = idle_mib(server)
        with hermes_server(track, model, has_tool=True) as server:
            totals["Hermes"] = idle_mib(server)
            host = processes.proportional_mib(server.process.pid)
            if WORKER_PYTHON.resolve() not in map(
                processes.executable, processes.members(server.process.pid)
            ):
                sys.exit("bench: the memory of Hermes's Python worker is not being counted")
    least = min((peer.name for peer in PEERS), key=totals.__getitem__)
    return [
        Row("Idle, all its processes: MiB", totals, [against_python(totals, 1 / 4)]),
        Row(
            "Idle, the host alone: MiB",
            {"Hermes": host},
            remark=f"{show_ratio(host / totals[least])} of {least}",
        ),
    ]


def idle_mib(server: Server) -> float:
    ask(server, clients=1, tasks=TASKS)
    time.sleep(REST_SECONDS)
    return processes.total_mib(server.process.pid)
