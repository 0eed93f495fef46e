"""How much later the first streamed token comes through a server than straight from the model."""

from __future__ import annotations

import sys
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from .clients import ask
from .install import PEERS, Peer
from .servers import Model, Server, directly, hermes_server, peer_servers, quick_model
from .table import Row, against_python, show
from .track import Track

ROUNDS = 5
ROUND_TASKS = 40
WARM_UP_TASKS = 20
# The rest of the reply comes this much later. If it came at once, a server would be charged for reading it.
PAUSE_MS = 10


def measure(track: Track) -> list[Row]:
    direct, added = [], defaultdict(list)
    with ExitStack() as running:
        model = running.enter_context(quick_model(track, pieces=2, pause_ms=PAUSE_MS))
        servers = {peer.name: in_best_mode(track, model, peer, running) for peer in PEERS}
        servers["Hermes"] = running.enter_context(hermes_server(track, model, has_tool=False))
        trial(servers["Hermes"])
        for _ in range(ROUNDS):
            direct.append(first_token_ms(directly(model)))
            for name, server in servers.items():
                added[name].append(first_token_ms(server) - direct[-1])
    medians = {name: median(own) for name, own in added.items()}
    return [
        Row("Added before the first streamed token: median ms", medians, [against_python(medians, 1 / 10)]),
        Row("The first token straight from the model: median ms", {}, remark=show(median(direct))),
    ]


def in_best_mode(track: Track, model: Model, peer: Peer, running: ExitStack) -> Server:
    servers = running.enter_context(peer_servers(track, model, peer, peer.web_modes, has_tool=False))
    return min(servers, key=trial)


def trial(server: Server) -> float:
    ask(server, clients=1, tasks=WARM_UP_TASKS, stream=True)
    delay = first_token_ms(server)
    print(f"  {server.name}: {show(delay)} ms", file=sys.stderr)
    return delay


def first_token_ms(server: Server) -> float:
    return ask(server, clients=1, tasks=ROUND_TASKS, stream=True).first_token_ms
