"""A program that listens on loopback for as long as a benchmark needs it."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .track import Program

PATIENCE_SECONDS = 60
ADDRESS = re.compile(r" on http://127\.0\.0\.1:(\d+)\s")


@dataclass(frozen=True)
class Daemon:
    pid: int
    port: int
    log: Path


@contextmanager
def daemon(
    program: Program, environment: dict[str, str], ready: str = "", workers: int = 1
) -> Iterator[Daemon]:
    """Waits until it has logged its address, and each worker has logged `ready`.

    It leads a process session of its own, by which all that it starts can be found.
    """
    # Outside its folder, which Hermes watches for edits.
    log = program.folder.with_suffix(".log")
    with log.open("w") as output:
        process = subprocess.Popen(
            program.command,
            cwd=program.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        end = time.monotonic() + PATIENCE_SECONDS
        while not (address := ADDRESS.search(said := log.read_text())) or said.count(ready) < workers:
            if process.poll() is not None or time.monotonic() > end:
                sys.exit(f"bench: {shlex.join(map(str, program.command))} did not start.\n{said[-3000:]}")
            time.sleep(0.02)
        yield Daemon(process.pid, int(address[1]), log)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE_SECONDS)
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
