"""Thousands of streams, all open at once, on a slow model."""

from __future__ import annotations

import time

from . import processes
from .clients import attempt
from .servers import hermes_server, quick_model
from .table import Row, Target
from .track import Track

STREAMS = 2000
PIECES = 20
PAUSE_MS = 500
# Until its unused connections to the model have been closed, and their memory given back.
REST_SECONDS = 110


def measure(track: Track) -> list[Row]:
    with (
        quick_model(track, PIECES, PAUSE_MS, gather=STREAMS) as model,
        hermes_server(track, model, has_tool=False, task={"concurrency": STREAMS}) as server,
    ):
        outcome = attempt(server, clients=STREAMS, tasks=STREAMS, stream=True)
        at_the_model = model.counts().most_open_streams
        peak = processes.peak_resident_mib(server.process.pid)
        time.sleep(REST_SECONDS)
        rested = processes.resident_mib(server.process.pid)
    return [
        all_of(f"{STREAMS:,} slow streams: open at once at the model", at_the_model),
        all_of("Of those, reaching their clients at once", outcome.most_streaming),
        all_of("Of those, complete and right", outcome.right),
        Row("The host's peak meanwhile: resident MiB", {"Hermes": peak}),
        Row(f"The host {REST_SECONDS} s later: resident MiB", {"Hermes": rested}),
    ]


def all_of(work: str, count: int) -> Row:
    return Row(work, {"Hermes": count}, [Target("", f"{STREAMS:,}", count >= STREAMS, "at least")])
