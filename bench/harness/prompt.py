"""What each contender adds to a question when it has no tools and no instructions."""

from __future__ import annotations

import json

from .install import PEERS
from .model import Json, text_of
from .programs import aichat, hermes, python_peer
from .table import Row, Target
from .track import QUESTION, Track


def measure(track: Track) -> list[Row]:
    peers = {peer.name: python_peer(track, peer) for peer in PEERS}
    added: dict[str, float] = {}
    for name, program in {"Hermes": hermes(track, "run", "-"), **peers, "aichat": aichat(track)}.items():
        track.run(program)
        added[name] = added_characters(track.model.last_request)
    target = Target("", "0", added["Hermes"] == 0)
    return [Row("Added to the prompt: characters (none is 0 tokens)", added, [target])]


def added_characters(request: Json) -> int:
    """A further message counts with its role, because even an empty one costs tokens."""
    *earlier, last = request["messages"]
    further = sum(len(json.dumps(part)) for part in (*earlier, *(request.get("tools") or ())))
    return further + len(text_of(last).replace(QUESTION, "", 1))
