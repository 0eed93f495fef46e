"""A plugin with async methods starts as it would in an asyncio program."""

import asyncio
import textwrap

import pytest

from conftest import PATIENCE
from hermes import Plugin, get_tool, tool
from hermes.testing import load

MEMORY = """
    import sqlite3
    from astrbot.core.memory import BaseMemory
    class Demo(BaseMemory):
        def open(self):
            self.db, self.loop = sqlite3.connect(":memory:"), asyncio.get_running_loop()
            self.lock = asyncio.Lock()
            self.task = asyncio.create_task(asyncio.sleep(0, "done"))
        async def check(self):
            self.db.execute("select 1")
            assert self.loop is asyncio.get_running_loop()
            return await self.task
        async def store(self, session_id, messages): pass
        async def retrieve(self, session_id): return [{"role": "user", "content": await self.check()}]
        async def on_message(self, text): return await self.check()
        async def complete_chat(self): yield await self.check()
        @tool
        async def use(self): return await self.check()
        def teardown(self): self.log.info("closed %s", self.db.close())
"""
STARTS = [
    "def __init__(self): self.open()",
    "def initialize(self): self.open()",
    "async def initialize(self): self.open()",
]


@pytest.mark.parametrize("opening", STARTS)
@pytest.mark.parametrize("entry", ["Demo", "make", "amake"])
def test_what_the_start_makes_works_in_every_async_method(write_plugin, opening, entry):
    factories = "    def make(config): return Demo()\n    async def amake(config): return Demo()"
    worker = write_plugin(f"{MEMORY}        {opening}\n{factories}")
    worker.load_plugin(entry=f"plugin:{entry}", config={})
    assert worker.call("use") == "done"
    assert worker.ask("hook.call", hook="on_message", text="") == {"text": "done"}
    assert worker.ask("memory.read", session="a", limit=1, skip=0)["messages"][0]["content"] == "done"
    assert worker.ask("model.complete", messages=[], tools=[])["message"]["content"] == "done"
    assert worker.ask("plugin.invoke", method="check") == {"value": "done"}
    worker.process.terminate()
    assert (worker.last_logs(), worker.process.wait(PATIENCE)) == (["closed None"], 0)


@pytest.mark.parametrize("opening", STARTS)
def test_so_it_does_under_the_kit(tmp_path, opening):
    source = textwrap.dedent(f"{MEMORY}        {opening}")
    (tmp_path / "__init__.py").write_text(f"from hermes import *; import asyncio{source}")
    with load(tmp_path) as plugin:
        assert (plugin.call("use"), plugin.on_message("")) == ("done", "done")


@pytest.mark.parametrize("method", ["async def ping(self): pass", "def ping(self): pass"])
def test_a_constructors_task_runs_with_no_call(plugin, method):
    worker = plugin(f"""
        class Demo(Plugin):
            def __init__(self): self.task = asyncio.create_task(self._beat())
            async def _beat(self): self.log.info("beat")
            @tool
            {method}
    """)
    worker.await_log("beat")
    assert worker.call("ping") == "null"


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_sync_initialize_may_still_run_a_loop_and_set_signals(plugin, kind):
    worker = plugin(f"""
        import signal
        class Demo(Plugin):
            def initialize(self):
                loop = asyncio.get_event_loop()
                loop.run_until_complete(asyncio.sleep(0))
                loop.close()
                asyncio.run(asyncio.sleep(0))
                signal.signal(signal.SIGUSR1, signal.SIG_IGN)
            @tool
            {kind} ping(self): return "pong"
    """)
    assert worker.call("ping") == "pong"


def test_a_sync_plugin_sees_no_running_loop_and_keeps_its_own(plugin):
    worker = plugin("""
        class Demo(Plugin):
            def initialize(self):
                try:
                    asyncio.get_running_loop()
                except RuntimeError:
                    self.loop = asyncio.new_event_loop()
            async def fetch(self): return "fetched"
            @tool
            def use(self): return self.loop.run_until_complete(self.fetch())
    """)
    assert worker.call("use") == "fetched"


@pytest.mark.parametrize("mark", ["@tool", ""])
def test_in_a_mixed_plugin_each_kind_of_method_has_what_its_kind_made(plugin, mark):
    worker = plugin(f"""
        import sqlite3
        class Demo(Plugin):
            def __init__(self): self.first = sqlite3.connect(":memory:")
            async def initialize(self): self.second = sqlite3.connect(":memory:")
            {mark}
            def plain(self): return self.first.execute("select 1").fetchone()
            {mark}
            async def awaited(self): return self.second.execute("select 2").fetchone()
    """)
    call = worker.call if mark else lambda name: str(worker.ask("plugin.invoke", method=name)["value"])
    assert (call("plain"), call("awaited")) == ("[1]", "[2]")


@pytest.mark.parametrize(("kind", "ask"), [("def", "complete"), ("async def", "await acomplete")])
def test_an_async_plugin_previews_and_calls_back_while_it_starts(write_plugin, kind, ask):
    worker = write_plugin(f"""
        class Demo(Plugin):
            {kind} initialize(self): self.reply = {ask}("hi")
            async def get_tools(self): return [self.ping]
            @tool
            async def ping(self): return self.reply
    """)
    handshake = worker.begin_plugin(config={})
    assert worker.noticed("plugin.preview", at_least=1)[0]["tools"][0]["name"] == "ping"
    worker.reply(worker.await_callback(), message={"content": "hello"})
    worker.result(handshake)
    assert worker.call("ping") == "hello"


def test_the_main_threads_loop_outlasts_an_exit_a_cancel_and_a_blocking_callback(plugin):
    worker = plugin("""
        @tool
        async def leave(): raise SystemExit
        @tool
        async def wait(): await acomplete("hi")
        @tool
        async def block(): return complete("hi")
        @tool
        async def on_main(): return threading.current_thread() is threading.main_thread()
    """)
    worker.fail("leave")
    call = worker.begin_tool("wait")
    worker.await_callback()
    worker.cancel(call)
    assert worker.error(call)["kind"] == "cancelled"
    call = worker.begin_tool("block")
    callback = worker.await_callback(2)
    nested = worker.ask("tool.call", name="on_main", arguments={}, context={"request_id": f"request-{call}"})
    worker.reply(callback, message=nested)
    assert (worker.content(call), worker.call("on_main")) == ("false", "true")


def test_shutdown_runs_beside_an_async_call_that_blocks_the_main_thread(plugin):
    worker = plugin("""
        class Demo(Plugin):
            @tool
            async def hang(self):
                self.log.info("hanging")
                threading.Event().wait()
            def shutdown(self): self.log.info("shut down")
    """)
    worker.begin_tool("hang")
    worker.await_log("hanging")
    assert (worker.close(), worker.last_logs()) == (0, ["hanging", "shut down"])


class Nesting(Plugin):
    @tool
    async def inner(self):
        return "inner"

    @tool
    async def outer(self):
        return [await get_tool("inner").arun(), get_tool("inner").run()]


def test_the_kit_serves_nested_calls_and_async_tests():
    async def in_a_loop(plugin):
        return plugin.call("outer")

    async def wholly_in_a_loop():
        with load(Nesting) as plugin:
            return plugin.call("outer")

    with load(Nesting) as plugin:
        results = [plugin.call("outer"), asyncio.run(in_a_loop(plugin))]
    assert [*results, asyncio.run(wholly_in_a_loop())] == ['["inner", "inner"]'] * 3
