from collections.abc import AsyncIterator, Iterator

import peer_web as web
import weather
from agno.agent import Agent
from agno.models.openai import OpenAIChat


def serve_awaited(mode: str) -> None:
    model = OpenAIChat(id="scripted", async_client=web.client(mode))
    agent = Agent(model=model, tools=[web.get_weather] if web.WITH_TOOL else [], telemetry=False)

    async def ask(question: str) -> str:
        return str((await agent.arun(question, stream=False)).content)

    async def stream(question: str) -> AsyncIterator[str]:
        async for event in agent.arun(question, stream=True):
            if event.content:
                yield event.content

    web.serve_awaited(mode, ask, stream)


def serve_blocking(mode: str) -> None:
    tools = [weather.get_weather] if web.WITH_TOOL else []
    agent = Agent(model=OpenAIChat(id="scripted"), tools=tools, telemetry=False)

    def ask(question: str) -> str:
        return str(agent.run(question, stream=False).content)

    def stream(question: str) -> Iterator[str]:
        return (event.content for event in agent.run(question, stream=True) if event.content)

    web.serve_blocking(mode, ask, stream)


for mode in web.MODES:
    (serve_blocking if mode == "threads" else serve_awaited)(mode)
app = web.app
