#!/usr/bin/env python3
"""Scores how well a model uses this project's four tools. See docs/benchmarks.md."""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent


@dataclass
class Request:
    language: str
    text: str
    #: With none, the request must be answered without any call.
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    #: Stands in for `arguments` where many would be right, as with an arithmetic expression.
    result: str | None = None
    #: The reply must hold one of these.
    reply: list[str] = field(default_factory=list)


def run(request: Request, hermes: Path, env: str | None) -> dict[str, Any]:
    overlay = ["--env", env] if env else []
    command = [str(hermes.resolve()), *overlay, "run", "--json", "--new", request.text]
    output = subprocess.run(command, cwd=PROJECT, stdout=subprocess.PIPE, check=False).stdout
    if not output:
        sys.exit(f"{hermes} printed no task")
    task: dict[str, Any] = json.loads(output)
    return task


def steps(task: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    return [step for step in task["steps"] if step["type"] == kind]


def fault(request: Request, task: dict[str, Any]) -> str | None:
    """Why the task does not count, if it doesn't."""
    if task["status"] != "done":
        return f"failed: {task['error']}"
    calls = steps(task, "tool_call")
    called = [call["name"] for call in calls]
    if called != ([request.tool] if request.tool else []):
        return f"called {', '.join(called) or 'nothing'}"
    if not calls:
        return None
    arguments, result = calls[0]["arguments"], steps(task, "tool_result")[0]["content"]
    if request.arguments not in (None, arguments) or request.result not in (None, result):
        return f"wrong arguments: {arguments}"
    if not any(mentions(task["output"], wanted) for wanted in request.reply):
        return f"the reply does not use the result: {result}"
    return None


def mentions(reply: str, wanted: str) -> bool:
    """A number must stand whole, though it may have thousands separators or trailing zeros."""
    if re.fullmatch(r"[\d.]+", wanted):
        numbers = re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", reply)
        return any(float(number.replace(",", "")) == float(wanted) for number in numbers)
    return wanted.lower() in reply.lower()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hermes", type=Path, default=PROJECT / "../../target/release/hermes")
    parser.add_argument("--requests", type=Path, default=PROJECT / "requests.jsonl")
    parser.add_argument("--env", help="an overlay of the config, such as `server`")
    options = parser.parse_args()
    if not options.hermes.is_file():
        parser.error(
            f"{options.hermes} is missing: run `cargo build --release --workspace`, or give --hermes"
        )

    scores: dict[str, list[bool]] = {}
    seconds = []
    for line in options.requests.read_text(encoding="utf-8").splitlines():
        request = Request(**json.loads(line))
        task = run(request, options.hermes, options.env)
        why = fault(request, task)
        seconds.append(task["duration_ms"] / 1000)
        print(
            f"{'MISS' if why else 'ok  '} {seconds[-1]:5.1f} s  {request.text} -> {task['output']!r}",
            flush=True,
        )
        if why:
            print(f"{'':14}{why}")
        for group in ("all", request.language, "with a tool" if request.tool else "without a tool"):
            scores.setdefault(group, []).append(why is None)

    for group, passed in sorted(scores.items()):
        print(f"{group}: {sum(passed)} of {len(passed)}")
    print(f"median time: {statistics.median(seconds):.1f} s")


if __name__ == "__main__":
    main()
