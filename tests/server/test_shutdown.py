import signal
from contextlib import suppress

import httpx
import pytest

from .served_hermes import DEADLINE, TASKS, meanwhile, refusal, wait_for


def drain(hermes, sending=signal.SIGTERM):
    hermes.process.send_signal(sending)
    wait_for("the drain", lambda: hermes.http.get("/readyz").status_code == 503)


@pytest.mark.parametrize("sending", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_lets_running_and_queued_tasks_finish(project, sending):
    hermes = project(task={"concurrency": 2}, server={"drain_timeout": 600}).start()
    whole, streamed = meanwhile(hermes.run, "hold drain"), meanwhile(hermes.stream, "pause drain")
    hermes.wait_for_load(2, 0)
    queued = [meanwhile(hermes.call, "add", a=1, b=2), meanwhile(hermes.call, "greet")]
    hermes.wait_for_load(2, 2)
    assert hermes.children()
    with hermes.connect():
        drain(hermes, sending)
        for stream in [False, True]:
            assert refusal(late := hermes.post("late", stream=stream)) == (503, "draining")
            assert late.headers["retry-after"].isdigit()
        assert hermes.get("/healthz") == {"status": "ok"}
        hermes.model.release("drain")
        assert hermes.exit_code() == 0
    assert not hermes.children()
    assert whole.result(DEADLINE)["output"] == "held"
    assert streamed.result(DEADLINE)[-1]["output"] == "first last"
    assert [task.result(DEADLINE) for task in queued] == ["3", "Hello"]


@pytest.mark.parametrize("ending", ["drain_timeout", "second signal"])
def test_a_drain_that_is_cut_short_cancels_what_is_left(project, ending):
    limit = 0.5 if ending == "drain_timeout" else 600
    hermes = project(task={"concurrency": 3}, server={"drain_timeout": limit}).start()
    whole, streamed = meanwhile(hermes.post, "hold never"), meanwhile(hermes.stream, "pause never")
    in_plugin = meanwhile(hermes.post, 'call wait {"name": "stuck"}')
    hermes.wait_for_load(3, 0)
    wait_for("the call", (hermes.folder / "stuck.began").exists)
    queued = meanwhile(hermes.post, "queued")
    hermes.wait_for_load(3, 1)
    if ending == "second signal":
        drain(hermes)
    hermes.process.terminate()
    assert hermes.exit_code() == 0
    assert not hermes.children()
    for task in [whole, in_plugin, queued]:
        assert refusal(task.result(DEADLINE)) == (503, "cancelled")
    assert streamed.result(DEADLINE)[-1]["error"] == "cancelled"
    assert hermes.start().ended("hold never")["error"]["kind"] == "cancelled"


def test_kill_9_under_load_loses_no_task_that_was_answered(project):
    hermes, answered = project().start(), []

    def keep_asking(client):
        ask = hermes.run if client % 2 else lambda *text, **fields: hermes.stream(*text, **fields)[-1]
        with suppress(httpx.TransportError):
            for turn in range(10_000):
                answered.append(ask(f'call add {{"a": {client}, "b": {turn}}}', session=f"client-{client}"))

    clients = [meanwhile(keep_asking, client) for client in range(8)]
    wait_for("some answers", lambda: len(answered) >= 60)
    assert hermes.children()
    hermes.process.kill()
    for client in clients:
        client.result(DEADLINE)
    wait_for("its children to end", lambda: not hermes.children())

    hermes.start()
    sessions = {task["session"] for task in answered}
    stored = {name: hermes.get(f"/api/v1/sessions/{name}", limit=1000)["messages"] for name in sessions}
    for task in answered:
        task.pop("event", None)
        assert hermes.get(f"{TASKS}/{task['id']}") == task
        said = [message.get("content") for message in stored[task["session"]]]
        assert said[said.index(task["input"]) + 3] == task["output"]
    assert hermes.run("and now", session="client-0")["output"] == "echo: and now"
