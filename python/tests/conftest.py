"""Starts the real worker as the host does, and speaks to it over pipes."""

import json
import os
import queue
import shutil
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

SDK = Path(__file__).parents[1] / "src"
BOOT = """import sys
sys.path[:] = [sys.argv.pop()] + [entry for entry in sys.path if entry]
from hermes._worker import main
main()"""
PATIENCE = 60
"""Seconds. Only a failing test waits this long."""


def strict_json(line):
    """Refuses what the host's parser refuses, and Python's would let by."""

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    def integer(digits):
        float(int(digits))
        return int(digits)

    message = json.loads(line.decode(), parse_constant=refuse, parse_int=integer)
    json.dumps(message, ensure_ascii=False).encode()
    return message


class Worker:
    def __init__(self, root, env, sdk, command=None):
        self.root = root
        self.logs = []
        self.notices = []
        """Every other notification."""
        self.callbacks = []
        """The worker's own requests."""
        self.script = {}
        """By method, what gives a callback's result. One that has none waits for `reply`."""
        self._last_id = 0
        self._answers = {}
        self._lines = queue.Queue()
        self._stderr = root.parent / f"stderr-{id(self)}"
        with self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                command or [sys.executable, "-c", BOOT, str(sdk)],
                cwd=root,
                env={**{k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}, **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(None)

    @property
    def stderr(self):
        return self._stderr.read_text(encoding="utf-8")

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def begin(self, method, /, **params):
        self._last_id += 1
        context = {"request_id": f"request-{self._last_id}", "timeout_ms": 60000}
        params["context"] = {**context, **params.get("context", {})}
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self.write(json.dumps(request, ensure_ascii=False).encode())
        return self._last_id

    def begin_tool(self, name, /, **arguments):
        return self.begin("tool.call", name=name, arguments=arguments)

    def cancel(self, id):
        self.notify("$/cancel", id=id)

    def notify(self, method, **params):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())

    def reply(self, callback, **result):
        self.write(json.dumps({"jsonrpc": "2.0", "id": callback["id"], "result": result}).encode())

    def refuse(self, callback, kind, message, remedy=None):
        error = {"code": -32000, "message": message, "data": {"kind": kind, "remedy": remedy}}
        self.write(json.dumps({"jsonrpc": "2.0", "id": callback["id"], "error": error}).encode())

    def receive(self):
        """Takes in one message. False once the worker has closed the wire."""
        line = self._lines.get(timeout=PATIENCE)
        if line is None:
            return False
        message = strict_json(line)
        if "id" in message and "method" in message:
            self.callbacks.append(message)
            if script := self.script.get(message["method"]):
                self.reply(message, **script(message["params"]))
        elif "id" in message:
            assert message["id"] not in self._answers, "answered twice"
            self._answers[message["id"]] = message
        elif message["method"] == "log":
            self.logs.append(message["params"])
        else:
            assert message["method"] in ("$/chunk", "$/cancel", "plugin.preview", "plugin.wrote")
            self.notices.append(message)
        return True

    def await_callback(self, count=1):
        while len(self.callbacks) < count:
            assert self.receive(), self.stderr
        return self.callbacks[count - 1]

    def noticed(self, method, at_least=0):
        while len(found := [n["params"] for n in self.notices if n["method"] == method]) < at_least:
            assert self.receive(), self.stderr
        return found

    def await_log(self, message, count=1):
        while sum(log["message"] == message for log in self.logs) < count:
            assert self.receive(), self.stderr

    def is_answered(self, id):
        return id in self._answers

    def answer(self, id):
        while id not in self._answers:
            assert self.receive(), self.stderr
        return self._answers[id]

    def result(self, id):
        answer = self.answer(id)
        assert "result" in answer, (answer, self.logs)
        return answer["result"]

    def content(self, id):
        return self.result(id)["content"]

    def ask(self, method, /, **params):
        return self.result(self.begin(method, **params))

    def error(self, id):
        error = self.answer(id)["error"]
        return {"code": error["code"], "message": error["message"], **error["data"]}

    def call(self, name, /, **arguments):
        return self.content(self.begin_tool(name, **arguments))

    def fail(self, name, /, **arguments):
        return self.error(self.begin_tool(name, **arguments))

    def begin_initialize(self, tools=(), handlers=()):
        def entries(listed):
            blank = {"name": None, "function": None, "description": None, "read_only": None}
            return [{**blank, **({"module": e} if isinstance(e, str) else e)} for e in listed]

        config = {"root": str(self.root), "tools": entries(tools), "handlers": entries(handlers)}
        return self.begin("initialize", protocol=1, config=config)

    def initialize(self, tools=(), handlers=()):
        self.hello = self.answer(self.begin_initialize(tools, handlers))["result"]
        self.tools = {spec["name"]: spec for spec in self.hello["tools"]}
        self.problems = self.hello["problems"]
        return self

    def begin_plugin(self, folder="plugins/demo", entry=None, config=None, types=(), name="demo"):
        """With no `config` there is no manifest, and with no `folder` the plugin is an installed one."""
        folder = folder and str(self.root / folder)
        plugin = {"name": name, "folder": folder, "entry": entry, "types": list(types), "config": config}
        return self.begin("initialize", protocol=1, config={"root": str(self.root), "plugin": plugin})

    def load_plugin(self, *args, **options):
        self.hello = self.result(self.begin_plugin(*args, **options))
        self.tools = {spec["name"]: spec for spec in self.hello["tools"]}
        return self

    def last_logs(self):
        """The messages that the worker has logged by the time it closes the wire."""
        while self.receive():
            pass
        return [log["message"] for log in self.logs]

    def close(self):
        """Closes the worker's input, and returns its exit status."""
        self.process.stdin.close()
        return self.process.wait(PATIENCE)


def unpack_sdk(folder):
    return shutil.copytree(SDK, folder / "sdk", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture(scope="session")
def shared_sdk(tmp_path_factory):
    return unpack_sdk(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def start(tmp_path, shared_sdk):
    """Writes a project's files, and starts a worker there."""
    workers = []

    def start(files, sdk=shared_sdk, command=None, **env):
        root = tmp_path / "project"
        root.mkdir(exist_ok=True)
        for name, source in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        workers.append(Worker(root, env, sdk, command))
        return workers[-1]

    yield start
    for worker in workers:
        worker.process.kill()
        worker.close()


@pytest.fixture
def serve(start):
    """A worker that has loaded one module of tools, to which the imports of `hermes` are added."""

    def serve(source, handlers=False, **env):
        source = "from hermes import Task, handler, tool" + textwrap.dedent(source)
        worker = start({"tools/demo.py": source}, **env)
        worker.initialize(**{"handlers" if handlers else "tools": ["tools.demo"]})
        assert worker.problems == []
        return worker

    return serve


@pytest.fixture
def write_plugin(start):
    """A worker whose project has one plugin, to which the imports of `hermes` are added on its first line."""

    def write_plugin(source, **env):
        source = "from hermes import *; import asyncio, threading" + textwrap.dedent(source)
        return start({"plugins/demo/plugin.py": source}, **env)

    return write_plugin


@pytest.fixture
def plugin(write_plugin):
    """Such a worker, after a handshake with a manifest."""
    return lambda source, types=(), **config: write_plugin(source).load_plugin(config=config, types=types)
