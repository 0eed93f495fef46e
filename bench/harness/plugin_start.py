"""One task in a new process that has plugins to start, some of them slow."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from .plugins import add_plugin, check_tools_offered
from .programs import hermes_with_plugins
from .table import Row, Target, at_most, show
from .track import Track

ROUNDS = 5
SIDE_BY_SIDE_LIMIT = 3
DELAY_LIMIT_MS = 1000
RUNS = ("first", "second")


@dataclass(frozen=True)
class Case:
    """`count` copies of the plugin `source`, the last of which is called, and perhaps one `bystander`."""

    label: str
    source: str
    count: int
    bystander: str | None = None


ONE_QUICK = Case("1 plugin", "quick", 1)
ALL_QUICK = Case("20 plugins", "quick", 20)
ONE_SLEEPER = Case("1 plugin that sleeps 1 s", "sleeper", 1)
ALL_SLEEPERS = Case("20 plugins that each sleep 1 s", "sleeper", 20)
SLOW_INITIALIZE = Case(
    "19 plugins and one that sleeps 10 s in `initialize()`", "quick", 19, "slow_initialize"
)
SLOW_IMPORT = Case("19 plugins and one that sleeps 10 s at import", "quick", 19, "slow_import")
CASES = (ONE_QUICK, ALL_QUICK, ONE_SLEEPER, ALL_SLEEPERS, SLOW_INITIALIZE, SLOW_IMPORT)


def measure(track: Track) -> list[Row]:
    time_runs(track, ONE_QUICK)  # Unmeasured: this unpacks the SDK and writes its bytecode.
    times = defaultdict(list)
    for case in CASES * ROUNDS:
        for run, wall_ms in time_runs(track, case).items():
            times[run, case].append(wall_ms)
    rows = []
    for run in RUNS:
        medians = {case: median(times[run, case]) for case in CASES}
        rows += [
            Row(
                f"Cold, {run} run, {case.label}: median ms", {"Hermes": medians[case]}, targets(case, medians)
            )
            for case in CASES
        ]
    return rows


def targets(case: Case, medians: dict[Case, float]) -> list[Target]:
    if case == ALL_SLEEPERS:
        return [at_most(medians[case] / medians[ONE_SLEEPER], "the above", SIDE_BY_SIDE_LIMIT)]
    if case.bystander:
        delay = medians[case] - medians[ALL_QUICK]
        wanted = f"+{show(DELAY_LIMIT_MS)} ms"
        return [Target(f"{delay:+,.0f} ms on {ALL_QUICK.label}", wanted, delay <= DELAY_LIMIT_MS)]
    return []


def time_runs(track: Track, case: Case) -> dict[str, float]:
    """In a new project, since the host remembers a slow plugin by its path."""
    program = hermes_with_plugins(track, "run", "-")
    for number in range(1, case.count):
        add_plugin(program.folder, f"other{number}", case.source, {"get_weather": f"get_weather_{number}"})
    add_plugin(program.folder, "weather", case.source)
    if case.bystander:
        add_plugin(program.folder, "bystander", case.bystander)
    times = {}
    for run in RUNS:
        times[run] = track.run(program).wall_ms
        check_tools_offered(track, case.count + bool(case.bystander))
        for mark in program.folder.glob("plugins/*/started"):
            mark.unlink()
    return times
