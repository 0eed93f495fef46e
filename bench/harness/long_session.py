"""A cold task in a very long SQLite session, beside one in a short session."""

from __future__ import annotations

import json
import random
import subprocess
import sys
from pathlib import Path
from statistics import median

from .programs import hermes
from .table import Row, at_most
from .track import Track

SHORT, LONG = 100, 100_000
# Each task adds two messages, so a short session is left for the next one after a few tasks.
SHORT_SESSIONS = 40
TASKS_A_SESSION = 5
LIMIT = 2


def measure(track: Track) -> list[Row]:
    names = [f"short-{number}" for number in range(SHORT_SESSIONS)]
    short_project, long_project = filled(track, names, SHORT), filled(track, ["long"], LONG)
    short, long = [], []
    for name in names * TASKS_A_SESSION:
        short.append(time_task(track, short_project, name))
        long.append(time_task(track, long_project, "long"))
    target = at_most(median(long) / median(short), "the above", LIMIT)
    return [
        Row(f"Cold, in a session of {SHORT:,} messages: median ms", {"Hermes": median(short)}),
        Row(f"Cold, in a session of {LONG:,} messages: median ms", {"Hermes": median(long)}, [target]),
    ]


def filled(track: Track, sessions: list[str], messages: int) -> Path:
    """A new project, whose sessions Hermes itself has filled."""
    project, words = track.new_folder(), random.Random(0)
    # Sending no history makes filling quicker, and stores the same messages.
    memory = {"type": "sqlite", "max_messages": 0}
    for session in sessions:
        # Varied words, so that the search index grows as it would in use.
        questions = [" ".join(f"w{words.randrange(20_000)}" for _ in range(10)) for _ in range(messages // 2)]
        track.run(hermes(track, "chat", "--session", session, folder=project, memory=memory), questions)
    listing = subprocess.check_output(
        [track.hermes, "sessions", "list", "--json"], cwd=project, env=track.environment
    )
    stored = {session["id"]: session["messages"] for session in json.loads(listing)}
    if stored != dict.fromkeys(sessions, messages):
        sys.exit(f"bench: each session should hold {messages} messages, but they hold {stored}")
    return project


def time_task(track: Track, project: Path, session: str) -> float:
    memory = {"type": "sqlite", "max_messages": 50}
    run = track.run(hermes(track, "run", "--session", session, "-", folder=project, memory=memory))
    if len(track.model.last_request["messages"]) != 51:
        sys.exit(f"bench: the task in session {session} was not sent with its last 50 messages")
    return run.wall_ms
