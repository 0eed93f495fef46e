import driver
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI
from weather import get_weather

set_tracing_disabled(True)
agent = Agent(
    name="Assistant",
    model=OpenAIChatCompletionsModel("scripted", AsyncOpenAI()),
    tools=[function_tool(get_weather)] if driver.WITH_TOOL else [],
)


def ask(question: str) -> str:
    return str(Runner.run_sync(agent, question).final_output)


async def ask_async(question: str) -> str:
    return str((await Runner.run(agent, question)).final_output)


async def stream_async(question: str) -> str:
    run = Runner.run_streamed(agent, question)
    async for _ in run.stream_events():
        pass
    return str(run.final_output)


driver.main({"sync": ask}, {"async": ask_async, "async-streamed": stream_async})
