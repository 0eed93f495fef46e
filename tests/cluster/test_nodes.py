"""Any node takes any request."""

import json
import time

from built_ins.harness import command
from server.served_hermes import DEADLINE, TASKS, meanwhile, refusal, wait_for

from .harness import accept, booking, kill, outcome, said, takers


def test_sessions_traces_and_the_rest_are_seen_from_every_node(cluster):
    a, b = cluster.start_all("ab", tools=["board", "recall"], task={"cache": {"ttl": 60}})
    nodes = b.get("/api/v1/nodes")
    assert [(it["name"], it["is_this"]) for it in nodes] == [("a", False), ("b", True)]
    assert all(it["free"]["ram_mb"] > 0 and it["free"]["cpu_cores"] > 0 for it in nodes)

    first, second = a.run("one", session="会话 *.>"), b.run("two", session="会话 *.>")
    assert ("assistant", "echo: one") in b.heard("two").conversation
    assert b.get(f"{TASKS}/{first['id']}") == first
    assert [(it["id"], it["node"]) for it in a.get(TASKS)] == [(second["id"], "b"), (first["id"], "a")]
    assert "echo: two" in command(a, "trace", second["id"][:8]).stdout
    assert "NATS 2." in command(a, "doctor").stdout

    assert a.run("cached")["output"] == b.run("cached")["output"] and len(a.model.asked("cached")) == 1
    a.call("remember", fact="I like tea")
    a.call("board_create_card", title="Ship it")
    assert [fact["text"] for fact in b.get("/api/v1/facts")] == ["I like tea"]
    assert "Ship it" in b.call("board_list_cards")

    assert a.http.delete("/api/v1/sessions/会话 *.>").status_code == 204
    assert refusal(b.http.get(f"{TASKS}/{second['id']}")) == (404, "not_found")
    b.process.terminate()
    wait_for("b to leave", lambda: list(a.plugins()) == ["a"])


def test_a_session_s_tasks_run_in_the_order_of_their_arrival(cluster):
    nodes, runs = cluster.start_all("abc"), []
    texts = ["hold first", *(f"task {number}" for number in range(1, 7))]
    for number, text in enumerate(texts):
        node = nodes[number % 3]
        runs.append(meanwhile(node.run, text, session="s"))
        wait_for("it to wait", lambda node=node, count=number // 3 + 1: sum(node.load()) == count)
        # Its ticket is on its way when it counts as waiting, and this is behind it on the same connection.
        node.get(TASKS)
    assert nodes[1].run("elsewhere", session="other")["status"] == "done"
    cluster.model.release("first")
    assert [takers(run.result(DEADLINE)) for run in runs] == [[name] for name in "abcabca"]
    assert said(nodes[0], "s") == texts


def test_a_dead_node_holds_up_no_session(cluster):
    a, b = cluster.start_all("ab")
    meanwhile(a.post, "hold for ever", session="s")
    a.heard("hold for ever")
    kill(a)
    assert b.run("next", session="s")["status"] == "done"
    assert said(b, "s") == ["next"]


def test_a_node_that_lost_its_turn_can_t_write(cluster):
    a, b = cluster.start_all("ab")
    late = meanwhile(a.post, "hold late", session="s")
    a.heard("hold late")
    with a.paused():
        cluster.model.release("late")
        assert b.run("next", session="s")["status"] == "done"
    assert late.result(DEADLINE).status_code == 503 and "lost its turn" in late.result().text
    assert said(a, "s") == ["next"]


def test_a_paused_node_s_background_task_is_answered_once(cluster):
    a, text = cluster.start("a"), booking("once") + " and hold"
    id = accept(a, text, session="s")
    wait_for("the result to reach the model", lambda: len(a.model.asked(text)) == 2)
    b = cluster.start("b")
    with a.paused():
        cluster.model.release("result")
        task = outcome(b, id)
    a.wait_for_load(0, 0)
    assert takers(task) == ["a", "b"] and a.get(f"{TASKS}/{id}") == task
    assert (said(a, "s", "assistant"), cluster.ledger.names()) == (["result: booked once"], ["once"])


def test_a_question_is_answered_on_another_node(cluster):
    a, b = cluster.start_all("ab", approvals={"book": "ask"})
    running = meanwhile(a.run, booking("asked"))
    [question] = wait_for("the question", lambda: b.get("/api/v1/approvals"))
    assert b.http.post(f"/api/v1/approvals/{question['id']}", json={"allow": True}).status_code == 200
    assert running.result(DEADLINE)["output"] == "result: booked asked"
    assert refusal(b.http.post(f"/api/v1/approvals/{question['id']}", json={"allow": True}))[0] == 404


def test_a_schedule_fires_once_however_many_nodes_there_are(cluster):
    tick = {"tick": {"cron": "* * * * * *", "message": "tick", "session": "clock"}}
    nodes = cluster.start_all("abc", schedules=tick)
    added = nodes[0].http.post("/api/v1/schedules", json={"at": "in 2 seconds", "task": booking("due")})
    assert added.is_success
    kill(nodes[0])
    wait_for("the task", cluster.ledger.names)
    cues = wait_for("several runs", lambda: len(cues := said(nodes[1], "clock")) >= 5 and cues)
    assert len(set(cues)) == len(cues) and cluster.ledger.names() == ["due"]


def test_a_list_ends_and_is_whole_while_its_keys_are_rewritten(cluster):
    """NATS 2.9 then overcounts the messages that wait for a reader, so the count never comes down to 0."""
    ticks = {f"tick{n}": {"cron": "* * * * * *", "message": "tick"} for n in range(20)}
    a = cluster.start("a", schedules=ticks)
    for _ in range(1500):
        assert sorted(it["id"] for it in a.get("/api/v1/schedules")) == sorted(ticks)


def test_while_an_engine_is_down_requests_are_refused_and_readyz_says_why(cluster):
    a = cluster.start("a")
    a.run("before", session="s")
    for engine, name in [(cluster.nats, "NATS"), (cluster.redis, "Redis")]:
        engine.kill()
        wait_for("it to be noticed", lambda: "takes no tasks" in a.log.rpartition("takes tasks again")[2])
        assert name in a.http.get("/readyz").json()["message"] and a.http.get("/healthz").is_success
        for fields in [{}, {"session": "s"}, {"background": True}]:
            refused = a.post("refused", **fields)
            assert refusal(refused) == (503, "storage") and name in refused.text
            assert refused.headers["retry-after"]
        engine.start()
        a.wait_until_ready()
        a.run(f"after {name}", session="s")
    assert said(a, "s") == ["before", "after NATS", "after Redis"] and not a.model.asked("refused")


def test_a_call_that_is_in_flight_outlasts_a_restart_of_either_engine(cluster):
    a, _ = cluster.start_all("ab", task={"timeout": 5})
    id = accept(a, booking("slow", wait=True), session="s")
    wait_for("the tool to begin", cluster.ledger.names)
    cluster.nats.kill()
    cluster.redis.kill()
    cluster.ledger.let_go("slow")
    # Longer than the task's limit, and than NATS waits for a job's holder.
    time.sleep(7)
    cluster.nats.start()
    time.sleep(1)
    cluster.redis.start()
    a.wait_until_ready()
    task = outcome(a, id)
    assert task["output"] == "result: booked slow", json.dumps(task)
    assert (cluster.ledger.names(), len(said(a, "s"))) == (["slow"], 1)
