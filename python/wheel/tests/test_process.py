"""What embedding means for the caller's process: signals, forks, children and its exit."""

import os
import signal
import time
from pathlib import Path

import pytest

from conftest import PATIENCE, children
from hermes import Agent, ConfigError

PLUGIN = """
    import os
    from pathlib import Path

    from hermes import Plugin, tool

    class Notes(Plugin):
        @tool
        def pid(self):
            return os.getpid()

        def on_message(self, text, context):
            return text.replace("colour", "color")

        def shutdown(self):
            Path("farewell").touch()
"""


@pytest.fixture
def plugin(project):
    project.write("plugins/notes/plugin.yaml", "{name: notes, version: 1.0.0, entry_point: 'plugin:Notes'}")
    project.write("plugins/notes/plugin.py", PLUGIN)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_plugin_serves_reloads_and_is_shut_down_with_no_child_left(project, plugin):
    with Agent.load() as agent:
        assert agent.run("colour") == "you said color"
        project.write("plugins/notes/plugin.py", PLUGIN.replace('"color"', '"hue"'))
        wait_until(lambda: agent.run("colour") == "you said hue")
        assert agent.run("call pid {}") in children()
    assert Path("farewell").exists() and not children()


def test_an_agent_that_nothing_refers_to_closes(plugin):
    assert Agent.load().run("colour") == "you said color"
    wait_until(lambda: Path("farewell").exists() and not children())


def test_a_failed_load_leaves_no_child(project, plugin):
    project.configure("tools: [{module: absent}]")
    with pytest.raises(ConfigError, match="absent"):
        Agent.load()
    assert not children()


def test_exiting_with_tasks_in_flight_closes_the_agent(project, plugin):
    printed = project.run("""
        import contextlib, threading
        from hermes import Agent, tool
        from hermes import ClosedError

        @tool
        def stuck():
            begun.set()
            threading.Event().wait()

        def background():
            with contextlib.suppress(ClosedError):
                agent.run("call stuck {}")

        begun, agent = threading.Event(), Agent.load()
        print(agent.run("call pid {}"))
        unread = agent.stream("hang")
        next(unread)
        threading.Thread(target=background, daemon=True).start()
        begun.wait()
    """)
    assert Path("farewell").exists() and not Path("/proc", printed[0]).exists()
    assert project.failures() == ["cancelled", "cancelled", None]


@pytest.mark.parametrize("request_", ["hang", "call nap {}"])
def test_ctrl_c_cancels_the_task_and_the_agent_goes_on(project, model, request_):
    process = project.start(f"""
        import pathlib, signal, time
        from hermes import Agent, tool

        @tool
        def nap():
            pathlib.Path("napping").touch()
            while True:
                time.sleep(0.1)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        agent = Agent.load()
        try:
            agent.run({request_!r}, session="a")
        except KeyboardInterrupt:
            print(agent.run("again", session="a"))
    """)
    wait_until(lambda: model.hanging.is_set() or Path("napping").exists())
    process.send_signal(signal.SIGINT)
    result = project.finish(process)
    assert (result.returncode, result.stdout, result.stderr) == (0, "you said again\n", "")
    assert project.failures() == [None, "cancelled"]


def test_ctrl_c_stops_a_load_and_its_worker(project):
    project.configure("tools: [{module: slow}]")
    project.write("slow.py", "import os, time\nos.symlink(str(os.getpid()), 'worker')\ntime.sleep(600)")
    process = project.start("""
        import signal
        from hermes import Agent

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            Agent.load()
        except KeyboardInterrupt:
            print("stopped")
    """)
    wait_until(Path("worker").is_symlink)
    process.send_signal(signal.SIGINT)
    result = project.finish(process, PATIENCE / 2)
    assert (result.returncode, result.stdout, result.stderr) == (0, "stopped\n", "")
    assert not Path("/proc", os.readlink("worker")).exists()


def test_a_signal_handlers_exit_is_not_taken_for_a_tools_error(project):
    process = project.start("""
        import signal, sys
        from hermes import Agent, tool

        @tool
        def busy():
            signal.raise_signal(signal.SIGTERM)

        signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
        Agent.load().run("call busy {}")
    """)
    assert project.finish(process).returncode == 7


def test_a_forked_child_is_refused_and_leaves_the_parents_agent_alone(project, plugin):
    printed = project.run("""
        import os, sys, warnings
        from hermes import Agent
        from hermes import ClosedError

        def in_a_child(*attempts):
            if os.fork() == 0:
                for attempt in attempts:
                    try:
                        print(attempt())
                    except ClosedError as error:
                        print(error.kind)
                sys.exit()
            assert os.wait()[1] == 0

        warnings.simplefilter("ignore", DeprecationWarning)
        with Agent.load() as agent:
            in_a_child(lambda: agent.run("hi"), Agent.load)
            print(agent.run("colour"))
        in_a_child(lambda: Agent.load().run("colour"))
    """)
    assert printed == ["forked", "forked", "you said color", "you said color"]
