"""Background tasks, on one machine with SQLite and in a cluster. A death is `kill -9`."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from server.served_hermes import DEADLINE, MIB, TASKS, meanwhile, refusal, wait_for

from .harness import Ledger, accept, booking, kill, outcome, said, takers


class Alone:
    def __init__(self, request, scratch):
        self.ledger, self.server = Ledger(scratch), request.getfixturevalue("project")()
        self.ledger.install(self.server)
        self.server.start()

    def lose_the_server(self):
        kill(self.server)
        self.server.start()


class Clustered:
    def __init__(self, request, _):
        self.cluster = request.getfixturevalue("cluster")
        self.ledger, self.server = self.cluster.ledger, self.cluster.start("a")

    def lose_the_server(self):
        kill(self.server)
        self.server = self.cluster.start("b")


def tamper(server, sql):
    with closing(sqlite3.connect(server.folder / "data/hermes.db")) as database, database:
        database.execute(sql)


@pytest.fixture(params=[Alone, Clustered])
def place(request, tmp_path):
    return request.param(request, tmp_path)


def test_it_is_accepted_at_once_and_a_repeat_gives_the_same_task(place):
    server, body = place.server, {"input": "hold it", "background": True}
    accepted = server.http.post(TASKS, json=body, headers={"Idempotency-Key": "k"})
    id = accepted.json()["id"]
    assert (accepted.status_code, accepted.json()["status"]) == (202, "unfinished")
    assert server.http.get(accepted.url.join(accepted.headers["location"])).json()["id"] == id
    assert {it.result() for it in [meanwhile(accept, server, "hold it", "k") for _ in range(8)]} == {id}
    server.model.release("it")
    assert outcome(server, id)["output"] == "held"
    assert accept(server, "hold it", "k") == id
    assert outcome(server, accept(server, "again"))["output"] == "echo: again"
    assert len(server.model.asked("hold it")) == 1

    other = server.http.post(TASKS, json={**body, "input": "other"}, headers={"Idempotency-Key": "k"})
    assert refusal(other) == (409, "conflict")
    assert refusal(server.http.post(TASKS, json=body, headers={"Idempotency-Key": "k" * 256})) == (
        400,
        "input",
    )
    assert refusal(server.post("x", background=True, stream=True)) == (400, "input")
    assert refusal(server.post(" ", background=True)) == (400, "input")
    assert refusal(server.post("x", background=True, agent="nobody")) == (404, "not_found")
    assert outcome(server, accept(server, "fail 401"))["error"]["kind"] == "auth"
    large = outcome(server, accept(server, "春" * MIB))
    assert (large["status"], large["input"]) == ("done", "春" * MIB)


def test_a_call_in_flight_is_reported_as_unknown_and_the_session_keeps_its_order(place):
    first = accept(place.server, booking("slow", wait=True), session="s")
    later = [accept(place.server, booking(str(number)), session="s") for number in range(3)]
    wait_for("the tool to begin", place.ledger.names)
    place.lose_the_server()
    assert place.server.run("last", session="s")["status"] == "done"
    task = outcome(place.server, first)
    assert "outcome of this call is unknown" in task["output"] and len(takers(task)) == 2
    assert [outcome(place.server, id)["output"] for id in later] == [f"result: booked {n}" for n in range(3)]
    assert place.ledger.names() == ["slow", "0", "1", "2"]
    assert said(place.server, "s") == [booking("slow", wait=True), *map(booking, "012"), "last"]


def test_a_finished_call_is_not_run_again(place):
    text = booking("once") + " and hold"
    id = accept(place.server, text, session="s")
    wait_for("the model to have the result", lambda: len(place.server.model.asked(text)) == 2)
    place.lose_the_server()
    place.server.model.release("result")
    assert outcome(place.server, id)["output"] == "result: booked once"
    assert place.ledger.names() == ["once"]
    assert said(place.server, "s", "tool") == ["booked once"]


def test_a_handler_starts_again_and_gets_the_results_that_it_had(place):
    id = accept(place.server, "two steps")
    wait_for("the first step", place.ledger.file.with_suffix(".waiting").exists)
    place.lose_the_server()
    place.ledger.let_go("second")
    assert outcome(place.server, id)["output"] == "booked one, booked two"
    assert place.ledger.names() == ["one", "two"]


def test_a_drain_that_runs_out_leaves_the_task_for_the_next_start(place):
    server = place.server
    with server.reloading():
        server.edit(server={"drain_timeout": 0.2})
    id = accept(server, "hold on")
    server.heard("hold on")
    server.restart()
    server.model.release("on")
    assert outcome(server, id)["output"] == "held"


def test_on_one_machine_they_count_toward_the_queue(project):
    server = project(task={"concurrency": 1, "queue": 1}).start()
    ids = [accept(server, "hold all") for _ in range(2)]
    full = server.http.post(
        TASKS, json={"input": "third", "background": True}, headers={"Idempotency-Key": "k"}
    )
    assert refusal(full) == (429, "busy")
    assert server.get(f"{TASKS}/{ids[1]}")["steps"] == []
    server.model.release("all")
    assert [outcome(server, id)["output"] for id in ids] == ["held", "held"]
    assert outcome(server, accept(server, "third", "k"))["output"] == "echo: third"


def test_a_key_holds_whatever_the_order_of_fields_and_is_free_once_its_day_is_over(project):
    server = project().start()
    id = accept(server, "monday", "daily", metadata={"a": 1, "b": 2})
    assert accept(server, "monday", "daily", metadata={"b": 2, "a": 1}) == id
    wait_for("it to end", lambda: outcome(server, id) and server.load() == (0, 0))
    tamper(server, "UPDATE keys SET expires = 1 WHERE key LIKE 'background/1/receipts/%'")
    assert outcome(server, accept(server, "tuesday", "daily"))["output"] == "echo: tuesday"
    assert outcome(server, id)["output"] == "echo: monday"


def test_an_order_that_cannot_be_read_holds_up_no_other(project):
    server = project(task={"concurrency": 1}).start()
    ids = [accept(server, text) for text in ["hold first", "second"]]
    kill(server)
    tamper(server, f"UPDATE keys SET value = x'00' WHERE key = 'background/1/orders/{ids[0]}/'")
    assert outcome(server.start(), ids[1])["output"] == "echo: second"
    assert "a stored background task can't be read" in server.log


def test_a_task_whose_turn_comes_while_the_store_is_away_still_runs(project):
    server = project(task={"concurrency": 1}).start()
    first = meanwhile(server.run, "hold first")
    server.heard("hold first")
    id = accept(server, "second")
    tamper(server, "ALTER TABLE keys RENAME TO away")
    server.model.release("first")
    first.result(DEADLINE)
    wait_for("the fault", lambda: "no such table" in server.log)
    tamper(server, "ALTER TABLE away RENAME TO keys")
    assert outcome(server, id)["output"] == "echo: second"


def test_a_drain_keeps_a_session_s_order(project):
    server = project().start()
    for text in ["hold first", "second"]:
        accept(server, text, session="s")
    third = meanwhile(server.run, "third", session="s")
    server.wait_for_load(1, 2)
    server.process.terminate()
    wait_for("the drain", lambda: "draining" in server.log)
    server.model.release("first")
    assert (third.result(DEADLINE)["status"], server.exit_code()) == ("done", 0)
    assert said(server.start(), "s") == ["hold first", "second", "third"]


def test_an_ended_task_that_nats_brings_back_holds_up_nobody(cluster, tmp_path):
    """After `kill -9`, NATS may have stored a job's acknowledgement and not its removal."""
    node, nats = cluster.start("a"), cluster.nats
    messages = nats.folder / "data/jetstream/$G/streams/hermes-1-work/msgs"
    first = accept(node, "hold it", session="s")
    node.heard("hold it")
    shutil.copytree(messages, tmp_path / "earlier")
    node.model.release("it")
    outcome(node, first)
    node.restart()
    nats.process.terminate()
    nats.process.wait()
    shutil.rmtree(messages)
    shutil.copytree(tmp_path / "earlier", messages)
    nats.start()
    assert "Restored 1 messages for stream '$G > hermes-1-work'" in (nats.folder / "log").read_text()
    node.wait_until_ready()
    assert outcome(node, accept(node, "next", session="s"))["output"] == "echo: next"
    assert said(node, "s") == ["hold it", "next"]


def test_a_node_that_lacks_the_agent_leaves_its_tasks_to_another(cluster):
    new, _ = cluster.make("new"), cluster.start("old")
    new.write("agents/clerk.yaml", "agent: {instructions: File it.}")
    new.start()
    ids = [accept(new, "hello", agent="clerk") for _ in range(4)]
    assert [takers(outcome(new, id)) for id in ids] == [["new"]] * 4
