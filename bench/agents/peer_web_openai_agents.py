from collections.abc import AsyncIterator

import peer_web as web
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled


def serve(mode: str) -> None:
    agent = Agent(
        name="Assistant",
        model=OpenAIChatCompletionsModel("scripted", web.client(mode)),
        tools=[function_tool(web.get_weather)] if web.WITH_TOOL else [],
    )

    async def ask(question: str) -> str:
        return str((await Runner.run(agent, question)).final_output)

    async def stream(question: str) -> AsyncIterator[str]:
        async for event in Runner.run_streamed(agent, question).stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                yield event.data.delta

    web.serve_awaited(mode, ask, stream)


set_tracing_disabled(True)
for mode in web.MODES:
    serve(mode)
app = web.app
