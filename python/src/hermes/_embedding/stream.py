"""A reply, piece by piece."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from hermes._embedding.job import Job


class Stream:
    """The pieces of a reply, for `for` or `async for`. The task begins when the first is asked for.

    Closing or dropping the stream cancels the task.
    """

    def __init__(self, job: Job, agent: object) -> None:
        self._job = job
        # An agent closes when nothing refers to it.
        self._agent = agent
        self._is_over = False

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> str:
        with self._closing_on_error():
            piece: str | None = None if self._is_over else self._job.wait()
        if piece is None:
            self.close()
            raise StopIteration
        return piece

    def __aiter__(self) -> Stream:
        return self

    async def __anext__(self) -> str:
        with self._closing_on_error():
            piece: str | None = None if self._is_over else await self._job.await_()
        if piece is None:
            self.close()
            raise StopAsyncIteration
        return piece

    def close(self) -> None:
        self._is_over = True
        self._job.close()
        # A reader on another thread would otherwise wait for ever.
        self._job.settle({"Ok": None})

    async def aclose(self) -> None:
        self.close()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self._job.close()

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise
