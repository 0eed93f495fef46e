"""A call to an empty Python tool, there and back, beside the same call through the MCP Python SDK."""

from __future__ import annotations

import math
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median, quantiles

from .install import AGENTS, MCP_PYTHON, call_driver
from .plugins import add_plugin
from .programs import hermes_with_plugins
from .table import MCP, Row, against
from .track import Track

ROUNDS = 5
WARM_UP_CALLS = 200
CALLS = 2000
TRIAL_ROUNDS = 3
TRIAL_CALLS = 500
LIMIT = 1 / 5
SERVER_STYLES = ("low-level", "high-level-sync", "high-level-async")
OPENINGS = ("initialize", "discover")

Client = Callable[[str], Sequence["str | Path"]]
"""Gives the command that makes so many calls, and prints each one's nanoseconds and answer."""


def measure(track: Track) -> list[Row]:
    project = hermes_with_plugins(track).folder
    add_plugin(project, "empty", "empty")
    sdk = {
        f"{style}, {opening}": sdk_client(style, opening) for style in SERVER_STYLES for opening in OPENINGS
    }
    clients = {
        "def": host(track, "empty"),
        "sdk": cheapest(track, project, "SDK client", sdk),
        "async def": host(track, "empty_async"),
        "bare": cheapest(
            track, project, "bare client", {style: bare_client(style) for style in SERVER_STYLES}
        ),
    }
    times: dict[str, list[float]] = defaultdict(list)
    for name, client in list(clients.items()) * ROUNDS:
        times[name] += microseconds(track, project, client, CALLS)
    rows = []
    for kind, statistic in (("median", median), ("p99", p99)):
        for way in ("def", "async def"):
            figures = {"Hermes": statistic(times[way]), MCP: statistic(times["sdk"])}
            rows.append(
                Row(f"Call to an empty `{way}` tool: {kind} µs", figures, [against(figures, MCP, LIMIT)])
            )
        rows.append(
            Row(f"The MCP server alone, from a bare client: {kind} µs", {MCP: statistic(times["bare"])})
        )
    return rows


def host(track: Track, tool: str) -> Client:
    return lambda count: [call_driver(track.hermes), tool, count]


def sdk_client(style: str, opening: str) -> Client:
    return lambda count: [MCP_PYTHON, AGENTS / "peer_mcp_client.py", opening, count, *server(style)]


def bare_client(style: str) -> Client:
    return lambda count: [MCP_PYTHON, AGENTS / "mcp_bare_client.py", count, *server(style)]


def server(style: str) -> list[str | Path]:
    return [MCP_PYTHON, AGENTS / "peer_mcp_server.py", style]


def cheapest(track: Track, folder: Path, label: str, clients: dict[str, Client]) -> Client:
    """By each one's best trial, so that a busy moment can't rule out the strongest rival."""
    costs = dict.fromkeys(clients, math.inf)
    for name, client in list(clients.items()) * TRIAL_ROUNDS:
        costs[name] = min(costs[name], median(microseconds(track, folder, client, TRIAL_CALLS)))
    print(f"  {label}:", "; ".join(f"{name} {cost:.0f} µs" for name, cost in costs.items()), file=sys.stderr)
    return clients[min(costs, key=costs.__getitem__)]


def microseconds(track: Track, folder: Path, client: Client, calls: int) -> list[float]:
    total = WARM_UP_CALLS + calls
    command = client(str(total))
    run = subprocess.run(
        command, cwd=folder, env=track.environment, capture_output=True, text=True, timeout=600
    )
    lines = [line.partition(" ") for line in run.stdout.splitlines()]
    answers = [answer for _, _, answer in lines]
    if run.returncode != 0 or answers != ["ok"] * total:
        sys.exit(
            f"bench: {shlex.join(map(str, command))} went wrong.\nExpected status 0 and {total} times 'ok'.\n"
            f"Got status {run.returncode} and {len(answers)} lines, among them {sorted(set(answers))[:3]}.\n"
            f"{run.stderr[-3000:]}"
        )
    return [int(nanoseconds) / 1000 for nanoseconds, _, _ in lines[WARM_UP_CALLS:]]


def p99(times: list[float]) -> float:
    return quantiles(times, n=100)[-1]
