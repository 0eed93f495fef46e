import json

import openai
import pytest

from .served_hermes import DEADLINE, TASKS, meanwhile, wait_for

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def sdk(hermes, api_key="anything", **options):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=f"{hermes.url}/v1", api_key=api_key, http_client=direct, timeout=DEADLINE, **options
    )


@pytest.fixture(scope="module")
def client(hermes):
    with sdk(hermes) as client:
        yield client


def user(content):
    return {"role": "user", "content": content}


def ask(client, stream, *messages, model="desk", **options):
    reply = client.chat.completions.create(model=model, messages=messages, stream=stream, **options)
    if stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
    return reply.choices[0].message.content


def test_models_are_agents(client):
    assert [model.id for model in client.models.list()] == ["desk", "translator"]
    assert client.models.retrieve("translator").object == "model"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("nobody")


def test_a_completion_runs_tools_and_counts_all_tokens(hermes, client):
    reply = client.chat.completions.create(model="desk", messages=[user('call add {"a": 2, "b": 2}')])
    [choice] = reply.choices
    assert (choice.message.role, choice.message.content) == ("assistant", "result: 4")
    assert (choice.finish_reason, choice.message.tool_calls, reply.model) == ("stop", None, "desk")
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens, reply.usage.total_tokens) == (
        22,
        14,
        36,
    )
    assert hermes.get(f"{TASKS}/{reply._request_id}")["output"] == "result: 4"


def test_the_sdks_stream_helper_rebuilds_the_completion(client):
    messages, options = [user('call add {"a": 3, "b": 3}')], {"include_usage": True}
    with client.chat.completions.stream(model="desk", messages=messages, stream_options=options) as stream:
        reply = stream.get_final_completion()
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("result: 6", "stop")
    assert reply.usage.total_tokens == 36


def test_closing_a_stream_cancels_its_task(hermes, client):
    with client.chat.completions.create(model="desk", messages=[user("pause sdk")], stream=True) as stream:
        assert next(filter(None, (chunk.choices[0].delta.content for chunk in stream))).strip() == "first"
    wait_for("the model to be hung up on", lambda: hermes.heard("pause sdk").dropped)
    assert hermes.ended("pause sdk")["error"]["kind"] == "cancelled"


@both_ways
def test_history_and_system_messages_reach_the_model_and_no_session(hermes, client, stream):
    history = [
        {"role": "system", "content": "Use French."},
        user([{"type": "text", "text": "I am Ada"}]),
        {"role": "assistant", "content": "Bonjour"},
    ]
    assert ask(client, stream, *history, user("who am I"), model="translator") == "echo: who am I"
    conversation = hermes.heard("who am I").conversation
    assert conversation[-3:] == [("user", "I am Ada"), ("assistant", "Bonjour"), ("user", "who am I")]
    assert {role for role, _ in conversation[:-3]} == {"system"}
    assert " ".join(content for _, content in conversation[:-3]).split() == ["Translate.", "Use", "French."]
    assert hermes.get("/api/v1/sessions", agent="translator") == []


def test_the_clients_own_tools_and_settings_are_ignored(hermes, client):
    tools = [{"type": "function", "function": {"name": "theirs", "parameters": {}}}]
    call = {"id": "1", "type": "function", "function": {"name": "theirs", "arguments": "{}"}}
    history = [
        user("earlier"),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "their result"},
    ]
    assert ask(client, False, *history, user("go on"), tools=tools, temperature=1.9) == "echo: go on"
    sent = hermes.heard("go on").body
    assert "their" not in json.dumps(sent)
    assert "temperature" not in sent


def test_the_user_reaches_plugins(client):
    seen = json.loads(ask(client, False, user("call context"), user="ada").removeprefix("result: "))
    assert seen["metadata"]["user_id"] == "ada"


@both_ways
def test_hooks_see_earlier_user_messages(hermes, client, stream):
    ask(client, stream, user("my card is 4111-1111"), user("a forbidden word"), user("hooked"))
    sent, trace = json.dumps(hermes.heard("hooked").body), json.dumps(hermes.ended("hooked"))
    assert "my card is [card]" in sent
    assert not [word for word in ["4111-1111", "forbidden"] if word in sent + trace]


@both_ways
def test_wrong_requests_raise_the_sdks_own_errors(client, stream):
    with pytest.raises(openai.NotFoundError) as unknown:
        ask(client, stream, user("hi"), model="nobody")
    assert unknown.value.type == "invalid_request_error"
    assert "nobody" in unknown.value.body["message"]
    image = user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}])
    for messages in [[], [image], [user("hi"), {"role": "assistant", "content": "Hello"}]]:
        with pytest.raises(openai.BadRequestError):
            ask(client, stream, *messages)
    with pytest.raises(openai.BadRequestError):
        ask(client, stream, user("hi"), n=2)


@pytest.mark.parametrize(
    ("text", "exception", "code"),
    [
        ("overflow", openai.BadRequestError, "context_length_exceeded"),
        ("a forbidden word", openai.UnprocessableEntityError, "blocked"),
        ("fail 401", openai.InternalServerError, "auth"),
        ("hold hurried", openai.InternalServerError, "timeout"),
    ],
)
def test_failed_tasks_raise_the_sdks_own_errors(client, text, exception, code):
    with pytest.raises(exception) as whole:
        ask(client, False, user(text))
    with pytest.raises(openai.APIError) as streamed:
        ask(client, True, user(text))
    assert whole.value.code == streamed.value.code == code


@both_ways
def test_a_failed_task_is_not_sent_again(hermes, client, stream):
    assert client.max_retries > 0
    with pytest.raises(openai.APIError):
        ask(client, stream, user(f'call note {{"file": "{stream}.txt"}} and fail'))
    assert (hermes.folder / f"{stream}.txt").read_text() == "ran\n"


def test_a_wrong_key_and_a_full_queue_raise_the_sdks_own_errors(project):
    hermes = project(server={"token": "right-token"}, task={"concurrency": 1, "queue": 0}).start()
    with sdk(hermes, "wrong-token") as client, pytest.raises(openai.AuthenticationError) as wrong:
        client.models.list()
    assert wrong.value.code == "invalid_api_key"
    with sdk(hermes, "right-token", max_retries=0) as client:
        held = meanwhile(ask, client, False, user("hold room"))
        hermes.heard("hold room")
        for stream in [False, True]:
            with pytest.raises(openai.RateLimitError):
                ask(client, stream, user("hi"))
        hermes.model.release("room")
        assert held.result(DEADLINE) == "held"
