import json
import select
import time
from contextlib import ExitStack, suppress

import pytest

from .served_hermes import DEADLINE, MIB, TASKS, answer_on, head, meanwhile, refusal, request, wait_for


def nested(depth):
    return b"[" * depth + b"0" + b"]" * depth


def rest_of(connection):
    """Reads until the server closes."""
    received = bytearray()
    with suppress(ConnectionResetError):
        while piece := connection.recv(MIB):
            received += piece
    return received


BAD_BODIES = {
    "empty": b"",
    "cut short": b'{"input": "hi',
    "trailing text": b'{"input": "hi"} and more',
    "a list": b'["hi"]',
    "a wrong type": b'{"input": 7}',
    "Latin-1": b'{"input": "caf\xe9"}',
    "UTF-16": '{"input": "hi"}'.encode("utf-16"),
    "half a surrogate pair": b'{"input": "\\ud83d"}',
    "a number out of range": b'{"input": "hi", "metadata": {"n": 1e999}}',
    "metadata 40 deep": b'{"input": "hi", "metadata": {"n": %s}}' % nested(40),
    "params 10,000 deep": b'{"input": "hi", "params": {"n": %s}}' % nested(10_000),
    "an input over 4 MiB": b'{"input": "%s"}' % (b"x" * (4 * MIB + 1)),
    "a huge key": b'{"%s": 1}' % (b"x" * MIB),
}


@pytest.mark.parametrize("name", BAD_BODIES)
def test_a_bad_body_gets_a_short_refusal(hermes, name):
    with hermes.steady_requests():
        response = hermes.http.post(TASKS, content=BAD_BODIES[name])
    assert refusal(response) == (400, "input")
    assert len(response.content) < 1000


def test_an_unknown_name_is_not_quoted_whole(hermes):
    response = hermes.post("hi", agent="x" * MIB)
    assert refusal(response) == (404, "not_found")
    assert len(response.content) < 2000


def test_deep_nesting_under_v1_is_refused_in_openais_shape(hermes):
    body = b'{"model": "desk", "messages": [{"role": "user", "content": %s}]}' % nested(10_000)
    response = hermes.http.post("/v1/chat/completions", content=body)
    assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")


def test_what_is_just_within_the_limits_is_taken(hermes):
    metadata = {"n": json.loads(nested(31))}
    assert hermes.run("call context", metadata=metadata)["metadata"] == metadata
    padded = b'{"input": "padded"}'.ljust(8 * MIB)
    assert hermes.http.post(TASKS, content=padded).json()["output"] == "echo: padded"


def test_a_body_that_can_never_be_taken_is_not_told_to_try_again(hermes):
    body = b'{"input": "hi", "metadata": {"n": [%s0]}}' % (b"0," * (4 * MIB - 100))
    assert refusal(hermes.http.post(TASKS, content=body)) in [(413, "too_large"), (400, "input")]


def test_commas_in_a_text_cost_no_more_than_letters(hermes):
    message = {"role": "assistant", "content": "1," * (4 * MIB - 1000)}
    chat = {"model": "desk", "messages": [message, {"role": "user", "content": "describe"}]}
    assert hermes.http.post("/v1/chat/completions", json=chat).status_code == 200


def test_oversized_requests_are_refused_and_not_kept(project):
    hermes = project().start()
    before = hermes.peak_memory()
    with hermes.steady_requests():
        with hermes.connect(head(f"Content-Length: {1 << 40}")) as declared:
            assert refusal(answer_on(declared)) == (413, "too_large")
        assert refusal(hermes.http.post(TASKS, content=b" " * (8 * MIB + 1))) == (413, "too_large")
        for _ in range(4):
            chunked = hermes.http.post(TASKS, content=(b" " * MIB for _ in range(64)))
            assert refusal(chunked) == (413, "too_large")
        for headers in [[f"X-Long: {'x' * MIB}"], [f"X-{number}: x" for number in range(101)]]:
            with hermes.connect(head(*headers)) as connection:
                assert answer_on(connection).status_code == 431
    assert hermes.peak_memory() - before < 100 * MIB


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01 no HTTP\r\n\r\n",
        head("Content-Length: many"),
        head("Content-Length: 2", "Content-Length: 3") + b"{} ",
        head("Transfer-Encoding: chunked") + b"zz\r\n",
    ],
    ids=["no HTTP", "a wrong length", "two lengths", "a wrong chunk"],
)
def test_malformed_http_is_refused_and_closed(hermes, sent):
    with hermes.steady_requests(), hermes.connect(sent) as connection:
        assert rest_of(connection).startswith(b"HTTP/1.1 400")


def test_slow_and_silent_clients_are_let_go_while_others_are_served(project):
    """Everything that takes 30 s, at once."""
    hermes = project().start()

    def dribble(start):
        with hermes.connect(start) as connection, suppress(ConnectionError):
            end = time.monotonic() + DEADLINE
            while not select.select([connection], [], [], 1)[0]:
                assert time.monotonic() < end
                connection.send(b"x")
            return rest_of(connection)
        return b""

    def idle_after_an_answer():
        with hermes.connect(request(input="once")) as connection:
            assert answer_on(connection).status_code == 200
            return rest_of(connection)

    def wait_for_a_slow_model():
        with hermes.http.stream("POST", TASKS, json={"input": "hold patient", "stream": True}) as response:
            return response.read()

    with hermes.steady_requests(), hermes.connect() as silent:
        patient = [meanwhile(wait_for_a_slow_model), meanwhile(hermes.run, "hold patient")]
        hermes.heard("hold patient")
        with hermes.connect(request(input="ramble never", stream=True)) as deaf:
            slow_body = meanwhile(dribble, head("Content-Length: 1000") + b'{"input": "')
            slow_headers = meanwhile(dribble, b"GET /healthz HTTP/1.1\r\nX-Slow: ")
            idle = meanwhile(idle_after_an_answer)
            assert rest_of(silent) == b""
            assert idle.result(DEADLINE) == slow_headers.result(DEADLINE) == b""
            assert slow_body.result(DEADLINE).startswith(b"HTTP/1.1 408")
            assert b'"request_timeout"' in slow_body.result()
            assert hermes.ended("ramble never")["error"]["kind"] == "cancelled"
            assert b"event: done" not in rest_of(deaf)
    hermes.model.release("patient")
    assert b"\n:\n\n" in patient[0].result(DEADLINE), "a silent stream gets comments, for proxies"
    assert b"event: done" in patient[0].result()
    assert patient[1].result(DEADLINE)["output"] == "held"


def test_a_client_that_never_reads_a_flood_has_its_task_cancelled(project):
    hermes = project().start()
    before = hermes.peak_memory()
    with hermes.steady_requests(), hermes.connect(request(input="flood on", stream=True)):
        wait_for("the model to be hung up on", lambda: hermes.heard("flood on").dropped)
        assert hermes.ended("flood on")["error"]["kind"] == "cancelled"
    assert hermes.peak_memory() - before < 150 * MIB


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_hanging_up_cancels_the_task(hermes, stream):
    text = f"pause gone-{stream}"
    with hermes.connect(request(input=text, session="gone", stream=stream)):
        asked = hermes.heard(text)
    wait_for("the model to be hung up on", lambda: asked.dropped)
    task = hermes.ended(text)
    assert (task["status"], task["error"]["kind"]) == ("failed", "cancelled")
    assert hermes.http.get("/api/v1/sessions/gone").status_code == 404
    hermes.wait_for_load(0, 0)


@pytest.mark.parametrize("tool", ["linger", "wait"], ids=["a tool", "a plugin"])
def test_hanging_up_in_calls_spoils_nobody_elses(project, tool):
    hermes = project().start()
    staying = meanwhile(hermes.call, tool, name="staying")
    wait_for("the call", (hermes.folder / "staying.began").exists)
    # More than open a plugin's breaker, if they counted.
    for number in range(6):
        with hermes.connect(request(input=(text := f'call {tool} {{"name": "{number}"}}'))):
            wait_for("the call", (hermes.folder / f"{number}.began").exists)
        assert hermes.ended(text)["error"]["kind"] == "cancelled"
    assert hermes.call("greet") == "Hello"
    (hermes.folder / "staying.go").touch()
    assert staying.result(DEADLINE) == "waited"


def test_hanging_up_frees_a_place_in_the_queue(hermes):
    held = meanwhile(hermes.run, "hold line", session="line")
    hermes.wait_for_load(1, 0)
    with hermes.connect(request(input="impatient", session="line")):
        hermes.wait_for_load(1, 1)
    hermes.wait_for_load(1, 0)
    hermes.model.release("line")
    held.result(DEADLINE)
    assert hermes.run("after", session="line")["output"] == "echo: after"
    assert not hermes.model.asked("impatient")


def test_ten_times_more_than_the_queue_holds_is_refused_while_the_rest_goes_on(project):
    hermes = project(task={"concurrency": 4, "queue": 26}).start()
    before = hermes.peak_memory()
    with ExitStack() as stack:
        waiting = {stack.enter_context(hermes.connect(request(input="hold crowd"))) for _ in range(300)}
        while len(waiting) > 30:
            answered = select.select(waiting, [], [], DEADLINE)[0]
            assert answered
            for connection in answered:
                assert refusal(response := answer_on(connection)) == (429, "busy")
                assert response.headers["retry-after"].isdigit()
                waiting.remove(connection)
        hermes.wait_for_load(4, 26)
        assert refusal(hermes.post("hi", stream=True)) == (429, "busy")
        assert hermes.run("hi", agent="translator")["output"] == "echo: hi"
        hermes.model.release("crowd")
        assert [answer_on(connection).json()["output"] for connection in waiting] == ["held"] * 30
    assert len(hermes.model.asked("hold crowd")) == 30
    assert hermes.call("add", a=1, b=1) == "2"
    assert hermes.peak_memory() - before < 100 * MIB


def test_unfinished_bodies_take_bounded_memory_and_spoil_no_other_task(project):
    hermes = project().start()
    before = hermes.peak_memory()
    with ExitStack() as stack, hermes.streaming("pause crowded") as stream:
        hermes.heard("pause crowded")
        # Twice the budget, and then ever smaller bodies for whatever is left of it.
        for size in [8 * MIB] * 64 + [1 << bits for bits in range(22, 0, -1) for _ in range(2)]:
            with suppress(ConnectionError):
                stack.enter_context(hermes.connect(head(f"Content-Length: {size}") + b" " * (size - 1)))
                time.sleep(0.01)
        newcomer = hermes.post("hi")
        hermes.model.release("crowded")
        last = list(stream)[-1]
    assert hermes.peak_memory() - before < 450 * MIB
    assert (last["event"], newcomer.status_code) == ("done", 200)


def test_a_listing_of_large_tasks_ends_early(hermes):
    made = [hermes.run("hi", params={"bulk": "x" * (6 * MIB)})["id"] for _ in range(7)]
    listed = [task["id"] for task in hermes.get(TASKS)]
    assert 0 < len(listed) < len(made)
    assert listed == made[::-1][: len(listed)]


def test_too_many_values_are_refused(hermes):
    assert refusal(hermes.post("hi", params={"n": [0] * 100_001})) == (413, "too_large")
    assert hermes.post("hi", params={"n": [0] * 99_000}).status_code == 200
