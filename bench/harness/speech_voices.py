"""How soon each of three of Piper's voices is heard, and how much faster than speech it goes on."""

from __future__ import annotations

import json
import time
from statistics import median

from . import processes
from .daemon import daemon
from .programs import hermes
from .recognisers import SpeechServer, environment
from .speech_commands import SENTENCES, first_audio_ms, p95_row
from .table import Row
from .track import Track

VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
ROUNDS = 2
WAV_HEADER_BYTES = 44


def measure(track: Track) -> list[Row]:
    return [row for voice in VOICES for row in rows_of(track, voice)]


def rows_of(track: Track, voice: str) -> list[Row]:
    plugins = {"piper": {"voice": voice}, "whisper": False}
    program = hermes(track, "serve", "--host=127.0.0.1", "--port=0", plugins=plugins)
    with daemon(program, environment(track)) as process:
        server = SpeechServer(process.port)
        first_audio_ms(server, "Hello.")
        waits = [first_audio_ms(server, text) for text in SENTENCES * ROUNDS]
        pace = median(times_real_time(server, text) for text in SENTENCES)
        peak = max(map(processes.peak_resident_mib, processes.members(process.pid)))
    return [
        p95_row(f"The voice {voice}, first audio", waits, 1500),
        Row(f"The voice {voice}: times as fast as speech", {"Hermes": pace}),
        Row(f"The voice {voice}, its engine: peak MiB", {"Hermes": peak}),
    ]


def times_real_time(server: SpeechServer, text: str) -> float:
    start = time.perf_counter()
    with server.post("tts", json.dumps({"text": text, "format": "wav"}).encode(), "application/json") as wav:
        header, audio = wav.read(WAV_HEADER_BYTES), wav.read()
    bytes_a_second = int.from_bytes(header[28:32], "little")
    return len(audio) / bytes_a_second / (time.perf_counter() - start)
