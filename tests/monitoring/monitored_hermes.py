"""A real `hermes serve` on loopback, with a model made of rules and one tool."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).parents[2]
HERMES = Path(os.environ.get("HERMES", ROOT / "target/debug/hermes")).resolve()
TOKEN = "token-for-monitoring"
CONFIG = f"""
agent: {{name: desk}}
model: {{provider: rule-model}}
tools: [{{name: divide, module: tools.sums}}]
server: {{token: {TOKEN}}}
"""
TOOL = '''
def divide(a: int, b: int) -> float:
    """Divide a by b."""
    return a / b
'''


def fetch(url: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, body, headers or {}), timeout=60) as response:
        return response.read().decode()


def wait_for(what: str, find: Callable[[], T | None]) -> T:
    """Polls until something is found. Fails after a time that only a hang would take."""
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


@dataclass
class Program:
    process: subprocess.Popen[bytes]
    log: Path

    def logged(self, pattern: str) -> str:
        """The pattern's group, once the log has it."""

        def find() -> re.Match[str] | None:
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return wait_for(f"`{pattern}` in {self.log}", find)[1]

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()


@contextmanager
def running(command: list[str], folder: Path, variables: dict[str, str]) -> Iterator[Program]:
    # Nothing else is inherited, so that a developer's own collector or proxy gets nothing from a test.
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    log = folder / f"{Path(command[0]).name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    program = Program(process, log)
    try:
        yield program
    finally:
        program.stop()


@dataclass
class Hermes:
    program: Program
    address: str

    def call(self, path: str, body: bytes | None = None, **headers: str) -> str:
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json", **headers}
        return fetch(f"http://{self.address}{path}", body, headers)

    def divide(self, a: int, b: int, **headers: str) -> dict[str, Any]:
        request = {"input": f"call divide {json.dumps({'a': a, 'b': b})}", "session": "sums"}
        return json.loads(self.call("/api/v1/tasks", json.dumps(request).encode(), **headers))

    def metric(self, series: str) -> float:
        samples = (line.rpartition(" ") for line in self.call("/metrics").splitlines())
        return next((float(value) for name, _, value in samples if name == series), 0)


@contextmanager
def serving(folder: Path, **variables: str) -> Iterator[Hermes]:
    shutil.copytree(ROOT / "examples/plugins/rule-model", folder / "plugins/rule-model")
    (folder / "tools").mkdir()
    (folder / "tools/sums.py").write_text(TOOL)
    (folder / "config.yaml").write_text(CONFIG)
    with running([str(HERMES), "serve", "--port", "0"], folder, variables) as program:
        yield Hermes(program, program.logged(r"listening on http://(127\.0\.0\.1:\d+)\s"))
