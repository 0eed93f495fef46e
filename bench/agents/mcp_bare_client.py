"""Times calls to an MCP server with no SDK at this end: `SCRIPT COUNT SERVER...`.

It prints each call's nanoseconds and answer on a line. The clock covers one write and one read, and no JSON.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time

GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "bare", "version": "1"},
}


def line(**fields: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n"


def main() -> None:
    count, *command = sys.argv[1:]
    report = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        server.stdin.write(line(id=0, method="initialize", params=GREETING))
        server.stdin.flush()
        server.stdout.readline()
        server.stdin.write(line(method="notifications/initialized"))
        for number in range(1, int(count) + 1):
            request = line(id=number, method="tools/call", params={"name": "empty", "arguments": {}})
            start = time.perf_counter_ns()
            server.stdin.write(request)
            server.stdin.flush()
            response = server.stdout.readline()
            took = time.perf_counter_ns() - start
            report.append(f"{took} {json.loads(response)['result']['content'][0]['text']}")
    print(*report, sep="\n")


if __name__ == "__main__":
    main()
