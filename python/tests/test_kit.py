"""`hermes.testing`, as an author's own tests use it."""

import asyncio
import json
import subprocess
import sys

import pytest

from conftest import SDK
from hermes import (
    Block,
    ExecutionContext,
    Plugin,
    PluginExecutionError,
    PluginInitializationError,
    PluginRegistry,
    acomplete,
    complete,
    current_context,
    get_tool,
    tool,
)
from hermes.testing import load


class Demo(Plugin):
    async def initialize(self):
        self.loop = asyncio.get_running_loop()
        self.told = []

    def shutdown(self):
        self.told.append("shutdown")

    @tool
    async def divide(self, by: int):
        assert asyncio.get_running_loop() is self.loop
        return self.config["total"] / by

    @tool
    async def relay(self, name: str):
        return await acomplete(await get_tool(name).arun(by=2))

    @tool
    def who(self):
        return current_context().metadata["user"]

    def on_tool_call(self, name, arguments):
        return Block("no") if name == "bad" else arguments.update(seen=True)

    def on_response(self, text):
        return text.upper()

    def on_session_start(self):
        self.told.append("start")

    def on_session_end(self):
        self.told.append("end")

    def on_error(self, error):
        self.told.append(error.kind)


def test_tools_go_through_their_schemas():
    with load(Demo, {"total": 6}, metadata={"user": "ada"}) as plugin:
        assert plugin.tools["divide"]["parameters"]["required"] == ["by"]
        assert (plugin.call("divide", by="2"), plugin.call("who")) == ("3.0", "ada")
        with pytest.raises(PluginExecutionError, match="expected an integer") as refusal:
            plugin.call("divide", by="two")
        assert refusal.value.kind == "input"
        with pytest.raises(ZeroDivisionError):
            plugin.call("divide", by=0)


def test_hooks_run_and_shutdown_comes_once():
    with load(Demo) as plugin:
        assert plugin.on_tool_call("good", {}) == {"seen": True}
        assert plugin.on_tool_call("bad", {}).reason == "no"
        assert plugin.on_response("hi") == "HI"
        plugin.on_session_start()
        plugin.on_error("late", kind="timeout")
        plugin.on_session_end()
    plugin.close()
    assert plugin.instance.told == ["start", "timeout", "end", "shutdown"]


def test_the_model_and_other_tools_are_scripted():
    tools = {"double": lambda by: by * 2, "fixed": ["x"], "down": PluginExecutionError("it is down")}
    with load(Demo, {"total": 6}, tools=tools, replies=["a", "b", "c"]) as plugin:
        assert [plugin.call("relay", name=name) for name in ("double", "fixed", "divide")] == ["a", "b", "c"]
        assert [messages[0]["content"] for messages in plugin.prompts] == ["4", '["x"]', "3.0"]
        assert plugin.tool_calls[0] == ("double", {"by": 2})
        for name, message in (("down", "it is down"), ("absent", "no tool is named absent")):
            with pytest.raises(PluginExecutionError, match=message):
                plugin.call("relay", name=name)
        with pytest.raises(AssertionError, match="`replies` holds no more"):
            plugin.call("relay", name="fixed")


def test_other_plugins_are_reached_through_proxies():
    class Classifier:
        def classify_intent(self, text):
            return (text,)

    with load(Demo, name="demo", plugins={"other": Classifier()}) as plugin:
        registry = PluginRegistry.get_instance()
        assert registry.get_plugins_by_type("tools") == [plugin.instance]
        assert [other.classify_intent("x") for other in registry.get_plugins_by_type("intent")] == [["x"]]
    assert registry.get_plugin("demo") is None


def write_folder(folder, word):
    folder.mkdir()
    schema = {"ttl": {"type": "integer", "default": 60}, "url": {"type": "string", "default": "unset"}}
    manifest = {"name": word, "version": "1.0.0", "entry": "made_up.code:main", "config_schema": schema}
    (folder / "plugin.json").write_text(json.dumps(manifest))
    (folder / "words.py").write_text(f"WORD = {word!r}")
    (folder / "code.py").write_text(
        "from hermes_agent import Plugin, tool\n"
        "from words import WORD\n"
        "class Demo(Plugin):\n"
        "    @tool\n"
        '    def show(self): return f\'{WORD} {self.config["url"]} {self.config["ttl"]}\'\n'
        "def main(): return Demo()"
    )
    return folder


def test_folders_with_the_same_module_names_do_not_mix(tmp_path):
    with load(write_folder(tmp_path / "a", "one"), {"url": "here"}) as one:
        with load(write_folder(tmp_path / "b", "two")) as two:
            assert (one.name, one.call("show"), two.call("show")) == ("one", "one here 60", "two unset 60")
    assert not {"words", "made_up", "hermes_plugin"} & sys.modules.keys()


def test_a_failure_to_start_is_explained_and_leaves_no_host(tmp_path):
    (tmp_path / "__init__.py").write_text("\n1 / 0")
    with pytest.raises(PluginInitializationError, match=r"__init__.py:2: loading failed: ZeroDivisionError"):
        load(tmp_path)
    with pytest.raises(PluginInitializationError, match="is not a folder"):
        load(tmp_path / "absent")
    with pytest.raises(PluginExecutionError, match="there is no Hermes host"):
        complete("hi")


def test_a_plugin_can_be_made_by_hand():
    assert (Demo().config, Demo({"a": 1}).config, Demo().log.name) == ({}, {"a": 1}, "plugin.Demo")
    context = ExecutionContext("id", 5)
    assert (context.request_id, context.timeout, context.metadata) == ("id", 5, {})


def test_the_other_names_exist_only_under_the_kit():
    source = """
from importlib.util import find_spec
import hermes
print(find_spec("hermes_agent"), find_spec("astrbot"))
import hermes.testing, hermes_agent.plugin, astrbot.core.memory
"""
    assert subprocess.check_output([sys.executable, "-S", "-c", source], cwd=SDK, text=True) == "None None\n"
