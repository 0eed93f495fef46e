"""Finding what a config lists, and explaining what can't be found."""

import shlex
import sys

import pytest


def module(*names, returns="__file__"):
    tools = "".join(f"@tool\ndef {name}(): return {returns}\n" for name in names)
    return f"from hermes import tool\n{tools}"


MIXED = """
    from hermes import handler
    from hermes_agent.tools import tool
    @tool
    def first(): "From the docstring."
    @tool("renamed", read_only=True)
    def second(): return "second"
    def bare(n: int): return n + 1
    @handler
    def reply(task): return "reply"
"""


@pytest.mark.parametrize(
    ("entry", "names"),
    [
        ({}, ["first", "renamed"]),
        ({"name": "first"}, ["first"]),
        ({"name": "renamed"}, ["renamed"]),
        ({"name": "second"}, ["second"]),
        ({"name": "bare"}, ["bare"]),
        ({"name": "other", "function": "bare"}, ["other"]),
        ({"function": "second"}, ["renamed"]),
    ],
)
def test_an_entry_chooses_its_functions(start, entry, names):
    worker = start({"tools/mixed.py": MIXED}).initialize([{"module": "tools.mixed", **entry}])
    assert (list(worker.tools), worker.problems) == (names, [])


def test_a_function_may_be_listed_again_to_override_what_its_code_says(start):
    entries = [
        "tools.mixed",
        {"module": "tools/mixed.py", "name": "first", "description": "From the config.", "read_only": True},
        {"module": "tools.mixed", "name": "renamed", "read_only": False},
        "tools.mixed",
    ]
    worker = start({"tools/mixed.py": MIXED}).initialize(entries)
    assert worker.problems == []
    said = [(spec["description"], spec["read_only"], spec["entry"]) for spec in worker.tools.values()]
    assert said == [("From the config.", True, 1), ("", False, 2)]


@pytest.mark.parametrize(
    ("listed", "file"),
    [
        ("tools.weather", "tools/weather.py"),
        ("tools/weather.py", "tools/weather.py"),
        ("./tools/weather", "tools/weather.py"),
        ("weather.py", "weather.py"),
        ("tools", "tools/__init__.py"),
        ("tools/__init__.py", "tools/__init__.py"),
        ("my-tools/天气.py", "my-tools/天气.py"),
        ("v1.2/weather.v2.py", "v1.2/weather.v2.py"),
        ("../outside.py", "../outside.py"),
        ("calendar", "calendar.py"),
        ("time", "time.py"),
        ("hermes", "hermes.py"),
        ("email.send", "email/send.py"),
    ],
)
def test_a_module_is_found_by_name_or_path(start, listed, file):
    worker = start({file: module("where")}).initialize([listed])
    assert worker.problems == []
    assert worker.call("where") == str((worker.root / file).resolve())


def test_modules_import_each_other_and_run_once(start):
    files = {
        "tools/shared.py": "print('ran')\nVALUE = 'shared'",
        "tools/a.py": "from . import shared\nfrom settings import NAME\n" + module("a", returns="NAME"),
        "tools/b.py": "from tools.shared import VALUE\nfrom tools.a import a\n"
        + module("b", returns="VALUE"),
        "settings.py": "NAME = 'settings'",
    }
    worker = start(files).initialize(["tools/a.py", "tools.b"])
    assert (worker.call("a"), worker.call("b"), worker.problems) == ("settings", "shared", [])
    assert worker.stderr == "ran\n"


@pytest.mark.parametrize("python_path", ["", "."])
def test_files_named_like_standard_modules_break_nothing(start, python_path):
    names = "json queue typing asyncio traceback difflib logging inspect _json hermes threading".split()
    files = {f"{name}.py": "raise RuntimeError('shadowed')" for name in names if name != "_json"}
    if not python_path:
        files |= {f"{name}.py": "raise RuntimeError('shadowed')" for name in ("_json", "types", "enum")}
    files["tools/demo.py"] = "from hermes import tool\n@tool\nasync def divide(by: int): return 1 / by"
    worker = start(files, PYTHONPATH=python_path).initialize(["tools.demo", "tools.dmeo"])
    assert worker.problems[0]["remedy"] == "did you mean `tools.demo`?"
    assert worker.fail("divide", by=0)["message"] == "ZeroDivisionError: division by zero"
    assert worker.logs[0]["message"].startswith("Traceback")


def test_the_sdk_and_the_project_win_over_installed_packages(start, tmp_path):
    files = {
        "../installed/hermes/__init__.py": "raise RuntimeError('the other hermes')",
        "../installed/hermes_agent/__init__.py": "raise RuntimeError('the other hermes')",
        "../installed/tools/__init__.py": "raise RuntimeError('the other tools')",
        "../installed/extra/__init__.py": module("installed"),
        "main.py": "from tools.mixed import first",
        "tools/mixed.py": MIXED,
    }
    worker = start(files, PYTHONPATH=str(tmp_path / "installed")).initialize(["main", "extra"])
    assert (list(worker.tools), worker.problems) == (["first", "installed"], [])


def test_decorated_and_unusual_callables_are_tools(serve):
    worker = serve('''
        import functools
        from unittest.mock import Mock
        class Proxy:
            def __getattr__(self, name): raise RuntimeError("outside a request")
        request, mock = Proxy(), Mock()

        def loud(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs): return function(*args, **kwargs).upper()
            return wrapper
        @loud
        @tool
        def outer(text: str): return text
        @tool
        @loud
        def inner(text: str): return text
        also_inner = loud(inner)
        @tool
        @functools.lru_cache
        def cached(text: str): return text

        class Greeter:
            def greet(self, text: "str"):
                """Greets."""
                return f"hello {text}"
        greet = tool(Greeter().greet)
        def join(glue: str, text: str):
            """Joins."""
            return glue.join(text)
        dashed = tool(functools.partial(join, "-"))
    ''')
    results = {name: worker.call(name, text="ab") for name in worker.tools}
    assert results == {"outer": "AB", "inner": "AB", "cached": "ab", "greet": "hello ab", "dashed": "a-b"}
    assert all(t["parameters"]["properties"] == {"text": {"type": "string"}} for t in worker.tools.values())
    assert [worker.tools[name]["description"] for name in ("greet", "dashed")] == ["Greets.", "Joins."]


PIP = f"{shlex.quote(sys.executable)} -m pip install"


@pytest.mark.parametrize(
    ("source", "message", "remedy"),
    [
        ("x = 1\ndef broken(:", "tools/bad.py:2: SyntaxError: ", "correct that line"),
        (
            "x = 1\nraise ValueError('two\\nlines')",
            "tools/bad.py:2: ValueError: two lines",
            "correct that line",
        ),
        ("import json\njson.loads('')", "tools/bad.py:2: JSONDecodeError: ", "correct that line"),
        ("import sys\nsys.exit(2)", "tools/bad.py:2: the module exits when imported", "__main__"),
        ("import absent_package.part", "tools/bad.py:1: ModuleNotFoundError", f"{PIP} absent_package"),
        ("import pptx", "tools/bad.py:1: ModuleNotFoundError", f"{PIP} python-pptx"),
        ("import weather", "tools/bad.py:1: ModuleNotFoundError", "from . import weather"),
        ("import tools.wether", "tools/bad.py:1: ModuleNotFoundError", "did you mean `tools.weather`?"),
        ("import json.absent", "tools/bad.py:1: ModuleNotFoundError", "`json` was found"),
        ("from hermes.absent import tool", "tools/bad.py:1: ModuleNotFoundError", "from `hermes`"),
        (
            "from hermes import tool\ntool(3)",
            "tools/bad.py:2: TypeError: @tool goes on a function",
            "correct",
        ),
        ("def plain(): pass", "`tools.bad` has no function marked `@tool`", "put `@tool` above"),
        (
            "from hermes import handler\n@handler\ndef h(task): pass",
            "`tools.bad` has no",
            "under `handlers:`",
        ),
        (
            "from hermes import tool\n@tool\ndef f(z: complex): pass",
            "tools/bad.py:2: `f` can't be a tool: in `z`, `complex` is not a type that a model can send",
            "use str, int",
        ),
        (
            "from hermes import tool\n@tool\ndef f(z: 'Absent'): pass",
            "tools/bad.py:2: `f` can't be a tool: in `z`, the annotation `Absent` can't be evaluated",
            "TYPE_CHECKING",
        ),
        ("from hermes import tool\n@tool\nasync def f(): yield", "tools/bad.py:2: `f` can't be", "collect"),
        (
            module("get_weather"),
            "two tools are named `get_weather`: tools/weather.py:2 and tools/bad.py:2",
            "rename one",
        ),
    ],
)
def test_a_broken_module_is_explained(start, source, message, remedy):
    worker = start({"tools/weather.py": module("get_weather"), "tools/bad.py": source})
    (problem,) = worker.initialize(["tools.weather", "tools.bad"]).problems
    assert problem["path"] == "/tools/1/module"
    assert problem["message"].startswith(message)
    assert remedy in problem["remedy"]
    assert list(worker.tools) == ["get_weather"]


def test_every_mistaken_entry_is_reported(start):
    worker = start({"tools/weather.py": module("get_weather"), "tools/bad.py": "print('ran'); 1 / 0"})
    tools = [
        "tools.wether",
        "tool/Weather.py",
        "weather",
        "tools.zebra",
        "",
        "tools",
        {"module": "tools.weather", "name": "get_wether"},
        {"module": "tools.weather", "name": "x", "function": "zebra"},
        "tools.bad",
    ]
    worker.initialize(tools, [{"module": "tools.weather", "name": "get_weather"}, "tools.bad"])
    remedies = {problem["path"]: problem["remedy"] for problem in worker.problems}
    assert remedies.pop("/tools/8/module") == remedies.pop("/handlers/1/module")
    assert remedies == {
        "/tools/0/module": "did you mean `tools.weather`?",
        "/tools/1/module": "did you mean `tools/weather.py`?",
        "/tools/2/module": "did you mean `tools.weather`?",
        "/tools/3/module": f"create tools/zebra.py in {worker.root}",
        "/tools/4/module": "give a dotted name such as `tools.weather`, or a path",
        "/tools/5/module": "it is a folder: list each module in it, such as `tools.bad`",
        "/tools/6/name": "did you mean `get_weather`?",
        "/tools/7/function": "name one of: get_weather",
        "/handlers/0/name": "write `def get_weather(task):`",
    }
    assert worker.stderr == "ran\n"
