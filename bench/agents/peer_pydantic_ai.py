import driver
from pydantic_ai import Agent
from weather import get_weather

agent = Agent("openai-chat:scripted", tools=[get_weather] if driver.WITH_TOOL else [])


def ask(question: str) -> str:
    return agent.run_sync(question).output


def stream(question: str) -> str:
    return agent.run_stream_sync(question).get_output()


async def ask_async(question: str) -> str:
    return (await agent.run(question)).output


async def stream_async(question: str) -> str:
    async with agent.run_stream(question) as run:
        return await run.get_output()


driver.main({"sync": ask, "sync-streamed": stream}, {"async": ask_async, "async-streamed": stream_async})
