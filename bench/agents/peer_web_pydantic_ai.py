from collections.abc import AsyncIterator

import peer_web as web
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


def serve(mode: str) -> None:
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=web.client(mode)))
    agent = Agent(model, tools=[web.get_weather] if web.WITH_TOOL else [])

    async def ask(question: str) -> str:
        return (await agent.run(question)).output

    async def stream(question: str) -> AsyncIterator[str]:
        async with agent.run_stream(question) as run:
            # By default, text is held back for 0.1 s to be sent together.
            async for piece in run.stream_text(delta=True, debounce_by=None):
                yield piece

    web.serve_awaited(mode, ask, stream)


for mode in web.MODES:
    serve(mode)
app = web.app
