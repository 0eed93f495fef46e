"""A plugin's or a tool's calls to the host."""

import pytest

CALLERS = """
    from concurrent.futures import ThreadPoolExecutor
    @tool
    def blocking(): return get_tool("other").run(name="x")
    @tool
    async def awaiting(): return await get_tool("other").arun(name="x")
    @tool
    async def blocking_the_loop(): return get_tool("other").run(name="x")
    @tool
    def threaded(): return ThreadPoolExecutor().submit(blocking).result()
    @tool
    async def nested(): return "nested"
"""
EACH_CALLER = pytest.mark.parametrize("caller", ["blocking", "awaiting", "blocking_the_loop", "threaded"])


@EACH_CALLER
def test_a_callback_names_its_parent_and_lets_a_nested_call_in(plugin, caller):
    worker = plugin(CALLERS)
    call = worker.begin_tool(caller)
    callback = worker.await_callback()
    assert callback["method"] == "tool.call"
    guess = {"guessed": True} if caller == "threaded" else {}
    assert callback["params"] == {"name": "other", "arguments": {"name": "x"}, "parent": call, **guess}
    nested = worker.ask("tool.call", name="nested", arguments={}, context={"request_id": f"request-{call}"})
    worker.reply(callback, **nested)
    assert worker.content(call) == "nested"


@EACH_CALLER
def test_cancelling_a_call_cancels_its_callback(plugin, caller):
    worker = plugin(CALLERS)
    call = worker.begin_tool(caller)
    callback = worker.await_callback()
    worker.cancel(call)
    assert worker.error(call)["kind"] == "cancelled"
    assert worker.noticed("$/cancel", at_least=1) == [{"id": callback["id"]}]
    worker.refuse(callback, "cancelled", "cancelled")
    assert worker.call("nested") == "nested"


@EACH_CALLER
def test_a_callback_ends_when_the_host_goes_away(plugin, caller):
    worker = plugin(CALLERS)
    call = worker.begin_tool(caller)
    worker.await_callback()
    assert worker.close() == 0
    assert worker.error(call)["message"] == "the host has closed the connection"


@EACH_CALLER
def test_another_plugins_failure_is_an_expected_one_here(plugin, caller):
    worker = plugin(CALLERS)
    call = worker.begin_tool(caller)
    worker.refuse(worker.await_callback(), "timeout", "too slow", "wait")
    error = worker.error(call)
    assert (error["kind"], error["message"], error["remedy"]) == ("refused", "too slow", "wait")
    assert worker.logs == []


def test_a_thread_has_no_parent_while_several_calls_are_open(plugin):
    worker = plugin(CALLERS)
    worker.begin_tool("awaiting")
    worker.await_callback()
    worker.begin_tool("threaded")
    assert "parent" not in worker.await_callback(2)["params"]


def test_an_unrelated_async_call_stays_on_the_shared_loop(plugin):
    worker = plugin("""
        @tool
        async def loop(ask: bool):
            if ask:
                complete("hi")
            return id(asyncio.get_running_loop())
        @tool
        def ping(): pass
    """)
    first = worker.begin_tool("loop", ask=True)
    callback = worker.await_callback()
    second = worker.begin_tool("loop", ask=False)
    worker.call("ping")
    worker.reply(callback, message={"role": "assistant"})
    assert worker.content(first) == worker.content(second)


def test_a_project_tool_may_ask_the_model_and_fail_as_expected(serve):
    worker = serve("""
        import hermes
        @tool
        async def ask():
            try:
                await hermes.acomplete([{"role": "system", "content": "Be brief."}, "Why?"])
            except hermes.PluginExecutionError as error:
                raise hermes.PluginExecutionError(f"{error.kind} in {hermes.current_context().request_id}")
    """)
    call = worker.begin_tool("ask")
    callback = worker.await_callback()
    assert callback["params"]["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Why?"},
    ]
    worker.refuse(callback, "billing", "no credit")
    error = worker.error(call)
    assert (error["kind"], error["message"], worker.logs) == ("refused", "billing in request-2", [])


@pytest.mark.parametrize(("kind", "ask"), [("def", "complete"), ("async def", "await acomplete")])
def test_initialize_may_call_back(write_plugin, kind, ask):
    worker = write_plugin(f"""
        class Demo(Plugin):
            {kind} initialize(self): self.log.info({ask}("hi"))
    """)
    worker.script["model.complete"] = lambda params: {"message": {"role": "assistant", "content": "hello"}}
    assert worker.load_plugin(config={}).logs == [{"level": "info", "message": "hello"}]
    assert "parent" not in worker.callbacks[0]["params"]


def test_a_callback_too_large_for_the_wire_fails_alone(plugin):
    worker = plugin("""
        @tool
        def ask(): complete("x" * (33 << 20))
    """)
    assert "over the limit" in worker.fail("ask")["message"]
    assert worker.callbacks == []


def test_the_registry_gives_itself_and_proxies_of_others(plugin):
    worker = plugin("""
        class Demo(Plugin):
            def complete_chat(self): pass
            @tool
            def look(self):
                registry = PluginRegistry.get_instance()
                own, other = registry.get_plugins_by_type("model-providers")
                assert own is self is registry.get_plugin("demo") and registry.get_plugin("absent") is None
                assert registry.get_plugins_by_type("memory") == []
                return [other.version, registry.get_plugin("far").add(1, b={2})]
    """)
    listed = [{"name": name, "version": "1.0.0", "provides": ["model_provider"]} for name in ("demo", "far")]
    worker.script["plugins.list"] = lambda params: {"plugins": listed}
    worker.script["plugin.invoke"] = lambda params: {"value": 3}
    assert worker.call("look") == '["1.0.0", 3]'
    invoked = {"plugin": "far", "method": "add", "args": [1], "kwargs": {"b": [2]}, "parent": 2}
    assert worker.callbacks[-1]["params"] == invoked


def test_a_task_that_outlives_its_call_only_guesses_at_its_parent(plugin):
    worker = plugin("""
        async def later():
            await go.wait()
            await acomplete("hi")
        @tool
        async def begin():
            global go, task
            go, task = asyncio.Event(), asyncio.create_task(later())
        @tool
        async def work():
            go.set()
            await task
    """)
    worker.call("begin")
    call = worker.begin_tool("work")
    params = worker.await_callback()["params"]
    assert (params["parent"], params["guessed"]) == (call, True)


def test_a_proxy_cannot_call_a_tool_around_the_hooks(plugin):
    worker = plugin("""
        from functools import partial
        class Demo(Plugin):
            @tool("erase")
            def wipe(self): pass
            alias = wipe
            def listed(self): pass
            def bound(self, n: int): pass
            def helper(self): return 1
            def get_tools(self):
                return {"erase": self.wipe, "listed": self.listed, "bound": partial(self.bound, 1)}
            def list_cards(self): pass
            def create_card(self): pass
            def move_card(self): pass
            def comment_card(self): pass
    """)
    names = {
        "wipe": "erase",
        "alias": "erase",
        "listed": "listed",
        "bound": "bound",
        "move_card": "demo_move_card",
    }
    for method, name in names.items():
        error = worker.error(worker.begin("plugin.invoke", method=method))
        assert (error["kind"], error["remedy"]) == ("refused", f'call it as `get_tool("{name}").run(...)`')
    assert worker.ask("plugin.invoke", method="helper") == {"value": 1}
