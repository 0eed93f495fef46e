import driver
from agno.agent import Agent
from agno.models.openai import OpenAIChat
from weather import get_weather

agent = Agent(
    model=OpenAIChat(id="scripted"), tools=[get_weather] if driver.WITH_TOOL else [], telemetry=False
)


def ask(question: str) -> str:
    return str(agent.run(question).content)


def stream(question: str) -> str:
    return "".join(event.content or "" for event in agent.run(question, stream=True))


async def ask_async(question: str) -> str:
    return str((await agent.arun(question)).content)


async def stream_async(question: str) -> str:
    return "".join([event.content or "" async for event in agent.arun(question, stream=True)])


driver.main({"sync": ask, "sync-streamed": stream}, {"async": ask_async, "async-streamed": stream_async})
