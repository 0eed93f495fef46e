"""A `hermes chat` that stays running, and is asked one question at a time."""

from __future__ import annotations

import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from .track import QUESTION, Program, Track

PATIENCE_SECONDS = 90
# A task ends with the model's quote on standard output, or with an error on standard error.
OUTCOMES = ("The tool said:", "error:")


class Conversation:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.pid = process.pid
        self.log: deque[str] = deque(maxlen=30)
        self._input = process.stdin
        self._outcomes: SimpleQueue[str] = SimpleQueue()
        for stream in (process.stdout, process.stderr):
            threading.Thread(target=self._read, args=[stream], daemon=True).start()

    def ask(self) -> str:
        """The first line of the answer, or of the error."""
        try:
            print(QUESTION, file=self._input, flush=True)
            return self._outcomes.get(timeout=PATIENCE_SECONDS)
        except (BrokenPipeError, Empty):
            sys.exit(f"bench: `hermes chat` stopped answering.\n{''.join(self.log)}")

    def _read(self, stream: Iterable[str]) -> None:
        for line in stream:
            if line.startswith(OUTCOMES):
                self._outcomes.put(line.rstrip())
            else:
                self.log.append(line)


@contextmanager
def conversation(track: Track, chat: Program) -> Iterator[Conversation]:
    """It leads a process session of its own, by which all that it starts can be found."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        chat.command,
        cwd=chat.folder,
        env=track.environment,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        text=True,
        start_new_session=True,
    )
    try:
        running = Conversation(process)
        yield running
        assert process.stdin
        process.stdin.close()
        # Status 1 stands for a failed task, which the caller has seen already.
        if (status := process.wait(PATIENCE_SECONDS)) not in (0, 1):
            sys.exit(f"bench: `hermes chat` ended with status {status}.\n{''.join(running.log)}")
    finally:
        process.kill()
