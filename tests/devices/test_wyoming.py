"""The Wyoming server, with the `wyoming` package as its client, asked as Home Assistant asks."""

import json
import re
import socket
import time
from contextlib import ExitStack, closing

import pytest
from server.served_hermes import DEADLINE, wait_for
from speech.harness import Talker, samples, spoken
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, read_event, write_event
from wyoming.handle import Handled, HandledChunk
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

ANY_PORT = {"wyoming": {"port": 0}}


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), DEADLINE)
        self.file = self.socket.makefile("rwb")

    def send(self, *events):
        for event in events:
            write_event(event if isinstance(event, Event) else event.event(), self.file)
        return self

    def until(self, *kinds):
        events = []
        while not events or events[-1].type not in kinds:
            events.append(read_event(self.file))
            assert events[-1], f"it hung up after {events[:-1]}"
        return events

    def refusal(self):
        error = Error.from_event(self.until("error")[-1])
        assert self.file.read() == b""
        return f"{error.code}: {error.text}"

    def ask(self, text, **context):
        return self.send(Transcript(text, context=context, language="en")).until("handled-stop")

    def close(self):
        self.file.close()
        self.socket.close()


def port_of(hermes, nth=1):
    def find():
        return re.findall(r"Wyoming is served at tcp://127\.0\.0\.1:(\d+)", hermes.log)[nth - 1 :]

    return int(wait_for("Wyoming to be served", find)[0])


def utterance(pcm, rate=16_000):
    chunks = [AudioChunk(rate, 2, 1, pcm[at : at + 2047]) for at in range(0, len(pcm), 2047)]
    return [AudioStart(rate, 2, 1), *chunks, AudioStop()]


def seconds_in(events):
    return sum(AudioChunk.from_event(event).seconds for event in events if event.type == "audio-chunk")


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    with closing(Talker(tmp_path_factory.mktemp("wyoming"), "ear", "mouth", hub=ANY_PORT)) as server:
        yield server.ready()


@pytest.fixture
def keep():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def client(assistant, keep):
    return lambda: keep(Client(port_of(assistant)))


def test_info_offers_all_three_services_even_after_a_half_close(client):
    asking = client().send(Event("unheard-of"), Ping("there?"), Describe())
    asking.socket.shutdown(socket.SHUT_WR)
    pong, answer = asking.until("info")
    info = Info.from_event(answer)
    assert Pong.from_event(pong).text == "there?"
    assert all(program.installed for program in [*info.asr, *info.tts, *info.handle])
    for offer in [info.asr[0].models[0], info.tts[0].voices[0], info.handle[0].models[0]]:
        assert {"en", "zh"} <= set(offer.languages)
    assert info.tts[0].supports_synthesize_streaming
    assert info.handle[0].supports_handled_streaming


def test_speech_is_recognised_at_any_rate_and_silence_is_not(assistant, client):
    asking = client().send(Transcribe(language="de"), *utterance(samples(spoken())))
    assert Transcript.from_event(asking.until("transcript")[0]).text == "ear heard"
    asking.send(*utterance(samples(spoken(), 44_100), 44_100)[1:]).until("transcript")
    first, second = assistant.calls("ear")[-2:]
    assert (first["language"], second["language"]) == ("de", None)
    assert second["bytes"] == pytest.approx(first["bytes"], rel=0.1)
    for nothing in [b"", bytes(32_000)]:
        assert asking.send(*utterance(nothing)).until("transcript")[0].data["text"] == ""
    assert assistant.calls("ear")[-1] == second


@pytest.mark.parametrize(("offered", "given"), [("default", None), ("cori", "cori")])
def test_text_is_spoken(assistant, client, offered, given):
    events = client().send(Synthesize("Good **morning**.", SynthesizeVoice(offered))).until("audio-stop")
    assert events[0].type == "audio-start"
    assert seconds_in(events) == pytest.approx(1, abs=0.01)
    assert assistant.calls("mouth")[-1] == {"text": "Good morning.", "voice": given, "speed": None}


def test_streamed_text_is_spoken_before_it_ends_and_only_once(assistant, client):
    before = len(assistant.calls("mouth"))
    asking = client().send(SynthesizeStart(), SynthesizeChunk("It is ra"), SynthesizeChunk("ining. Take a"))
    assert seconds_in(asking.until("audio-stop")) == pytest.approx(1, abs=0.01)
    asking.send(SynthesizeChunk(" coat"), Synthesize("It is raining. Take a coat"), SynthesizeStop())
    assert seconds_in(asking.until("synthesize-stopped")) == pytest.approx(1, abs=0.01)
    assert [call["text"] for call in assistant.calls("mouth")[before:]] == ["It is raining.", "Take a coat"]


def test_a_conversation_outlasts_its_connections_and_is_its_own(assistant, client):
    assistant.run("a secret", session="one")
    start, *chunks, handled, _ = client().ask("my name is 李", conversation_id="one", device_id="hall")
    assert start.type == "handled-start"
    assert "".join(HandledChunk.from_event(chunk).text for chunk in chunks) == "echo: my name is 李"
    assert Handled.from_event(handled).text == "echo: my name is 李"
    client().ask("and again", conversation_id="one")
    client().ask("a stranger", conversation_id="two")
    client().ask("a passer-by")

    def history(text):
        return [said for role, said in assistant.heard(text).conversation if role == "user"][:-1]

    assert (history("and again"), history("a stranger"), history("a passer-by")) == (
        ["my name is 李"],
        [],
        [],
    )
    assert assistant.ended("my name is 李")["metadata"]["wyoming"]["device_id"] == "hall"
    assert client().ask('call add {"a": 2, "b": 3}')[-2].data["text"] == "result: 5"
    assert client().send(Transcript(" ")).until("not-handled", "handled")[-1].type == "not-handled"


PING = b'{"type": "ping"}\n'


@pytest.mark.parametrize(
    "unanswered", [b"", PING * 2, PING * 2000, PING + b"no event\n"], ids=["none", "two", "many", "garbled"]
)
def test_hanging_up_cancels_the_task_whatever_waits_behind_it(assistant, client, unanswered):
    text = f"hold wyoming {len(unanswered)}"
    asking = client().send(Transcript(text))
    asked = assistant.heard(text)
    asking.until("handled-start")
    asking.socket.sendall(unanswered)
    asking.close()
    wait_for("the model to be hung up on", lambda: asked.dropped)
    assert assistant.ended(text)["error"]["kind"] == "cancelled"


def test_events_that_wait_long_behind_a_request_are_answered(assistant, client):
    asking = client().send(Transcript("hold patiently"), Ping("1"), Ping("2"), Ping("3"), Describe())
    assistant.heard("hold patiently")
    time.sleep(1.3)  # Past the first check for a hang-up.
    assistant.model.release("patiently")
    assert [event.data["text"] for event in asking.until("info") if event.type == "pong"] == ["1", "2", "3"]


def test_a_failure_is_an_error_event(assistant, client):
    refusal = client().send(Transcript("fail 401")).refusal()
    assert refusal.startswith("auth: ")
    assert "model-key" not in refusal
    for plugin, request, cause in [
        ("ear", utterance(samples(spoken())), "the model is confused"),
        ("mouth", [Synthesize("Hello")], "lost its voice"),
    ]:
        assistant.order(plugin, "raise")
        assert cause in client().send(*request).refusal()
        assistant.order(plugin, None)


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([AudioChunk(16_000, 4, 1, bytes(8))], "16-bit"),
        ([AudioChunk(0, 2, 1, bytes(8)), AudioStop()], "input: "),
        ([AudioChunk(16_000, 2, 1, bytes(8)), AudioChunk(8000, 2, 1, bytes(8))], "changes format"),
        ([AudioStart(16_000, 2, 1), AudioChunk(16_000, 2, 1, bytes(2 << 20))], "1 MiB"),
        ([AudioChunk(16_000, 2, 1, bytes(1_000_000))] * 68, "64 MiB"),
        ([Event("synthesize", {"text": 5})], "has no `text`"),
        ([Synthesize("a" * 100_001)], "100,000 characters"),
        ([SynthesizeStart(), SynthesizeChunk("a" * 100_001)], "100,000 characters"),
        ([Transcript("hello", context={"conversation_id": "x" * 300})], "256 bytes"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(client, events, cause):
    assert cause in client().send(*events).refusal()


def test_bad_framing_is_refused_and_a_web_page_drives_nothing(assistant, client):
    body = b"\n" + json.dumps({"type": "transcript", "data": {"text": "from a page"}}).encode() + b"\n"
    post = b"POST / HTTP/1.1\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n" % len(body)
    for sent, cause in [
        (post + body, "no Wyoming event"),
        (b'{"type": "ping", "data_length": 2}\n[]', "no Wyoming event"),
        (b'{"type": "ping", "data_length": 9, "payload_length": 18446744073709551615}\n', "1 MiB"),
        (b" " * (2 << 20), "1 MiB"),
    ]:
        (asking := client()).socket.sendall(sent)
        assert cause in asking.refusal()
    asking = client()
    for byte in body[1:].replace(b"a page", b"a trickle"):
        asking.socket.sendall(bytes([byte]))
        time.sleep(0.001)
    assert asking.until("handled")[-1].data["text"] == "echo: from a trickle"
    assert not assistant.model.asked("from a page")


def test_it_follows_the_config_and_limits_its_connections(tmp_path, keep):
    hermes = keep(Talker(tmp_path)).start()
    assert "Wyoming" not in hermes.log
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        hermes.edit(hub={"wyoming": {"port": squatter.getsockname()[1]}})
        wait_for("the complaint", lambda: "Wyoming can't be served" in hermes.log)
    port = port_of(hermes)
    clients = [keep(Client(port)) for _ in range(64)]
    assert keep(Client(port)).refusal().startswith("busy: ")
    with hermes.reloading():
        hermes.edit(hub={"wyoming": {"agent": "translator"}})
    clients[0].ask("bonjour")
    assert hermes.ended("bonjour")["agent"] == "translator"
    hermes.edit(hub={"wyoming": None})
    assert clients[1].file.read() == b""
    with pytest.raises(ConnectionRefusedError):
        Client(port)
    hermes.edit(hub=ANY_PORT)
    keep(Client(port_of(hermes, 2))).send(Ping()).until("pong")
    assert "no authentication" not in hermes.log
    hermes.process.terminate()
    assert hermes.exit_code() == 0
