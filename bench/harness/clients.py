"""Runs the load generator against a server, and checks what came of it."""

from __future__ import annotations

import json
import subprocess
import sys
from dataclasses import dataclass

from .install import LOAD
from .servers import Server

CROWD = 64


@dataclass(frozen=True)
class Outcome:
    asked: int
    right: int
    seconds: float
    per_second: float
    cpu_seconds: float
    first_token_ms: float
    """The median."""
    most_streaming: int
    """The most clients that were between their first token and their last at one time."""


def attempt(
    server: Server, *, clients: int, tasks: int = 0, seconds: int = 0, stream: bool = False
) -> Outcome:
    """Wrong answers are counted, and the first few go to standard error."""
    options = [f"--port={server.process.port}", f"--clients={clients}", f"--tasks={tasks}"]
    options += [
        f"--seconds={seconds}",
        *server.options,
        *["--tool"] * server.has_tool,
        *["--stream"] * stream,
    ]
    figures = subprocess.run([LOAD, "clients", *options], stdout=subprocess.PIPE).stdout
    if not figures:
        sys.exit(f"bench: {server.name} could not be asked.\n{server.process.log.read_text()[-3000:]}")
    return Outcome(**json.loads(figures))


def ask(server: Server, *, clients: int, tasks: int = 0, seconds: int = 0, stream: bool = False) -> Outcome:
    """Ends the benchmark unless each task cost the expected requests and got the right answer."""
    before = server.model.counts().requests
    outcome = attempt(server, clients=clients, tasks=tasks, seconds=seconds, stream=stream)
    requests, expected = (
        server.model.counts().requests - before,
        outcome.asked * (2 if server.has_tool else 1),
    )
    if outcome.right != outcome.asked or requests != expected:
        sys.exit(
            f"bench: {server.name} went wrong.\n"
            f"Expected {outcome.asked} right answers and {expected} requests. "
            f"Got {outcome.right} and {requests}.\n{server.process.log.read_text()[-3000:]}"
        )
    return outcome
