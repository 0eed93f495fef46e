import json
import re

import pytest

from .served_hermes import DEADLINE, MODEL_KEY, PLUGIN_KEY, TASKS, meanwhile, refusal, wait_for


def test_a_task_gives_its_output_and_the_trace_that_is_kept(hermes):
    response = hermes.post('call add {"a": 20, "b": 22}')
    task = response.json()
    assert (task["status"], task["output"], task["agent"]) == ("done", "result: 42", "desk")
    assert task["id"] == response.headers["x-request-id"]
    assert (task["usage"]["input_tokens"], task["usage"]["output_tokens"]) == (22, 14)
    steps = [step["type"] for step in task["steps"]]
    assert steps == ["route", "prompt", "reply", "tool_call", "tool_result", "prompt", "reply", "done"]
    assert hermes.get(f"{TASKS}/{task['id']}") == task


def test_a_body_needs_no_content_type_and_may_have_a_byte_order_mark(hermes):
    response = hermes.http.post(TASKS, content='\ufeff{"input": "你好 🌍"}'.encode())
    assert response.json()["output"] == "echo: 你好 🌍"


def test_text_is_streamed_while_the_model_is_still_talking(hermes):
    with hermes.streaming("pause early", session="streamed") as stream:
        start = next(stream)
        assert start == {"event": "start", "id": start["id"], "agent": "desk", "session": "streamed"}
        first = next(event["text"] for event in stream if event["event"] == "text")
        assert first.strip() == "first"
        hermes.model.release("early")
        *rest, done = stream
    assert first + "".join(event["text"] for event in rest if event["event"] == "text") == "first last"
    assert done == {"event": "done", **hermes.get(f"{TASKS}/{start['id']}")}


def test_a_stream_shows_tool_calls_before_the_reply(hermes):
    names = [event.get("type", event["event"]) for event in hermes.stream('call add {"a": 1, "b": 2}')]
    assert names.index("tool_call") < names.index("tool_result") < names.index("text")
    assert names.count("done") == 1


def test_a_stream_that_fails_ends_with_an_error_and_its_task(hermes):
    start, *_, last = hermes.stream("cut")
    assert (last["event"], last["error"], last["request_id"]) == ("error", "unavailable", start["id"])
    assert last["task"]["status"] == "failed"


def test_without_a_session_there_is_no_history_even_with_a_memory_block(project):
    hermes = project(memory={"type": "sqlite"}).start()
    hermes.run("one")
    assert hermes.run("two")["session"] is None
    assert hermes.heard("two").conversation == [("system", "Be brief."), ("user", "two")]
    assert hermes.get("/api/v1/sessions") == []


def test_a_sessions_tasks_run_in_order_and_hold_up_no_other(hermes):
    texts, tasks = ["hold order", "second", "third", "fourth"], []
    for waiting, text in enumerate(texts):
        tasks.append(meanwhile(hermes.run, text, session="ordered"))
        hermes.wait_for_load(1, waiting)
    assert hermes.run("elsewhere", session="other")["output"] == "echo: elsewhere"
    assert not hermes.model.asked("second")
    hermes.model.release("order")
    outputs = [task.result(DEADLINE)["output"] for task in tasks]
    turns = [said for turn in zip(texts, outputs) for said in turn]
    assert [content for _, content in hermes.heard("fourth").conversation] == ["Be brief.", *turns[:-1]]


def test_a_further_agent_has_its_own_instructions_tools_and_sessions(hermes):
    agents = [(agent["name"], agent["model"]) for agent in hermes.get("/api/v1/status")["agents"]]
    assert agents == [("desk", "scripted"), ("translator", "scripted")]
    hermes.run("for the desk", session="shared")
    assert hermes.run("bonjour", agent="translator", session="shared")["agent"] == "translator"
    assert hermes.heard("bonjour").conversation == [("system", "Translate."), ("user", "bonjour")]
    assert "add" in hermes.heard("for the desk").tools - hermes.heard("bonjour").tools


def test_metadata_and_the_request_id_reach_a_plugin_and_its_log_but_not_the_model(hermes):
    task = hermes.run("call context", session="known", metadata={"tenant": "acme-corp"})
    seen = json.loads(task["output"].removeprefix("result: "))
    assert seen["request_id"] == task["id"]
    assert seen["metadata"] == {"tenant": "acme-corp", "session_id": "known", "agent": "desk"}
    assert "acme-corp" not in json.dumps(hermes.model.asked("call context")[0].body)
    line = wait_for("the plugin's record", lambda: re.search(".*asked for the context.*", hermes.log))
    assert task["id"] in line[0]


def test_metadata_cannot_pose_as_another_session_or_agent(hermes):
    task = hermes.run("call context", metadata={"session_id": "theirs", "agent": "translator"})
    seen = json.loads(task["output"].removeprefix("result: "))
    assert seen["metadata"] == {"session_id": None, "agent": "desk"}


def test_params_reach_a_handler(hermes):
    task = hermes.run("describe", params={"size": 3})
    seen = json.loads(task["output"])
    assert (seen["id"], seen["params"]) == (task["id"], {"size": 3})


def test_the_model_is_called_within_the_callers_trace(hermes):
    trace, span = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
    hermes.http.post(TASKS, json={"input": "traced"}, headers={"traceparent": f"00-{trace}-{span}-01"})
    sent = hermes.heard("traced").headers["traceparent"]
    assert re.fullmatch(f"00-{trace}-(?!{span})[0-9a-f]{{16}}-01", sent)


def test_a_malformed_traceparent_starts_a_new_trace(hermes):
    hermes.http.post(TASKS, json={"input": "untraced"}, headers={"traceparent": "00-nonsense"})
    assert re.fullmatch("00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]", hermes.heard("untraced").headers["traceparent"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("overflow", (400, "context_overflow")),
        ("a forbidden word", (422, "blocked")),
        ("collapse", (500, "failed")),
        ("fail 500", (502, "unavailable")),
        ("fail 401", (502, "auth")),
        ("fail 404", (502, "not_found")),
        ("fail 429", (502, "rate_limited")),
        ("hold hurried", (504, "timeout")),
    ],
)
def test_a_failed_task_has_a_fitting_status_a_trace_and_no_turn(hermes, text, expected):
    response = hermes.post(text, session="failing")
    assert refusal(response) == expected
    task = hermes.get(f"{TASKS}/{response.json()['request_id']}")
    assert (task["status"], task["error"]["kind"]) == ("failed", expected[1])
    assert hermes.http.get("/api/v1/sessions/failing").status_code == 404


@pytest.mark.parametrize("stream", [False, True])
def test_a_task_that_cannot_begin_is_refused_by_status(hermes, stream):
    for wrong in [{"session": ""}, {"session": "two\nlines"}, {"session": "x" * 257}, {"sesion": "typo"}]:
        assert refusal(hermes.post("never", stream=stream, **wrong)) == (400, "input"), wrong
    assert refusal(hermes.post(" \n", stream=stream)) == (400, "input")
    assert refusal(hermes.post("never", stream=stream, agent="nobody")) == (404, "not_found")
    assert not hermes.model.asked("never")


def test_unknown_routes_methods_and_ids_are_errors_like_any_other(hermes):
    for path in ["/api/v1/nothing", f"{TASKS}/0000000000000000", "/api/v1/plugins/nothing"]:
        assert refusal(hermes.http.get(path)) == (404, "not_found")
    for limit in ["0", "1001", "-1", "many"]:
        assert refusal(hermes.http.get(TASKS, params={"limit": limit})) == (400, "input")
    assert refusal(hermes.http.get(f"{TASKS}/%ff")) == (400, "input")
    assert refusal(response := hermes.http.put(TASKS)) == (405, "method_not_allowed")
    assert {"GET", "POST"} <= set(response.headers["allow"].split(","))


def test_the_list_has_the_latest_tasks_cut_short(hermes):
    older, newer = hermes.run("older"), hermes.run("long " * 500)
    listed = hermes.get(TASKS, limit=2)
    assert [task["id"] for task in listed] == [newer["id"], older["id"]]
    assert "steps" not in listed[0]
    assert listed[0]["input"].startswith("long long")
    # With room for a mark that it was cut.
    assert len(listed[0]["input"]) <= 203
    assert (listed[1]["input"], listed[1]["output"]) == ("older", "echo: older")


def test_secrets_are_in_no_reply_and_not_in_the_log(project):
    token = "token-2b7f4e9c1d"
    hermes = project(server={"token": token}).start()
    hermes.http.headers["authorization"] = f"Bearer {token}"
    replies = []
    for text in ["call spill", "call confess", "collapse", "fail 401"]:
        chat = {"model": "desk", "messages": [{"role": "user", "content": text}]}
        for stream in [False, True]:
            replies.append(hermes.post(text, session="leaky", stream=stream).text)
            replies.append(hermes.http.post("/v1/chat/completions", json={**chat, "stream": stream}).text)
    assert hermes.heard("fail 401").headers["authorization"] == f"Bearer {MODEL_KEY}"
    paths = [f"{TASKS}/{task['id']}" for task in hermes.get(TASKS)]
    paths += [TASKS, "/api/v1/sessions/leaky", "/api/v1/sessions/search?q=key", "/api/v1/status"]
    paths += ["/api/v1/plugins", "/api/v1/plugins/lab", "/metrics", "/openapi.json"]
    replies += [hermes.http.get(path).raise_for_status().text for path in paths]
    assert "my key is [redacted]" in hermes.http.get("/api/v1/plugins/lab").text
    for text in [*replies, hermes.log]:
        assert not [secret for secret in [token, MODEL_KEY, PLUGIN_KEY] if secret in text], text
