"""The command line of each Python peer: `SCRIPT MODE [--tool]`, with one question on each line of input.

Answers go to standard output. The last line of standard error is the process's CPU time before the first
task and after each one, in seconds.
"""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable

WITH_TOOL = "--tool" in sys.argv


def main(
    blocking: dict[str, Callable[[str], str]], awaited: dict[str, Callable[[str], Awaitable[str]]]
) -> None:
    mode, questions, clock = sys.argv[1], sys.stdin.read().splitlines(), [time.process_time()]

    def finish(answer: str) -> None:
        print(answer)
        clock.append(time.process_time())

    async def in_one_loop() -> None:
        for question in questions:
            finish(await awaited[mode](question))

    if mode in blocking:
        for question in questions:
            finish(blocking[mode](question))
    else:
        asyncio.run(in_one_loop())
    print(*clock, file=sys.stderr)
