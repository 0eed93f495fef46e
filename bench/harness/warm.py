"""The CPU time of one more task with a tool call, in a process that is already running."""

from __future__ import annotations

import sys
from collections import defaultdict
from statistics import median

from .install import PEERS, Peer
from .programs import NO_HISTORY, hermes, python_peer
from .table import Row, against_python
from .track import QUESTION, Program, Track

ROUNDS = 3
WARM_UP_TASKS = 20
PEER_TASKS = 60
HERMES_TASKS = 1000
BUSY_TOOL_MS = 500


def measure(track: Track) -> list[Row]:
    check_that_the_worker_is_counted(track)
    chat = hermes_chat(track, "hermes_tool")
    track.run(chat)
    peers = {peer.name: in_best_mode(track, peer) for peer in PEERS}
    costs = defaultdict(list)
    for name, program in list(peers.items()) * ROUNDS:
        costs[name].append(peer_cost(track, program))
        costs["Hermes"].append(hermes_cost(track, chat))
    medians = {name: median(own) for name, own in costs.items()}
    return [Row("Warm, one Python tool call: CPU ms", medians, [against_python(medians, 1 / 10)])]


def hermes_chat(track: Track, tool: str) -> Program:
    return hermes(track, "chat", tool=tool, memory=NO_HISTORY)


def check_that_the_worker_is_counted(track: Track) -> None:
    """The system adds a child's time to its parent's only if the parent waits for it."""
    if track.run(hermes_chat(track, "hermes_busy_tool")).cpu_ms < BUSY_TOOL_MS:
        sys.exit("bench: the CPU time of Hermes's Python worker is not being counted")


def in_best_mode(track: Track, peer: Peer) -> Program:
    programs = {mode: python_peer(track, peer, mode, has_tool=True) for mode in peer.modes}
    costs = {mode: peer_cost(track, program) for mode, program in programs.items()}
    print(f"  {peer.name}:", ", ".join(f"{mode} {ms:.1f} ms" for mode, ms in costs.items()), file=sys.stderr)
    return programs[min(costs, key=costs.__getitem__)]


def hermes_cost(track: Track, chat: Program) -> float:
    short, long = (track.run(chat, [QUESTION] * (WARM_UP_TASKS + more)) for more in (0, HERMES_TASKS))
    check_that_no_history_was_sent(track)
    return (long.cpu_ms - short.cpu_ms) / HERMES_TASKS


def peer_cost(track: Track, program: Program) -> float:
    """By the peer's own clock: its start varies too much for the difference of two runs to mean anything."""
    clock = track.run(program, [QUESTION] * (WARM_UP_TASKS + PEER_TASKS)).log.splitlines()[-1].split()
    check_that_no_history_was_sent(track)
    return (float(clock[-1]) - float(clock[WARM_UP_TASKS])) * 1000 / PEER_TASKS


def check_that_no_history_was_sent(track: Track) -> None:
    roles = [message["role"] for message in track.model.last_request["messages"]]
    if roles != ["user", "assistant", "tool"]:
        sys.exit(f"bench: the last prompt should hold one question, one call and one result, not {roles}")
