"""Random sessions on the Xiaozhi and Wyoming wires: messages out of order, fields spoilt, audio damaged.

A seed fixes what is sent, but not how it interleaves with the replies. `SEEDS=500` runs more of them.
"""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from random import Random
from typing import Any

import pytest
from server.served_hermes import DEADLINE, meanwhile, wait_for
from speech.harness import SECOND, samples, spoken
from websockets.exceptions import ConnectionClosed
from wyoming.event import Event, read_event

from .test_wyoming import ANY_PORT, Client, port_of, utterance
from .xiaozhi_board import FRAME_BYTES, HELLO, STATUS, VOLUME, Board, Hub, Json, kind_of, running_hub

SEEDS = range(int(os.environ.get("SEEDS", "8")))

NUMBERS = [0, -1, 1, 3, 0.5, 1e308, 7999, 8000, 44_101, 48_000, 65_535, 2**31, 2**32 - 1, 2**63, 2**64]
STRINGS = ["", " ", "\0", "\ud800", "../..", "李" * 100, "😀", "**`[", "a" * 17_000, "pcm", "manual"]
ODDITIES: list[Any] = [*NUMBERS, *STRINGS, None, True, [], {}, [[]], json.loads("[" * 120 + "]" * 120)]
REQUESTS = ["Hello. And then", "Hi ESP", "cut", "fail 500", "collapse", 'call add {"a": 1}', "```"]


def spoilt(random: Random, value: Any, chance: float) -> Any:
    """Each field, at any depth, may be dropped or replaced."""
    if isinstance(value, list):
        return [spoilt(random, item, chance) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: random.choice(ODDITIES) if random.random() < chance else spoilt(random, field, chance)
        for name, field in value.items()
        if random.random() >= chance / 2
    }


def damaged(random: Random, frame: bytes, chance: float) -> bytes:
    if random.random() >= chance:
        return frame
    at = random.choice([0, 1, random.randrange(len(frame) + 1)])
    flipped = frame[:at] + random.randbytes(1) + frame[at + 1 :]
    return random.choice([flipped, flipped, frame[:at], frame[at:], frame * 9, random.randbytes(len(frame))])


@cache
def speech() -> bytes:
    return samples(spoken("Lights on."))


def sound(random: Random) -> list[bytes]:
    noise, loudest = random.randbytes(SECOND // 2), b"\xff\x7f\x00\x80" * 4000
    pcm = random.choice([speech(), speech() + bytes(SECOND), bytes(SECOND), noise, loudest])
    return [pcm[at : at + FRAME_BYTES].ljust(FRAME_BYTES, b"\0") for at in range(0, len(pcm), FRAME_BYTES)]


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Hub]:
    with running_hub(tmp_path_factory.mktemp("disorder"), hub=ANY_PORT) as hub:
        yield hub


@pytest.fixture
def hub(server: Hub) -> Iterator[Hub]:
    before = len(server.log)
    yield server
    assert "panicked" not in server.log[before:]
    server.wait_for_load(0, 0)


@pytest.fixture(scope="module")
def paired(server: Hub) -> Board:
    return server.board()


class Unruly(Board):
    """The same device as `paired`, on a bad day."""

    def __init__(self, paired: Board, seed: int) -> None:
        self.seed, self.random = seed, Random(seed)
        super().__init__(paired.hub, paired.mac, [VOLUME, STATUS] * 2, self.random.randint(1, 3))
        self.id, self.identity, self.websocket = paired.id, paired.identity, paired.websocket
        self.chance, self.is_pcm = self.random.choice([0, 0.05, 0.2]), self.random.random() < 0.3
        self.commands: list[Json] = []
        self.farewell = None

    def reply(self, id: int, **fields: Any) -> None:
        # On a thread of its own, so it leaves the session's sequence alone.
        random = Random(f"{self.seed} {id}")
        for _ in range(random.choice([0, 1, 1, 1, 1, 1, 2])):
            self.send("mcp", payload=spoilt(random, {"id": id, **fields}, self.chance))

    def serve(self, id: int, method: str, params: Json, jsonrpc: str) -> None:
        # A spoilt cursor comes back.
        super().serve(id, method, {**params, "cursor": 2 * ("cursor" in params)}, jsonrpc)

    def greet(self) -> None:
        audio = {"format": "pcm" if self.is_pcm else "opus", "sample_rate": 16_000}
        self.socket.send(json.dumps(spoilt(self.random, {**HELLO, "audio_params": audio}, self.chance / 2)))

    def blurt(self) -> None:
        random = self.random
        listen = {"type": "listen", "state": "start", "mode": random.choice(["auto", "manual", "realtime"])}
        text = {"type": "listen", "state": "detect", "text": random.choice([*REQUESTS, "pause for ever"])}
        answer = {"type": "mcp", "payload": {"id": random.randint(0, 6), "result": {"tools": [VOLUME]}}}
        others = [{"type": "listen", "state": "stop"}, {"type": "abort"}, HELLO]
        message = random.choice([listen, listen, text, text, answer, *others])
        self.socket.send(json.dumps(spoilt(random, message, self.chance)))

    def babble(self) -> None:
        for pcm in sound(self.random):
            audio = damaged(self.random, pcm if self.is_pcm else self.encoder.encode(pcm, 960), self.chance)
            self.socket.send(damaged(self.random, self.header(audio) + audio, self.chance / 2))

    def be_ordered(self) -> None:
        orders: list[tuple[str, Json]] = [
            ("speak", {"text": "The post came."}),
            ("audio_speaker.set_volume", {"volume": 1}),
        ]
        capability, arguments = self.random.choice(orders)
        if "id" in (command := self.ask(capability, "stored", **arguments)):
            self.commands.append(command)

    def dawdle(self) -> None:
        time.sleep(self.random.choice([0.002, 0.01, 0.05]))

    def misbehave(self) -> None:
        self.greet()
        acts = [self.blurt, self.babble, self.dawdle, self.be_ordered]
        for act in self.random.choices(acts, [6, 3, 3, 1], k=30):
            act()


@pytest.mark.parametrize("seed", SEEDS)
def test_an_unruly_board_is_answered_or_told_why_not_and_is_served_afterwards(
    hub: Hub, paired: Board, seed: int
) -> None:
    board = Unruly(paired, seed)
    (reader := threading.Thread(target=board.run, args=(board.dial(),), daemon=True)).start()
    with suppress(ConnectionClosed):
        board.misbehave()
        board.send("abort")
        board.send("ping")
    wait_for("a pong or a goodbye", lambda: board.all("pong") or not reader.is_alive())
    assert board.all("pong") or (board.farewell and board.farewell.reason)
    board.sleep()
    reader.join(DEADLINE)

    turns = [kind for kind in map(kind_of, board.said) if kind in ("start", "stop")]
    assert turns == (["start", "stop"] * len(turns))[: len(turns)]
    assert board.dropped == 0, "audio came outside a reply"
    for command in board.commands:
        assert board.end_of(command)["status"] in ("done", "failed", "expired", "unknown")

    paired.wake().listen("manual")
    paired.stream(speech())
    paired.send("listen", state="stop")
    paired.expect("audio")
    assert paired.story[:3] == ["ear heard", "start", "echo: ear heard"]
    paired.sleep()


def disorderly_events(random: Random) -> Iterator[bytes]:
    # Any refusal ends the connection, so most fields have to be sound.
    chance = random.choice([0, 0.02, 0.1, 0.3])
    shape = spoilt(random, {"rate": random.choice([8000, 16_000, 44_100]), "width": 2, "channels": 1}, chance)
    for _ in range(20):
        text, voice = random.choice(["Hello. And then", *REQUESTS[:2] * 8, *REQUESTS]), {"name": "cori"}
        context = {"conversation_id": f"talk {random.randrange(99)}", "device_id": "hall"}
        fields = {"text": text, "language": "en", "voice": {**voice, "language": "en"}, "context": context}
        kind = random.choice(KINDS)
        for payload in sound(random) if kind == "audio-chunk" else [damaged(random, b"", chance)]:
            data = shape if kind.startswith("audio") else spoilt(random, fields, chance)
            payload = damaged(random, payload, chance)
            header = {"type": kind, "data": spoilt(random, data, chance / 50), "payload_length": len(payload)}
            yield json.dumps(header).encode() + b"\n" + payload


KINDS = [
    *["describe", "ping", "transcribe", "transcript", "run-pipeline", "error"],
    *["audio-start", "audio-chunk", "audio-stop", "audio-stop"],
    *["synthesize", "synthesize-start", "synthesize-chunk", "synthesize-stop", "synthesize-stop"],
]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_unruly_wyoming_client_is_answered_or_told_why_not_and_the_next_is_served(
    hub: Hub, seed: int
) -> None:
    events = list(disorderly_events(random := Random(seed)))
    with closing(Client(port_of(hub))) as quitter:
        quitter.socket.sendall(b"".join(events)[: random.randrange(20_000)])

    # Whatever is under way, these end it, and `describe` is answered only between requests.
    for last in ["audio-stop", "synthesize-stop", "describe"]:
        events.append(b'{"type": "%s"}\n' % last.encode())
    events.append(b'{"type": "ping", "data": {"text": "the end"}}\n')
    with closing(Client(port_of(hub))) as client:
        meanwhile(client.socket.sendall, b"".join(events))
        answers: list[Event] = []
        while (answer := read_event(client.file)) and answer.data != {"text": "the end"}:
            answers.append(answer)
    assert answers[-1].type == ("info" if answer else "error")
    assert answer or answers[-1].data["text"]

    with closing(Client(port_of(hub))) as client:
        assert client.send(*utterance(speech())).until("transcript")[0].data["text"] == "ear heard"
        assert client.ask("well")[-2].data["text"] == "echo: well"
        assert client.send(Event("synthesize", {"text": "Well."})).until("audio-stop")[1].payload
