"""One task in a new process, from its start to its exit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from statistics import mean, median

from .install import PEERS
from .programs import aichat, hermes, python_peer
from .table import Row, against, against_python
from .track import Program, Run, Track

ROUNDS = 5
QUICK_RUNS_A_TURN = 20
FIRST_RUNS = 21


def without_tool(track: Track) -> list[Row]:
    quick = {"Hermes": hermes(track, "run", "-"), "aichat": aichat(track)}
    runs = interleave(track, quick, {peer.name: python_peer(track, peer) for peer in PEERS})
    first = median(track.run(hermes(track, "run", "-")).wall_ms for _ in range(FIRST_RUNS))
    medians, means = wall_times(runs, median), wall_times(runs, mean)
    peaks = {name: median(run.peak_mib for run in own) for name, own in runs.items()}
    return [
        *(
            Row(
                f"Cold, no tool: {kind} ms",
                times,
                [against_python(times, 1 / 100), against(times, "aichat", 1)],
            )
            for kind, times in (("median", medians), ("mean", means))
        ),
        Row("Cold, no tool: peak MiB", peaks, [against_python(peaks, 1 / 4)]),
        Row("Cold, no tool, creating the database: median ms", {"Hermes": first}),
    ]


def with_tool(track: Track) -> list[Row]:
    quick = {"Hermes": hermes(track, "run", "-", tool="hermes_tool")}
    runs = interleave(track, quick, {peer.name: python_peer(track, peer, has_tool=True) for peer in PEERS})
    medians, means = wall_times(runs, median), wall_times(runs, mean)
    return [
        Row(f"Cold, one Python tool call: {kind} ms", times, [against_python(times, 1 / 15)])
        for kind, times in (("median", medians), ("mean", means))
    ]


def interleave(track: Track, quick: dict[str, Program], slow: dict[str, Program]) -> dict[str, list[Run]]:
    """Takes turns, so that a change in the machine's load falls on all alike."""
    # Unmeasured: this fills the page cache, writes bytecode and creates the database.
    for program in (*quick.values(), *slow.values()):
        track.run(program)
    runs = defaultdict(list)
    for turn in list(slow.items()) * ROUNDS:
        for name, program in (turn, *list(quick.items()) * QUICK_RUNS_A_TURN):
            runs[name].append(track.run(program))
    return runs


def wall_times(runs: dict[str, list[Run]], average: Callable[[list[float]], float]) -> dict[str, float]:
    return {name: average([run.wall_ms for run in own]) for name, own in runs.items()}
