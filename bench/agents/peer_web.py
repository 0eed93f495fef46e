"""Puts a Python peer behind FastAPI, with the request and the events of Hermes's `/api/v1/tasks`.

Each of the comma-separated MODES is served at `/MODE`, so that trying another costs no new start.
"""

import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

import weather
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic import BaseModel

MODES = os.environ["MODES"].split(",")
WITH_TOOL = os.environ["WITH_TOOL"] == "true"
DONE = 'event: done\ndata: {"event": "done"}\n\n'

app = FastAPI()


class Task(BaseModel):
    input: str
    stream: bool


class Answer(BaseModel):
    output: str


# A plain function would cost the peers a trip to a thread.
async def get_weather(city: str) -> str:
    return weather.get_weather(city)


get_weather.__doc__ = weather.get_weather.__doc__


def client(mode: str) -> AsyncOpenAI:
    """The SDK recommends aiohttp for many requests at once."""
    return AsyncOpenAI(http_client=DefaultAioHttpClient()) if mode == "aiohttp" else AsyncOpenAI()


def serve_awaited(
    mode: str, ask: Callable[[str], Awaitable[str]], stream: Callable[[str], AsyncIterator[str]]
) -> None:
    async def events(question: str) -> AsyncIterator[str]:
        async for piece in stream(question):
            yield text_event(piece)
        yield DONE

    @app.post(f"/{mode}", response_model=Answer)
    async def run(task: Task) -> Answer | StreamingResponse:
        if task.stream:
            return StreamingResponse(events(task.input), media_type="text/event-stream")
        return Answer(output=await ask(task.input))


def serve_blocking(mode: str, ask: Callable[[str], str], stream: Callable[[str], Iterator[str]]) -> None:
    def events(question: str) -> Iterator[str]:
        yield from map(text_event, stream(question))
        yield DONE

    @app.post(f"/{mode}", response_model=Answer)
    def run(task: Task) -> Answer | StreamingResponse:
        if task.stream:
            return StreamingResponse(events(task.input), media_type="text/event-stream")
        return Answer(output=ask(task.input))


def text_event(piece: str) -> str:
    return f"event: text\ndata: {json.dumps({'event': 'text', 'text': piece})}\n\n"
