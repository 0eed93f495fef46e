import shutil
import socket
import subprocess
from concurrent.futures import wait
from contextlib import contextmanager
from urllib.parse import quote

import pytest

from .served_hermes import DEADLINE, ROOT, TASKS, meanwhile, refusal, wait_for

SESSIONS = "/api/v1/sessions"


def contents(page):
    return [message["content"] for message in page["messages"]]


def test_sessions_are_listed_for_each_agent_the_latest_first(hermes):
    for session in ["early", "late", "early"]:
        hermes.run("hi", session=session)
    hermes.run("hi", session="abroad", agent="translator")
    listed = hermes.get(SESSIONS, limit=2)
    assert [(session["id"], session["messages"]) for session in listed] == [("early", 4), ("late", 2)]
    assert [session["id"] for session in hermes.get(SESSIONS, agent="translator")] == ["abroad"]
    assert refusal(hermes.http.get(SESSIONS, params={"agent": "nobody"})) == (404, "not_found")
    assert refusal(hermes.http.get(f"{SESSIONS}/abroad")) == (404, "not_found")


def test_a_session_is_read_in_pages(hermes):
    for text in "abc":
        hermes.run(text, session="paged")
    whole = hermes.get(f"{SESSIONS}/paged")
    assert (whole["id"], whole["agent"], whole["first"], whole["end"]) == ("paged", "desk", 0, 6)
    assert contents(whole) == ["a", "echo: a", "b", "echo: b", "c", "echo: c"]
    latest = hermes.get(f"{SESSIONS}/paged", limit=2)
    assert (latest["first"], contents(latest)) == (4, ["c", "echo: c"])
    middle = hermes.get(f"{SESSIONS}/paged", limit=3, **{"from": 1})
    assert (middle["first"], middle["end"], contents(middle)) == (1, 6, ["echo: a", "b", "echo: b"])
    assert contents(hermes.get(f"{SESSIONS}/paged", **{"from": 99})) == []


def test_search_finds_words_in_all_sessions_or_in_one(hermes):
    hermes.run("I parked on level nine", session="car")
    hermes.run("the bicycle is parked in 上海", session="bicycle")

    def found(q, **query):
        return {hit["session"] for hit in hermes.get(f"{SESSIONS}/search", q=q, **query)}

    assert found("parking") == {"car", "bicycle"}
    assert found("parking", session="car") == {"car"}
    assert found("上海") == {"bicycle"}
    assert found("parking", agent="translator") == found('zebra" OR *') == set()
    [hit] = hermes.get(f"{SESSIONS}/search", q="level nine", limit=1)
    message = hermes.get(f"{SESSIONS}/car")["messages"][hit["position"]]
    assert (hit["role"], hit["content"]) == (message["role"], message["content"])
    assert refusal(hermes.http.get(f"{SESSIONS}/search")) == (400, "input")


def test_deleting_a_session_takes_its_traces_and_nothing_else(hermes):
    gone, kept = hermes.run("walrus", session="gone"), hermes.run("penguin", session="kept")
    assert hermes.http.delete(f"{SESSIONS}/gone").status_code == 204
    assert refusal(hermes.http.delete(f"{SESSIONS}/gone")) == (404, "not_found")
    assert refusal(hermes.http.get(f"{TASKS}/{gone['id']}")) == (404, "not_found")
    assert hermes.get(f"{SESSIONS}/search", q="walrus") == []
    assert hermes.get(f"{TASKS}/{kept['id']}") == kept
    hermes.run("afresh", session="gone")
    assert hermes.heard("afresh").conversation == [("system", "Be brief."), ("user", "afresh")]


def test_deleting_a_busy_session_leaves_none_of_its_words(hermes):
    hermes.run("private words", session="busy")
    running = meanwhile(hermes.post, "hold busy", session="busy")
    hermes.heard("hold busy")
    deleting = meanwhile(hermes.http.delete, f"{SESSIONS}/busy")
    # It may wait for the task.
    wait([deleting], timeout=1)
    hermes.model.release("busy")
    task = running.result(DEADLINE).headers["x-request-id"]
    assert deleting.result(DEADLINE).status_code == 204
    assert "private words" not in hermes.http.get(f"{TASKS}/{task}").text
    assert refusal(hermes.http.get(f"{SESSIONS}/busy")) == (404, "not_found")


@pytest.mark.parametrize("name", ["team/42?x=1#y", "会话 100%", "search"])
def test_a_session_that_can_be_written_can_be_read_and_deleted(hermes, name):
    written, path = hermes.post("named oddly", session=name), f"{SESSIONS}/{quote(name, safe='')}"
    if name == "search" and written.is_error:
        # It is also a route, so refusing the name is right too.
        assert refusal(written) == (400, "input")
        return
    assert contents(hermes.get(path)) == ["named oddly", "echo: named oddly"]
    assert hermes.http.delete(path).status_code == 204


@contextmanager
def redis(port, folder):
    program = shutil.which("redis-server") or ROOT / ".tools/redis/bin/redis-server"
    log = folder / "redis.log"
    with log.open("wb") as output:
        command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        process = subprocess.Popen(command, cwd=folder, stdout=output)
    try:
        wait_for("Redis", lambda: "Ready to accept" in log.read_text())
        yield
    finally:
        process.kill()
        process.wait()


def test_readiness_follows_redis(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    hermes = project(memory={"type": "redis", "storage": {"host": "127.0.0.1", "port": port}})
    with redis(port, tmp_path):
        hermes.start().run("hi", session="remote")
        assert hermes.get("/readyz") == {"status": "ready"}
        assert contents(hermes.get(f"{SESSIONS}/remote")) == ["hi", "echo: hi"]
    assert refusal(unready := hermes.http.get("/readyz")) == (503, "storage")
    assert str(port) not in unready.json()["message"]
    assert hermes.get("/healthz") == {"status": "ok"}
    assert refusal(hermes.post("hi", session="remote")) == (503, "storage")
    assert refusal(hermes.http.get(SESSIONS)) == (503, "storage")
    with redis(port, tmp_path):
        wait_for("readiness", lambda: hermes.http.get("/readyz").status_code == 200)
        assert hermes.run("back", session="remote")["output"] == "echo: back"
