"""Each contender as a server, and the quick model that they all ask."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from .daemon import Daemon, daemon
from .install import AGENTS, LOAD, Peer
from .programs import hermes
from .track import Program, Track


@dataclass(frozen=True)
class Counts:
    """Since the model started."""

    requests: int
    most_open_streams: int
    cpu_seconds: float


@dataclass(frozen=True)
class Model:
    process: Daemon

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.process.port}/v1"

    def counts(self) -> Counts:
        connection = HTTPConnection("127.0.0.1", self.process.port)
        connection.request("GET", "/counts")
        counts = Counts(**json.load(connection.getresponse()))
        connection.close()
        return counts


@dataclass(frozen=True)
class Server:
    name: str
    process: Daemon
    model: Model
    options: Sequence[str]
    """What the clients are told, so that they ask in its way."""
    has_tool: bool = False


@contextmanager
def quick_model(track: Track, pieces: int = 1, pause_ms: int = 0, gather: int = 0) -> Iterator[Model]:
    pace = [f"--pieces={pieces}", f"--pause={pause_ms}", f"--gather={gather}"]
    program = Program([LOAD, "model", *pace], track.new_folder())
    with daemon(program, track.environment) as process:
        yield Model(process)


def directly(model: Model) -> Server:
    return Server("the model", model.process, model, ["--direct"])


@contextmanager
def hermes_server(track: Track, model: Model, *, has_tool: bool, **config: Any) -> Iterator[Server]:
    arguments, tool = ("serve", "--host=127.0.0.1", "--port=0"), "hermes_tool" if has_tool else None
    program = hermes(track, *arguments, tool=tool, endpoint=model.url, **config)
    with daemon(program, environment(track, model)) as process:
        yield Server("Hermes", process, model, [], has_tool)


@contextmanager
def peer_servers(
    track: Track, model: Model, peer: Peer, modes: Sequence[str], *, has_tool: bool, workers: int = 1
) -> Iterator[list[Server]]:
    """One uvicorn, as a server for each mode."""
    command: list[str | Path] = [peer.python, "-m", "uvicorn", f"{peer.web_module}:app", "--app-dir", AGENTS]
    command += ["--host=127.0.0.1", "--port=0", f"--workers={workers}", "--loop=uvloop", "--http=httptools"]
    command += ["--no-access-log", "--no-proxy-headers", "--ws=none"]
    settings = {**environment(track, model), "MODES": ",".join(modes), "WITH_TOOL": str(has_tool).lower()}
    with daemon(Program(command, track.new_folder()), settings, "startup complete", workers) as process:
        yield [
            Server(f"{peer.name} ({mode}, workers: {workers})", process, model, [f"--path=/{mode}"], has_tool)
            for mode in modes
        ]


def environment(track: Track, model: Model) -> dict[str, str]:
    return {**track.environment, "OPENAI_BASE_URL": model.url}
