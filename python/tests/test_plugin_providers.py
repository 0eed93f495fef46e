"""Each provider and hook, over the wire."""

import json

import pytest

EITHER = pytest.mark.parametrize("kind", ["def", "async def"])


def user(content):
    return {"role": "user", "content": content}


MEMORY = """
    class Demo(Plugin):
        def initialize(self): self.sessions = dict(self.config)
        {kind} store(self, session_id, messages): self.sessions[session_id] = messages
        {kind} retrieve(self, session_id, limit=100):
            return self.sessions[session_id][-limit:] if session_id in self.sessions else None
        @tool
        def dump(self): return self.sessions
"""


@EITHER
def test_memory_keeps_more_than_its_default_limit(plugin, kind):
    worker = plugin(MEMORY.format(kind=kind), ["memory"])
    assert worker.ask("memory.read", session="s", limit=5, skip=0) == {"messages": [], "total": 0}
    for first in (0, 150):
        messages = [user(str(n)) for n in range(first, first + 150)]
        assert worker.ask("memory.append", session="s", messages=messages) == {"total": first}
    read = worker.ask("memory.read", session="s", limit=2, skip=298)
    assert read == {"messages": [user("0"), user("1")], "total": 300}
    assert worker.ask("memory.read", session="s", limit=2, skip=400)["messages"] == []


def test_appends_that_overlap_lose_nothing(plugin):
    worker = plugin(MEMORY.format(kind="async def"), ["memory"])
    calls = [worker.begin("memory.append", session="s", messages=[user("x")]) for _ in range(40)]
    assert sorted(worker.result(id)["total"] for id in calls) == list(range(40))


def test_odd_messages_are_mended_for_the_host_and_kept_for_the_plugin(plugin):
    call = {"id": 7, "function": {"name": "add", "arguments": '{"a": 1}'}}
    stored = [
        {"role": "Human", "content": [{"type": "text", "text": "hi"}], "stamp": 1},
        None,
        "bare",
        '{"role": "ai", "content": "as JSON"}',
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": {"sum": 1}, "tool_call_id": 7},
    ]
    worker = plugin(MEMORY.format(kind="def"), ["memory"], s=stored)
    assert worker.ask("memory.read", session="s", limit=10, skip=0)["messages"] == [
        user("hi"),
        user("bare"),
        {"role": "assistant", "content": "as JSON"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "7", "name": "add", "arguments": {"a": 1}}],
        },
        {"role": "tool", "content": '{"sum": 1}', "tool_call_id": "7"},
    ]
    assert worker.ask("memory.append", session="s", messages=[user("new")]) == {"total": 5}
    assert json.loads(worker.call("dump"))["s"] == [*stored, user("new")]


def test_a_history_that_is_no_list_is_never_overwritten(plugin):
    worker = plugin(MEMORY.format(kind="def"), ["memory"], s="text")
    error = worker.error(worker.begin("memory.append", session="s", messages=[user("new")]))
    assert error["message"] == "`retrieve` returned str, not a list of messages"
    assert json.loads(worker.call("dump")) == {"s": "text"}


def test_memory_with_no_search_or_clear_gets_simple_ones(plugin):
    worker = plugin(MEMORY.format(kind="def"), ["memory"], s=[user("Tea"), user("milk")])
    hits = worker.ask("memory.search", query="tea", session="s", limit=5)["hits"]
    assert hits == [{"content": "Tea", "session": "s", "role": "user", "position": 0}]
    assert (
        worker.error(worker.begin("memory.search", query="tea", session=None, limit=5))["kind"] == "refused"
    )
    assert worker.ask("memory.clear", session="s") == {}
    assert json.loads(worker.call("dump")) == {"s": []}


def test_memory_is_inferred_from_all_four_methods_or_the_base_class(plugin):
    two = MEMORY.format(kind="def")
    assert plugin(two).hello["provides"] == []
    based = "\n    from astrbot.core.memory import BaseMemory as Plugin" + two
    assert plugin(based).hello["provides"] == ["memory"]
    more = """
        def search(self, query, session_id=None): return [query, {"text": "b", "session_id": 2}, "c"]
        def clear(self, session_id): self.log.info("cleared %s", session_id)
    """
    worker = plugin(two + more)
    assert (worker.hello["provides"], worker.hello["hooks"]) == (["memory"], [])
    hits = worker.ask("memory.search", query="a", session=None, limit=2)["hits"]
    assert hits == [{"content": "a"}, {"content": "b", "session": "2"}]
    worker.ask("memory.clear", session="s")
    assert worker.logs[-1]["message"] == "cleared s"


@EITHER
def test_a_context_engine_may_have_one_of_its_methods(plugin, kind):
    worker = plugin(f"""
        class Demo(Plugin):
            {kind} compress_context(self, messages): return messages[1:]
    """)
    messages = [user("a"), user("b")]
    assert worker.ask("context.build", messages=messages) == {"messages": None}
    assert worker.ask("context.compress", messages=messages) == {"messages": [user("b")]}
    assert "at least one message" in worker.error(worker.begin("context.compress", messages=[]))["message"]


def begin_chat(worker):
    options = {"temperature": 0}
    return worker.begin(
        "model.complete", messages=[user("hi")], tools=[], tool_choice="auto", options=options
    )


def chunks(worker, at_least=0):
    return [chunk["value"] for chunk in worker.noticed("$/chunk", at_least)]


def model(body, kind="def"):
    return f"\nclass Demo(Plugin):\n    {kind} complete_chat(self, messages, tools, options, context): {body}"


@EITHER
@pytest.mark.parametrize(
    ("body", "streamed"),
    [
        ("return 'ab'", ["ab"]),
        ("return {'role': 'assistant', 'content': 'ab'}", ["ab"]),
        ("yield 'a'; yield ''; yield 'b'", ["a", "b"]),
        ("yield 'a'; yield 'b'; yield {'content': 'ab'}", ["a", "b"]),
        ("assert options == {'temperature': 0, 'tool_choice': 'auto'}; return iter('ab')", ["a", "b"]),
    ],
)
def test_a_model_may_answer_whole_or_in_pieces(plugin, kind, body, streamed):
    worker = plugin(model(body, kind))
    assert worker.result(begin_chat(worker)) == {"message": {"role": "assistant", "content": "ab"}}
    assert chunks(worker) == streamed


def test_a_models_tool_calls_are_mended(plugin):
    calls = [
        {"name": "a"},
        {"id": "call_1", "function": {"name": "b", "arguments": '{"n": 1}'}},
        {"id": "x", "name": "c", "arguments": "{broken"},
    ]
    worker = plugin(model(f"yield {{'tool_calls': {calls}, 'usage': {{'prompt_tokens': 3}}}}"))
    result = worker.result(begin_chat(worker))
    assert result["usage"] == {"input_tokens": 3}
    assert result["message"]["tool_calls"] == [
        {"id": "call_1", "name": "a", "arguments": {}},
        {"id": "call_1_", "name": "b", "arguments": {"n": 1}},
        {"id": "x", "name": "c", "arguments": {}, "fault": "the arguments are not a JSON object: {broken"},
    ]


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ("pass", "failed", "`complete_chat` returned NoneType"),
        ("return {'tool_calls': [{}]}", "failed", "a tool call with no name"),
        ("raise PluginExecutionError('slow down', 429, kind='rate_limited', wait=3)", "rate_limited", "slow"),
        ("raise PluginExecutionError('odd', kind='unheard_of')", "refused", "odd"),
    ],
)
def test_a_models_failure_has_a_kind(plugin, body, kind, message):
    worker = plugin(model(body))
    error = worker.error(begin_chat(worker))
    assert (error["kind"], worker.logs) == (kind, [])
    assert message in error["message"]


@EITHER
def test_a_stream_waits_for_credit_and_stops_when_cancelled(plugin, kind):
    worker = plugin(f"""
        class Demo(Plugin):
            {kind} complete_chat(self, messages):
                try:
                    for n in range(1000):
                        self.log.info("next")
                        yield str(n)
                finally:
                    self.log.info("closed")
    """)
    call = begin_chat(worker)
    worker.await_log("next", count=33)
    assert len(chunks(worker)) == 32
    worker.notify("$/credit", id=call, chunks=5)
    worker.await_log("next", count=38)
    worker.cancel(call)
    assert worker.error(call)["kind"] == "cancelled"
    assert chunks(worker) == [str(n) for n in range(37)]
    assert worker.logs[-1]["message"] == "closed"


def test_a_board_becomes_described_tools(write_plugin):
    worker = write_plugin("""
        class Demo(Plugin):
            def list_cards(self, column=None): return [column]
            def create_card(self, title, description="", column=None): "Our own words."
            def move_card(self, card_id, column): pass
            async def comment_card(self, card_id: int, text): return card_id + 1
    """).load_plugin(config={}, name="my-board")
    assert worker.hello["provides"] == ["kanban"]
    said = {name: (spec["description"][:14], spec["read_only"]) for name, spec in worker.tools.items()}
    assert said == {
        "my_board_list_cards": ("List the cards", True),
        "my_board_create_card": ("Our own words.", False),
        "my_board_move_card": ("Move a card on", False),
        "my_board_comment_card": ("Add a comment ", False),
    }
    column = worker.tools["my_board_move_card"]["parameters"]["properties"]["column"]
    assert column == {"type": "string", "description": "The column's name."}
    assert worker.call("my_board_comment_card", card_id="1", text="hi") == "2"


@EITHER
def test_an_observer_goes_on_after_a_failure(plugin, kind):
    worker = plugin(f"""
        class Demo(Plugin):
            {kind} on_event(self, event): self.log.info(event["text"])
    """)
    assert worker.ask("observer.events", events=[{"type": "start"}, {"text": "next"}], dropped=0) == {}
    assert "KeyError: 'text'" in worker.logs[0]["message"]
    assert worker.logs[1]["message"] == "next"


@EITHER
def test_a_stuck_observer_holds_up_neither_the_main_thread_nor_the_loop(plugin, kind):
    worker = plugin(f"""
        class Demo(Plugin):
            {kind} on_event(self, event):
                self.log.info("stuck")
                threading.Event().wait()
            @tool
            def thread(self): return threading.current_thread().name
            @tool
            async def loop(self): return "free"
    """)
    worker.begin("observer.events", events=[{"type": "start"}], dropped=0)
    worker.await_log("stuck")
    assert (worker.call("thread"), worker.call("loop")) == ("MainThread", "free")


def test_a_classifier_must_name_a_rule(plugin):
    worker = plugin("""
        class Demo(Plugin):
            def classify_intent(self, text, rules): return {"first": rules[0], "number": 1}.get(text, text)
    """)

    def classify(text):
        return worker.begin("intent.classify", text=text, rules=[{"name": "tea", "description": None}])

    assert [worker.result(classify(text))["rule"] for text in ("tea", "first", "")] == ["tea", "tea", None]
    assert worker.error(classify("coffee"))["remedy"] == "return None or one of: tea"
    assert worker.error(classify("number"))["message"].startswith("`classify_intent` returned int")


@EITHER
@pytest.mark.parametrize("hook", ["on_message", "on_response"])
def test_a_text_hook_may_pass_change_or_block(plugin, kind, hook):
    worker = plugin(f"""
        class Demo(Plugin):
            {kind} {hook}(self, text):
                if text == "raise":
                    raise Block("raised")
                return {{"change": "", "block": Block("returned"), "wrong": True}}.get(text)
    """)
    assert worker.hello["hooks"] == [hook]
    results = [worker.ask("hook.call", hook=hook, text=text) for text in ("pass", "change", "block", "raise")]
    assert results == [{}, {"text": ""}, {"block": "returned"}, {"block": "raised"}]
    error = worker.error(worker.begin("hook.call", hook=hook, text="wrong"))
    assert error["kind"] == "failed"
    assert error["message"] == f"`{hook}` returned bool, not None, a string or `Block(reason)`"


def test_a_tool_hook_may_edit_the_arguments_in_place(plugin):
    worker = plugin("""
        class Demo(Plugin):
            def on_tool_call(self, tool_name, args, ctx):
                if tool_name == "edit":
                    args["list"].append(ctx.request_id)
                return {"replace": {}, "block": Block("no"), "wrong": "text"}.get(tool_name)
    """)

    def hook(name):
        return worker.begin("hook.call", hook="on_tool_call", name=name, arguments={"list": []})

    assert [worker.result(hook(name)) for name in ("edit", "pass", "replace", "block")] == [
        {"arguments": {"list": ["request-2"]}},
        {},
        {"arguments": {}},
        {"block": "no"},
    ]
    assert worker.error(hook("wrong"))["message"].startswith("`on_tool_call` returned str")


def test_the_other_hooks_are_only_told(plugin):
    worker = plugin("""
        class Demo(Plugin):
            def on_session_start(self, context): self.log.info("%s %s", context.metadata, context.timeout)
            def on_session_end(self): return Block("too late")
            def on_error(self, error, *, context): self.log.info("%s: %s", error.kind, error)
    """)
    assert worker.ask("hook.call", hook="on_session_start", context={"metadata": {"session_id": "s"}}) == {}
    assert worker.ask("hook.call", hook="on_error", error={"kind": "timeout", "message": "late"}) == {}
    assert [log["message"] for log in worker.logs] == ["{'session_id': 's'} 60000", "timeout: late"]
    assert "can't block" in worker.error(worker.begin("hook.call", hook="on_session_end"))["message"]
    assert worker.error(worker.begin("hook.call", hook="on_message", text=""))["kind"] == "not_found"


def test_other_plugins_may_invoke_only_public_methods(plugin):
    worker = plugin("""
        class Demo(Plugin):
            async def add(self, a, b): return {a + b}
            def _hidden(self): pass
    """)

    def invoke(method, *args, **kwargs):
        return worker.begin("plugin.invoke", method=method, args=args, kwargs=kwargs)

    assert worker.result(invoke("add", 1, b=2)) == {"value": [3]}
    assert [worker.error(invoke("add", *args))["kind"] for args in ([1], [1, ""])] == ["input", "failed"]
    for method in ("_hidden", "initialize", "shutdown", "config", "absent"):
        assert worker.error(invoke(method))["kind"] == "not_found"
