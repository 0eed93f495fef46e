"""A plugin's slow start, the files that it writes, and its end."""

import pytest

from conftest import PATIENCE

SLOW = """
    class Demo(Plugin):
        def initialize(self):
            complete("The test decides when this ends.")
            self.ready = [self.ping]
        @tool
        def ping(self): pass
        def on_message(self, text): pass
"""


@pytest.mark.parametrize("more", ["", "def get_tools(self): self.asked = True; return [self.ping]"])
def test_a_slow_plugin_says_what_it_expects_to_offer(write_plugin, more):
    worker = write_plugin(f"{SLOW}        {more}")
    handshake = worker.begin_plugin(config={})
    (preview,) = worker.noticed("plugin.preview", at_least=1)
    worker.reply(worker.await_callback(), message={})
    assert preview == {key: value for key, value in worker.result(handshake).items() if key != "info"}
    assert (preview["tools"][0]["name"], preview["hooks"]) == ("ping", ["on_message"])


@pytest.mark.parametrize("tools", ["self.ready", "getattr(self, 'ready', [])"])
def test_there_is_no_preview_where_the_tools_depend_on_the_start(write_plugin, tools):
    worker = write_plugin(f"{SLOW}        def get_tools(self): self.log.info('asked'); return {tools}")
    handshake = worker.begin_plugin(config={})
    worker.await_log("asked")
    worker.reply(worker.await_callback(), message={})
    assert len(worker.result(handshake)["tools"]) == 1
    assert worker.noticed("plugin.preview") == []


def test_source_files_that_a_plugin_writes_are_reported_once(plugin):
    worker = plugin("""
        import os, pathlib, shutil
        @tool
        def write():
            open(__file__).close()
            for name in ("made.py", "made.py", "data.json", "draft", "plugin.json"):
                pathlib.Path(name).write_text("")
            os.close(os.open(b"raw.sh", os.O_CREAT | os.O_WRONLY))
            open(os.dup(2), "w").close()
            os.replace("draft", "moved.js")
            shutil.rmtree("plugins/demo")
    """)
    worker.call("write")
    names = ["made.py", "plugin.json", "raw.sh", "moved.js", "plugins/demo/plugin.py"]
    assert worker.noticed("plugin.wrote") == [{"path": str(worker.root / name)} for name in names]


def stop(worker, how):
    if how == "close":
        worker.process.stdin.close()
    else:
        worker.process.terminate()


ENDING = """
    class Demo(Plugin):
        @tool
        def fail(self): raise PluginExecutionError("expected")
        @tool
        def hang(self):
            self.log.info("hanging")
            threading.Event().wait()
        def shutdown(self): self.log.info(f"on main: {threading.current_thread() is threading.main_thread()}")
"""


@pytest.mark.parametrize("how", ["close", "terminate"])
def test_shutdown_runs_once_on_the_main_thread(plugin, how):
    worker = plugin(ENDING)
    worker.fail("fail")
    stop(worker, how)
    assert worker.last_logs() == ["on main: True"]
    assert "request_id" not in worker.logs[0]
    assert worker.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("how", ["close", "terminate"])
def test_shutdown_runs_beside_a_call_that_is_stuck(plugin, how):
    worker = plugin(ENDING)
    worker.begin_tool("hang")
    worker.await_log("hanging")
    stop(worker, how)
    assert worker.last_logs() == ["hanging", "on main: False"]


def test_shutdown_outlasts_a_sigterm_and_the_second_that_tools_get(plugin):
    worker = plugin("""
        import os, signal, time
        class Demo(Plugin):
            def shutdown(self):
                os.kill(os.getpid(), signal.SIGTERM)
                time.sleep(1.2)
                self.log.info("done")
    """)
    assert (worker.close(), worker.last_logs()) == (0, ["done"])


def test_an_async_teardown_runs_on_the_loop_that_initialize_used(plugin):
    worker = plugin("""
        from astrbot.core.plugin import BasePlugin
        class Demo(BasePlugin):
            def __init__(self): self.event = asyncio.Event()
            async def initialize(self, config):
                await super().initialize(config)
                self.task = asyncio.ensure_future(self.event.wait())
                await asyncio.sleep(0)
            async def teardown(self):
                self.event.set()
                raise ValueError(await self.task)
    """)
    assert worker.close() == 0
    (report,) = worker.last_logs()
    assert report.startswith("shutdown() failed: Traceback")
    assert report.endswith("ValueError: True")


@pytest.mark.parametrize(
    ("broken", "logs"),
    [("initialize(self): return False", []), ("get_tools(self): return 1", ["on main: True"])],
)
def test_shutdown_follows_only_an_initialize_that_worked(write_plugin, broken, logs):
    worker = write_plugin(f"{ENDING}        def {broken}")
    worker.error(worker.begin_plugin(config={}))
    assert (worker.close(), worker.last_logs()) == (0, logs)
