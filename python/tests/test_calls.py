"""Calling tools and handlers in a real worker."""

import platform
import sys

import pytest

WEATHER = '''
    @tool
    def get_weather(city: str, days: int = 1) -> str:
        """Look up a city's weather.

        Args:
            city: The city's name.
        """
        return f"{city}: sunny for {days}"
'''


def test_the_handshake_describes_the_tools_and_the_interpreter(serve):
    hello = serve(WEATHER).hello
    assert hello["protocol"] == 1
    assert hello["info"] == {"python": platform.python_version(), "executable": sys.executable}
    assert hello["tools"] == [
        {
            "name": "get_weather",
            "description": "Look up a city's weather.",
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "The city's name."},
                    "days": {"type": "integer", "default": 1},
                },
                "required": ["city"],
            },
            "read_only": False,
            "entry": 0,
        }
    ]


def test_a_tool_is_called(serve):
    assert serve(WEATHER).call("get_weather", city="北京", days="3") == "北京: sunny for 3"


def test_a_simple_tool_needs_no_costly_import(serve):
    worker = serve(WEATHER, PYTHONPROFILEIMPORTTIME="1")
    worker.call("get_weather", city="Oslo")
    imported = [line.rpartition("|")[2].strip() for line in worker.stderr.splitlines()]
    ours = {
        name for name in imported[imported.index("site") + 1 :] if not name.startswith(("hermes", "tools"))
    }
    assert "hermes._worker" in imported
    assert {name for name in ours if not name.startswith("_")} <= {
        "atexit",
        "faulthandler",
        "gc",
        "linecache",
    }


def test_bad_arguments_are_all_named_and_log_no_traceback(serve):
    worker = serve(WEATHER)
    error = worker.fail("get_weather", citty="Oslo", days="soon")
    assert (error["code"], error["kind"]) == (-32602, "input")
    assert error["message"].splitlines() == [
        "argument `citty`: unknown; did you mean `city`?",
        'argument `days`: expected an integer, got "soon"',
        "argument `city`: missing; expected a string",
    ]
    assert worker.logs == []


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize(
    ("raised", "message"),
    [
        ("ValueError('no 城市')", "ValueError: no 城市"),
        ("SystemExit(3)", "SystemExit: 3"),
        ("KeyboardInterrupt", "KeyboardInterrupt"),
        ("asyncio.CancelledError", "CancelledError"),
    ],
)
def test_an_exception_is_logged_then_answered_and_the_worker_lives(serve, kind, raised, message):
    worker = serve(f"""
        import asyncio
        @tool
        {kind} broken():
            raise {raised}
    """)
    for id in (2, 3):
        error = worker.fail("broken")
        assert (error["kind"], error["message"]) == ("failed", message)
        log = worker.logs.pop()
        assert (log["level"], log["request_id"]) == ("error", f"request-{id}")
        assert 'demo.py", line 5, in broken' in log["message"]
        assert "_worker" not in log["message"].replace(str(worker.root), "")


def test_an_exception_that_cannot_be_printed_is_still_answered(serve):
    worker = serve("""
        class Mute(Exception):
            def __str__(self): raise RuntimeError
        @tool
        def broken(): raise Mute
    """)
    assert worker.fail("broken")["message"] == "Mute"


def test_unknown_methods_and_names_are_not_found(serve):
    worker = serve(WEATHER)
    assert worker.error(worker.begin("model.load"))["code"] == -32601
    assert worker.fail("nothing")["kind"] == "not_found"


def test_stray_lines_are_passed_over(serve):
    worker = serve(WEATHER)
    for line in (
        b"",
        b"hello",
        b"[1]",
        b"\xff",
        b'{"id": ',
        b'{"method": "$/credit"}',
        b'{"id": 9, "result": 1}',
    ):
        worker.write(line)
    worker.cancel(99)
    assert worker.call("get_weather", city="Oslo") == "Oslo: sunny for 1"


def test_another_protocol_version_is_refused(start):
    worker = start({})
    assert worker.error(worker.begin("initialize", protocol=2, config={}))["kind"] == "protocol"


def test_what_json_cannot_hold_never_reaches_the_wire(serve):
    worker = serve("""
        from typing import Literal
        @tool(description="\\ud800")
        def odd(fail: bool, a: float = float("nan"), b: int = 10**400, c: Literal[1, 10**400] = 1):
            if fail:
                raise ValueError("\\udc80")
            return ["\\udc80", a, float("inf")]
    """)
    assert worker.call("odd", fail=False) == '["?", null, null]'
    assert worker.fail("odd", fail=True)["message"] == "ValueError: ?"


def test_a_long_result_is_cut_between_characters(serve):
    worker = serve("""
        @tool
        def echo(text: str): return text
    """)
    text, note = worker.call("echo", text="雨" * 400_000).split("\n")
    assert text == "雨" * (2**20 // 3)
    assert note == "[cut at 1048576 of 1200000 bytes]"


def test_a_result_that_contains_itself_is_an_error(serve):
    worker = serve("""
        @tool
        def circle():
            items = []
            items.append(items)
            return items
    """)
    assert "contains itself" in worker.fail("circle")["message"]


def call_handler(worker, name, **opening):
    task = {"id": "t1", "agent": "demo", "session": None, "input": "你好", "created": "2025-01-31T09:30:00Z"}
    history = [{"role": "user", "content": "before"}]
    return worker.begin("handler.call", name=name, task={**task, **opening}, history=history)


def test_a_handler_gets_the_task(serve):
    source = """
        @handler
        def show(task):
            return [str(task), task.goal, task.text, task.id, task.agent, task.session, task.metadata,
                    task.params, task.history[0]["content"]]
        @handler(name="later", cache=False)
        async def answer(task: Task, suffix="!"):
            return task.input + suffix
    """
    worker = serve(source, handlers=True)
    assert worker.hello["handlers"] == [
        {"name": "show", "cache": True, "entry": 0},
        {"name": "later", "cache": False, "entry": 0},
    ]
    shown = worker.content(call_handler(worker, "show", session="s", metadata={"a": 1}, params={"b": 2}))
    assert shown == '["你好", "你好", "你好", "t1", "demo", "s", {"a": 1}, {"b": 2}, "before"]'
    assert worker.content(call_handler(worker, "later")) == "你好!"


def test_a_handler_must_return_a_reply_that_fits_the_wire(serve):
    source = """
        @handler
        def silent(task): pass
        @handler
        def endless(task): return "x" * (33 << 20)
    """
    worker = serve(source, handlers=True)
    error = worker.error(call_handler(worker, "silent"))
    assert error["message"] == "the handler `silent` returned None"
    assert "return" in error["remedy"]
    assert "over the limit" in worker.error(call_handler(worker, "endless"))["message"]
