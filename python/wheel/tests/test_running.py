"""Loading, running and streaming, and what each raises."""

import asyncio
import logging
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from conftest import KEY, PATIENCE
from hermes import Agent, ClosedError, ConfigError, InputError, TaskError


def test_a_reply_comes_whole_or_in_pieces_with_or_without_asyncio():
    async def use(agent):
        return await agent.arun("c"), [piece async for piece in agent.stream("d")]

    with Agent.load("config.yaml") as agent:
        assert agent.run("你好") == "you said 你好"
        assert list(agent.stream("b")) == ["you", " said", " b"]
        assert asyncio.run(use(agent)) == ("you said c", ["you", " said", " d"])


def test_a_session_keeps_its_history_and_no_other(model):
    with Agent.load() as agent:
        agent.run("one", session="a")
        agent.run("two", "b")
        list(agent.stream("three", session="a"))
    said = [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "user"]
    assert said == ["one", "three"]


def test_an_overlay_and_another_agent_can_be_chosen(project, model):
    project.write("config.prod.yaml", "model: {model_name: big}")
    project.write("agents/poet.yaml", "agent: {instructions: Rhyme.}")
    with Agent.load(project.folder, env="prod", agent="poet") as agent:
        agent.run("hi")
    assert (agent.name, model.requests[0]["model"]) == ("poet", "big")
    assert "Rhyme." in model.requests[0]["messages"][0]["content"]


def test_threads_and_coroutines_share_an_agent():
    async def gathered(agent):
        return await asyncio.gather(*map(agent.arun, texts))

    texts = [str(number) for number in range(40)]
    with Agent.load() as agent, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(agent.run, texts)) == [f"you said {text}" for text in texts]
        assert asyncio.run(gathered(agent)) == [f"you said {text}" for text in texts]


def test_a_wrong_config_says_where_and_what_to_do(project):
    project.configure("task: {timout: 3}")
    with pytest.raises(ConfigError, match=r"(?s)config\.yaml:2.*timeout") as caught:
        Agent.load()
    assert caught.value.kind == "config"
    with pytest.raises(ConfigError, match="doesn't exist") as caught:
        Agent.load("missing.yaml")
    assert "hermes init" in caught.value.remedy
    with pytest.raises(ConfigError, match="`path` must be a path, not dict"):
        Agent.load({"model": {}})
    with pytest.raises(TypeError, match=r"Agent\.load"):
        Agent("config.yaml")


def test_a_failed_task_raises_and_the_agent_goes_on():
    with Agent.load() as agent:
        for ask in (agent.run, lambda text: list(agent.stream(text))):
            with pytest.raises(TaskError) as caught:
                ask("refuse")
            error = pickle.loads(pickle.dumps(caught.value))
            assert (error.kind, KEY in str(error)) == ("auth", False)
            assert error.remedy in str(error)
        assert agent.run("hi") == "you said hi"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "empty"),
        ([b"hi"], "must be text, not bytes"),
        (["x" * 5_000_000], "4 MiB"),
        (["hi", ""], "session's name"),
        (["hi", 7], "`session` must be text"),
        (["hi", None, ["user"]], "`metadata` must be a dict"),
        (["hi", None, {"user": object()}], "JSON"),
        (["hi", None, {"score": float("nan")}], "JSON"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(arguments, cause, model):
    with Agent.load() as agent, pytest.raises(InputError, match=cause) as caught:
        agent.run(*arguments)
    assert caught.value.remedy and not model.requests


def test_cancelling_a_coroutine_cancels_its_task(project, model):
    async def use(agent):
        task = asyncio.ensure_future(agent.arun("hang"))
        await asyncio.to_thread(model.hanging.wait, PATIENCE)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert await asyncio.to_thread(model.hung_up.wait, PATIENCE)
        return await agent.arun("hi")

    with Agent.load() as agent:
        assert asyncio.run(use(agent)) == "you said hi"
    assert project.failures() == [None, "cancelled"]


def test_dropping_a_stream_cancels_its_task(project, model):
    with Agent.load() as agent:
        assert next(agent.stream("hang")) == "wait"
        assert model.hung_up.wait(PATIENCE)
    assert project.failures() == ["cancelled"]


def test_a_stream_that_is_kept_unread_times_out_and_frees_its_session(project):
    project.configure("router: {rules: [{pattern: slow, handler: chat, timeout: 2}]}")
    with Agent.load() as agent, agent.stream("slow", session="a") as unread:
        assert next(unread) == "you"
        assert agent.run("hi", session="a") == "you said hi"
        with pytest.raises(TaskError, match="timed out"):
            list(unread)


def test_closing_ends_running_tasks_and_refuses_new_ones(project, model):
    agent = Agent.load()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(agent.run, "hang")
        assert model.hanging.wait(PATIENCE)
        agent.close()
        assert isinstance(running.exception(PATIENCE), ClosedError)
    agent.close()
    with pytest.raises(ClosedError, match="closed"):
        agent.run("hi")
    assert project.failures() == ["cancelled"]


def test_the_log_goes_to_logging_without_secrets(caplog):
    def leak():
        raise ValueError(KEY)

    with Agent.load(tools=[leak]) as agent:
        agent.run("quiet")
        caplog.set_level(logging.DEBUG, "hermes")
        agent.run(f"my key is {KEY}")
        agent.run("call leak {}")
    assert "my key is [redacted]" in caplog.text and "in leak" in caplog.text
    assert KEY not in caplog.text and "quiet" not in caplog.text
    assert {(record.name, record.agent) for record in caplog.records} == {("hermes", agent.name)}


ENGINE = """\
    #!{python}
    import json, sys

    def send(**message):
        print(json.dumps(dict(jsonrpc="2.0", **message)), flush=True)

    for request in filter(lambda message: "id" in message, map(json.loads, sys.stdin)):
        if request["method"] == "model.load":
            for done in (1, 2, 50):
                value = dict(message="Downloading", bytes=[done * 10**6, 10**8])
                send(method="$/chunk", params=dict(id=request["id"], value=value))
        reply = dict(role="assistant", content="hi")
        send(id=request["id"], result=dict(protocol=1, content="fake", message=reply))
"""


def test_a_downloads_progress_shows_unless_logging_takes_it(project, monkeypatch, capsys, caplog):
    project.write("engines/hermes-engine-llama", ENGINE.format(python=sys.executable))
    (project.folder / "engines/hermes-engine-llama").chmod(0o755)
    monkeypatch.setenv("HERMES_ENGINES", "engines")
    project.write("config.yaml", "model: {local: default}")
    tenths = ["Downloading: 1 of 100 MB", "Downloading: 50 of 100 MB"]
    with Agent.load() as agent:
        agent.run("hi")
    assert capsys.readouterr().err.splitlines() == tenths
    caplog.set_level(logging.INFO)
    with Agent.load() as agent:
        agent.run("hi")
    assert (caplog.messages, capsys.readouterr().err) == (tenths, "")
