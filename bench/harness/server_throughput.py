"""Tasks a second, each with one call of a Python tool, for many clients at once."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median

from . import processes
from .clients import CROWD, ask
from .install import PEERS, Peer
from .servers import Model, Server, directly, hermes_server, peer_servers, quick_model
from .table import Row, at_least, show
from .track import Track

CORES = len(os.sched_getaffinity(0))
ROUNDS = 3
ROUND_SECONDS = 3
TRIAL_SECONDS = 2


@dataclass(frozen=True)
class Round:
    per_second: float
    cpu_ms: float
    load_percent: float


def measure(track: Track) -> list[Row]:
    rounds = defaultdict(list)
    with ExitStack() as running:
        model = running.enter_context(quick_model(track))
        ceiling = ask(directly(model), clients=CROWD, seconds=TRIAL_SECONDS).per_second
        servers = {peer.name: in_best_mode(track, model, peer, running) for peer in PEERS}
        own = hermes_server(track, model, has_tool=True, task={"concurrency": CROWD})
        servers["Hermes"] = running.enter_context(own)
        trial(servers["Hermes"])
        for name, server in list(servers.items()) * ROUNDS:
            rounds[name].append(one_round(server))
    rates = {name: median(one.per_second for one in own) for name, own in rounds.items()}
    costs = {name: median(one.cpu_ms for one in own) for name, own in rounds.items()}
    shares = {name: median(one.load_percent for one in own) for name, own in rounds.items()}
    best = max((peer.name for peer in PEERS), key=rates.__getitem__)
    target = at_least(rates["Hermes"] / rates[best], best, 10)
    return [
        Row(f"One Python tool call, {CROWD} clients: tasks a second", rates, [target]),
        Row("The server's CPU ms for each", costs),
        Row("The clients' and the model's share of all cores: %", shares),
        Row("The clients asking the model directly: requests a second", {}, remark=show(ceiling)),
    ]


def in_best_mode(track: Track, model: Model, peer: Peer, running: ExitStack) -> Server:
    rates: list[tuple[float, Server]] = []
    for workers in sorted({1, CORES}):
        started = peer_servers(track, model, peer, peer.web_modes, has_tool=True, workers=workers)
        rates.extend((trial(server), server) for server in running.enter_context(started))
    return max(rates, key=lambda pair: pair[0])[1]


def trial(server: Server) -> float:
    ask(server, clients=CROWD, tasks=CROWD)
    rate = ask(server, clients=CROWD, seconds=TRIAL_SECONDS).per_second
    print(f"  {server.name}: {show(rate)} a second", file=sys.stderr)
    return rate


def one_round(server: Server) -> Round:
    own, model = processes.cpu_seconds(server.process.pid), server.model.counts().cpu_seconds
    outcome = ask(server, clients=CROWD, seconds=ROUND_SECONDS)
    own = processes.cpu_seconds(server.process.pid) - own
    load = server.model.counts().cpu_seconds - model + outcome.cpu_seconds
    return Round(outcome.per_second, 1000 * own / outcome.right, 100 * load / (outcome.seconds * CORES))
