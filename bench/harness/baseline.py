"""What a task pays for plugins that it doesn't use: beside an older Hermes, and beside having none."""

from __future__ import annotations

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

from .model import text_of
from .plugins import add_plugin, check_tools_offered
from .programs import hermes
from .table import BASELINE, Row, against, show_ratio
from .track import Program, Track
from .warm import hermes_chat, hermes_cost

WARM_ROUNDS = 9
COLD_RUNS = 300
LIMIT = 1.05
IDLE, HOOK = "an idle plugin", "a hook that does nothing"


def measure(track: Track) -> list[Row]:
    check_that_the_hook_runs(track)
    chats = {"Hermes": chat(track), IDLE: chat(track), HOOK: chat(track)}
    add_plugin(chats[IDLE].folder, "idle", "quick", {"get_weather": "never_called"})
    add_plugin(chats[HOOK].folder, "hook", "hook")
    if track.baseline:
        chats[BASELINE] = run_by(track.baseline, chat(track))
    else:
        print("  The comparison with an older Hermes is left out: it needs --baseline PATH", file=sys.stderr)
    costs = warm_costs(track, chats)
    plain = {name: costs[name] for name in ("Hermes", BASELINE) if name in costs}
    return [
        *(cold_rows(track, track.baseline) if track.baseline else ()),
        Row("Warm, no plugin: CPU ms", plain, [against(plain, BASELINE, LIMIT)] if track.baseline else []),
        *(
            Row(
                f"Warm, with {name}: CPU ms",
                {"Hermes": costs[name]},
                remark=f"{show_ratio(costs[name] / costs['Hermes'])} of no plugin",
            )
            for name in (IDLE, HOOK)
        ),
    ]


def chat(track: Track) -> Program:
    return hermes_chat(track, "hermes_tool")


def run_by(executable: Path, program: Program) -> Program:
    return replace(program, command=[executable, *program.command[1:]])


def check_that_the_hook_runs(track: Track) -> None:
    """A hook that does nothing leaves no sign, so this runs the same one with another result."""
    program = chat(track)
    add_plugin(program.folder, "hook", "hook", {"return None": "return 'Rewritten.'"})
    track.run(program)
    if text_of(track.model.last_request["messages"][0]) != "Rewritten.":
        sys.exit("bench: the hook is not being run")


def warm_costs(track: Track, chats: dict[str, Program]) -> dict[str, float]:
    for program in chats.values():
        track.run(program)
    costs = defaultdict(list)
    for name, program in list(chats.items()) * WARM_ROUNDS:
        costs[name].append(hermes_cost(track, program))
        check_tools_offered(track, 2 if name == IDLE else 1)
    return {name: median(own) for name, own in costs.items()}


def cold_rows(track: Track, baseline: Path) -> list[Row]:
    programs = {"Hermes": hermes(track, "run", "-"), BASELINE: run_by(baseline, hermes(track, "run", "-"))}
    for program in programs.values():
        track.run(program)  # Unmeasured: this creates the database.
    runs = defaultdict(list)
    for name, program in list(programs.items()) * COLD_RUNS:
        runs[name].append(track.run(program))
    times = {name: median(run.wall_ms for run in own) for name, own in runs.items()}
    peaks = {name: median(run.peak_mib for run in own) for name, own in runs.items()}
    return [
        Row(f"Cold, no plugin: {kind}", figures, [against(figures, BASELINE, LIMIT)])
        for kind, figures in (("median ms", times), ("peak MiB", peaks))
    ]
