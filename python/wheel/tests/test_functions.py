"""Tools and handlers of the calling process."""

import asyncio
import contextvars
import functools
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import hermes
from conftest import PATIENCE
from hermes import Agent, ConfigError, TaskError, handler, tool

PLAN = '''
import datetime, enum, sys

class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"

def plan(day: datetime.date, size: Size = Size.SMALL, guests: int = 1):
    """Plan a party.

    Args:
        day: When it is.
    """
    if guests == 0:
        sys.exit(3)
    return {"weekday": day.isoweekday(), "size": size, "share": 12 // (guests - 1)}
'''
IMPATIENT = "tools: [{module: __main__, name: hang, timeout: 1}]"


def test_a_script_offers_its_marked_functions_unasked(project):
    project.write("shared.py", "from hermes import tool\n@tool\ndef both(): return 'once'")
    project.configure("tools: [{module: shared}]")
    printed = project.run("""
        from hermes import Agent, tool
        from shared import both

        @tool
        def add(a: int, b: int):
            return a + b

        def unmarked(): ...

        def main():
            @tool("shout")
            async def local(text: str):
                return text.upper()

            agent = Agent.load("config.yaml")
            print(agent.run('call add {"a": 1, "b": 2}\\ncall shout {"text": "a"}\\ncall both {}'))
            print(agent.run("call unmarked {}"))

        main()
    """)
    assert printed[0] == "3 | A | once"
    assert "no tool is named `unmarked`" in printed[1]


def test_a_list_replaces_the_search(model):
    @tool
    def unlisted(): ...

    with Agent.load(tools=[tool(lambda: "x", name="listed")]) as agent:
        assert agent.run("call listed {}") == "x"
    assert list(model.offered()) == ["listed"]


def test_schemas_results_and_errors_are_the_workers(project, model):
    calls = "\n".join(
        f"call plan {arguments}"
        for arguments in (
            '{"day": "2030-01-01", "size": "large", "guests": "4"}',
            '{"day": "soon"}',
            '{"day": "2030-01-01"}',
            '{"day": "2030-01-01", "guests": 0}',
        )
    )
    module = {}
    exec(PLAN, module)
    with Agent.load(tools=[module["plan"]]) as agent:
        here = agent.run(calls), model.offered()
    project.write("party.py", PLAN)
    project.configure("tools: [{module: party, name: plan}]")
    with Agent.load() as agent:
        assert here == (agent.run(calls), model.offered())
    assert here[0].startswith('{"weekday": 2, "size": "large", "share": 4} | Error: ')
    assert "ZeroDivisionError" in here[0] and "SystemExit" in here[0]


def test_a_handler_gets_the_task_and_its_failure_is_the_tasks(project):
    @handler
    async def greet(task):
        return f"{task.metadata['user']} in {task.session} after {len(task.history)}"

    project.configure("router: {default: greet}")
    with Agent.load() as agent:
        assert agent.run("hi", "a", {"user": "Li"}) == "Li in a after 0"
        assert list(agent.stream("hi", "a", {"user": "Bo"})) == ["Bo in a after 2"]
        with pytest.raises(TaskError, match="greet failed: KeyError: 'user'"):
            agent.run("hi")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": print}, "must be a list of functions"),
        ({"tools": ["print"]}, "must be a function"),
        ({"tools": [lambda: 1]}, "has no name"),
        ({"tools": [tool(lambda: 1, name="a"), tool(lambda: 2, name="a")]}, "two tools are named `a`"),
        ({"handlers": [handler(lambda: 1, name="a")]}, "must take one argument"),
    ],
)
def test_what_cannot_be_offered_is_refused_with_a_remedy(options, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        Agent.load(**options)
    assert caught.value.remedy


def test_the_config_and_the_process_must_agree(project):
    project.configure("tools: [{module: __main__, name: absent}]")
    with pytest.raises(ConfigError, match="none has given this function"):
        Agent.load()
    project.write("shared.py", "def twice(): ...")
    project.configure("tools: [{module: shared, name: twice}]")
    with pytest.raises(ConfigError, match="twice"):
        Agent.load(tools=[tool(lambda: 1, name="twice")])


def test_sync_tools_may_use_the_main_threads_connection():
    database = sqlite3.connect(":memory:")

    @tool
    def double(number: int):
        return database.execute("SELECT 2 * ?", [number]).fetchone()[0]

    with Agent.load() as agent:
        assert agent.run('call double {"number": 1}\ncall double {"number": 2}') == "2 | 4"
        assert list(agent.stream('call double {"number": 3}')) == ["6"]
    database.close()


def test_a_hung_tool_is_stopped_on_the_main_thread(project):
    unwound = []

    @tool
    def hang():
        try:
            time.sleep(10 * PATIENCE)
        finally:
            unwound.append(True)

    project.configure(IMPATIENT)
    with Agent.load() as agent:
        assert ["timed out" in agent.run("call hang {}") for _ in range(2)] == [True, True]
    assert unwound == [True, True]


def test_a_hung_tool_is_left_behind_on_another_thread(project):
    release = threading.Event()
    project.configure(IMPATIENT)
    with Agent.load(tools=[tool(lambda: release.wait(), name="hang")]) as agent, ThreadPoolExecutor() as pool:
        assert "timed out" in pool.submit(agent.run, "call hang {}").result(PATIENCE)
        assert "timed out" in asyncio.run(agent.arun("call hang {}"))
    release.set()


def test_a_hung_async_tool_is_cancelled(project):
    cancelled = threading.Event()

    @tool
    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    project.configure(IMPATIENT)
    with Agent.load() as agent:
        assert "timed out" in agent.run("call hang {}")
        assert cancelled.wait(PATIENCE)


def test_with_arun_async_tools_share_the_callers_loop_and_sync_ones_run_side_by_side():
    user, meeting = contextvars.ContextVar("user"), threading.Barrier(2)

    async def use():
        loop = asyncio.get_running_loop()

        @tool
        async def where():
            return f"{user.get()} {asyncio.get_running_loop() is loop}"

        @tool("wrapped")
        @functools.wraps(where)
        def wrapped():
            return where()

        @tool
        def meet():
            meeting.wait(PATIENCE)
            return user.get()

        user.set("Li")
        async with Agent.load() as agent:
            return await agent.arun("call where {}\ncall wrapped {}\ncall meet {}\ncall meet {}")

    assert asyncio.run(use()) == "Li True | Li True | Li | Li"


def test_a_tool_may_run_the_agent_but_not_in_its_own_session():
    @tool
    def outer(session: str):
        return agent.run("call middle {}", session)

    @tool
    async def middle():
        return agent.run("call inner {}")

    @tool
    async def inner():
        return await agent.arun("deep")

    with Agent.load() as agent:
        assert agent.run('call outer {"session": "b"}', "a") == "you said deep"
        assert "can't wait for another task in that session" in agent.run('call outer {"session": "c"}', "c")


def test_a_tool_may_call_other_tools_and_the_model(project):
    project.write("far.py", "import sys\ndef interpreter(): return sys.executable")
    project.configure("tools: [{module: far, name: interpreter}]")

    @tool
    def near():
        return threading.current_thread().name

    @tool
    def relay():
        return f"{hermes.get_tool('interpreter').run()} {hermes.get_tool('near').run()}"

    @tool
    async def ask():
        return await hermes.acomplete(hermes.current_context().metadata["user"])

    @tool
    def again():
        return hermes.get_tool("again").run()

    with Agent.load() as agent:
        assert agent.run("call relay {}") == f"{sys.executable} MainThread"
        assert agent.run("call ask {}", metadata={"user": "Li"}) == "you said Li"
        assert "cycle" in agent.run("call again {}")
        with pytest.raises(hermes.PluginExecutionError, match="no agent is calling"):
            hermes.complete("from nowhere")
