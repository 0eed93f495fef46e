"""A real hub, and a board that keeps the firmware's rules: no outside client shows a fault in pacing."""

from __future__ import annotations

import itertools
import json
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from server.scripted_model import Asked, Conversation
from server.served_hermes import wait_for
from speech.harness import SECOND, Talker, samples, spoken
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

# The SDK finds the libopus that it ships.
from xiaozhi_sdk.opus import opuslib

Json = dict[str, Any]

OTA = "/xiaozhi/ota/"
FRAME_SECONDS, FRAME_BYTES, QUEUE = 0.06, 1920, 40
HELLO = {
    "type": "hello",
    "version": 1,
    "transport": "websocket",
    "features": {"mcp": True},
    "audio_params": {"format": "opus", "sample_rate": 16000, "channels": 1, "frame_duration": 60},
}
BOOT = {"version": 2, "application": {"version": "2.4.2"}, "board": {"type": "wifi", "name": "test-board"}}
NUMBERS = itertools.count(1)


def tool(name: str, **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": f"Does {name}", "inputSchema": schema}


STATUS = tool("self.get_device_status")
VOLUME = tool("self.audio_speaker.set_volume", volume={"type": "integer", "minimum": 0, "maximum": 100})


class Reciter(Conversation):
    """`recite KEY` says a sentence and a half, and after `release(KEY)` the rest, and then calls `note`."""

    def act(self, asked: Asked) -> None:
        verb, _, key = asked.text.partition(" ")
        if verb != "recite" or asked.conversation[-1][0] == "tool":
            return super().act(asked)
        self.say("This comes **first**. This")
        self.wait(key)
        self.say(" comes last")
        function = {"name": "note", "arguments": json.dumps({"file": f"{key}.noted"})}
        self.send({"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]})
        return self.end("tool_calls")


class Hub(Talker):
    def __init__(self, scratch: Path, **config: Any) -> None:
        super().__init__(scratch, "ear", "mouth", **config)
        self.model.RequestHandlerClass = Reciter
        self.things = ExitStack()

    def approve(self, code: str, id: str | None = None) -> str:
        response = self.http.post(f"/api/v1/hub/pairings/{code}", json={"id": id})
        assert response.status_code == 200, response.text
        return response.json()["id"]

    def board(self, *tools: Json, **options: Any) -> Board:
        """Paired by its code, and not yet connected."""
        board = Board(self, tools=list(tools), **options)
        board.id = self.approve(board.boot().json()["activation"]["code"])
        board.boot()
        return board

    def details(self, id: str) -> Json:
        return self.get(f"/api/v1/devices/{id}")

    def traced(self, text: str) -> tuple[Json, Json]:
        """The latest task with this input, and its voice's step."""
        wait_for("the voice's step", lambda: self.ended(text)["steps"][-1]["type"] == "voice")
        task = self.ended(text)
        return task, task["steps"][-1]


@contextmanager
def running_hub(scratch: Path, **config: Any) -> Iterator[Hub]:
    hub = Hub(scratch, **config)
    try:
        with hub.things:
            yield hub.ready()
    finally:
        hub.close()


class Board:
    socket: ClientConnection

    def __init__(self, hub: Hub, mac: str = "", tools: list[Json] | None = None, version: int = 1) -> None:
        number = next(NUMBERS)
        self.hub, self.tools, self.version, self.id = hub, tools or [], version, ""
        self.mac = mac or f"02:00:00:00:{number >> 8:02x}:{number & 255:02x}"
        self.identity = {"Device-Id": self.mac, "Client-Id": f"client-{number}"}
        self.encoder, self.decoder = opuslib.Encoder(16_000, 1, "voip"), opuslib.Decoder(24_000, 1)
        self.said: list[Json] = []
        """All that the hub sent, with each frame as a message of the type `audio`."""
        self.calls: list[Json] = []
        self.answers: dict[str, Callable[[int], None]] = {}
        self.may_list = threading.Event()
        self.may_list.set()
        self.volume, self.is_speaking, self.played_by, self.deepest, self.dropped = 70, False, 0.0, 0, 0

    def boot(self, path: str = OTA, **headers: str) -> httpx.Response:
        response = self.hub.http.post(path, json=BOOT, headers={**self.identity, **headers})
        self.websocket = response.json().get("websocket") or getattr(self, "websocket", None)
        return response

    def dial(self, **options: Any) -> ClientConnection:
        headers = {
            "Authorization": f"Bearer {self.websocket['token']}",
            "Protocol-Version": str(self.version),
        }
        options = {"additional_headers": {**self.identity, **headers}, "close_timeout": 0.1, **options}
        url = options.pop("url", self.websocket["url"])
        self.socket = self.hub.things.enter_context(connect(url, proxy=None, ping_interval=None, **options))
        return self.socket

    def wake(self, hello: Json = HELLO, **options: Any) -> Board:
        self.said, self.farewell = [], None
        self.dial(**options).send(json.dumps(hello))
        threading.Thread(target=self.run, args=(self.socket,), daemon=True).start()
        self.expect("hello")
        return self

    def sleep(self) -> None:
        self.socket.close()
        wait_for("the board to be offline", lambda: not self.details["online"])

    def send(self, type: str, **fields: Any) -> None:
        self.socket.send(json.dumps({"session_id": "", "type": type, **fields}))

    def listen(self, mode: str) -> None:
        self.send("listen", state="start", mode=mode)

    def type(self, text: str) -> None:
        self.send("listen", state="detect", text=text)

    def stream(self, pcm: bytes) -> None:
        for start in range(0, len(pcm), FRAME_BYTES):
            packet = self.encoder.encode(pcm[start : start + FRAME_BYTES].ljust(FRAME_BYTES, b"\0"), 960)
            self.socket.send(self.header(packet) + packet)

    def talk(self, pause: float = 1.2) -> None:
        self.stream(samples(spoken()) + bytes(int(SECOND * pause)))

    def sync(self) -> None:
        """Returns once the hub has taken all that was sent."""
        before = len(self.all("pong"))
        self.send("ping")
        self.expect("pong", before + 1)

    def ask(self, capability: str, until: str = "ended", **arguments: Any) -> Json:
        body = {"capability": capability, "arguments": arguments, "until": until}
        return self.hub.http.post(f"/api/v1/devices/{self.id}/commands", json=body).json()

    def end_of(self, command: Json) -> Json:
        return self.hub.get(f"/api/v1/hub/commands/{command['id']}", until="ended")

    @property
    def details(self) -> Json:
        return self.hub.details(self.id)

    @property
    def capabilities(self) -> set[str]:
        return {capability["name"] for capability in self.details["capabilities"]}

    def all(self, kind: str) -> list[Json]:
        return [message for message in list(self.said) if kind_of(message) == kind]

    def expect(self, kind: str, count: int = 1) -> Json:
        try:
            return wait_for(f"{count} of {kind}", lambda: self.all(kind)[count - 1 :], 30)[0]
        except AssertionError as error:
            raise AssertionError(f"{error}, after {self.story}\n{self.hub.log[-2000:]}") from None

    @property
    def story(self) -> list[str]:
        """What the person sees and hears, with each run of frames as one."""
        told = (
            m.get("text", kind_of(m)) for m in list(self.said) if m["type"] not in ("hello", "mcp", "pong")
        )
        return [what for what, _ in itertools.groupby(told)]

    def header(self, packet: bytes) -> bytes:
        two, three = struct.pack(">HHIII", 2, 0, 0, 0, len(packet)), struct.pack(">BBH", 0, 0, len(packet))
        return {1: b"", 2: two, 3: three}[self.version]

    def run(self, socket: ClientConnection) -> None:
        try:
            while True:
                message = socket.recv()
                self.said.append(self.play(message) if isinstance(message, bytes) else self.obey(message))
        except ConnectionClosed as closed:
            self.farewell = closed.rcvd

    def play(self, message: bytes) -> Json:
        packet, now = message[len(self.header(b"")) :], time.monotonic()
        assert message == self.header(packet) + packet
        depth = round(max(0.0, self.played_by - now) / FRAME_SECONDS)
        if self.is_speaking and depth < QUEUE:
            self.played_by, self.deepest = max(self.played_by, now) + FRAME_SECONDS, max(self.deepest, depth)
        else:
            self.dropped += 1
        return {"type": "audio", "pcm": self.decoder.decode(packet, 1440), "at": now}

    def obey(self, text: str) -> Json:
        message = json.loads(text)
        if kind_of(message) in ("start", "stop"):
            self.is_speaking, self.played_by = message["state"] == "start", 0.0
        if message["type"] == "mcp" and type(message["payload"].get("id")) is int:
            threading.Thread(target=self.serve, kwargs=message["payload"], daemon=True).start()
        return {**message, "at": time.monotonic()}

    def serve(self, id: int, method: str, params: Json, jsonrpc: str) -> None:
        with suppress(ConnectionClosed):
            if method == "initialize":
                self.reply(id, result={"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}})
            elif method == "tools/list":
                self.may_list.wait()
                start = int(params.get("cursor", 0))
                more = {"nextCursor": str(start + 2)} if self.tools[start + 2 :] else {}
                self.reply(id, result={"tools": self.tools[start : start + 2], **more})
            elif params["name"] == STATUS["name"]:
                self.result(id, json.dumps({"audio_speaker": {"volume": self.volume}}))
            else:
                self.calls.append(params)
                self.volume = params["arguments"].get("volume", self.volume)
                self.answers.get(params["name"], lambda id: self.result(id, "true"))(id)

    def reply(self, id: int, **fields: Any) -> None:
        self.send("mcp", payload={"jsonrpc": "2.0", "id": id, **fields})

    def result(self, id: int, text: str) -> None:
        self.reply(id, result={"content": [{"type": "text", "text": text}], "isError": False})


def kind_of(message: Json) -> str:
    return message["state"] if message["type"] == "tts" else message["type"]
