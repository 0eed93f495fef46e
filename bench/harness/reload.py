"""A plugin that is saved again and again while a running agent keeps calling it."""

from __future__ import annotations

import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from . import processes
from .conversation import Conversation, conversation
from .plugins import add_plugin, save_plugin
from .programs import NO_HISTORY, hermes_with_plugins
from .table import Row, Target, at_most, show
from .track import Track

EARLY, RELOADS = 10, 100
# Enough traces to fill SQLite's page cache, whose growth would otherwise pass for a leak.
WARM_UP_CALLS = 2000
LONGEST_PAUSE_SECONDS = 0.5
DELAY_LIMIT_MS = 2000
GROWTH_LIMIT = 1.05
GIVE_UP_SECONDS = 30
# An old version has 11 s to go before it is killed.
RETIREMENT_SECONDS = 15


@dataclass(frozen=True)
class Footprint:
    mib: float
    descriptors: int
    extra_processes: int


class Caller:
    """Counts as failed any answer but that of the version in service or, after a save, of the next one."""

    def __init__(self, chat: Conversation, project: Path) -> None:
        self.chat, self.project = chat, project
        self.serving = self.saved = self.calls = self.failures = 0

    def call(self) -> None:
        answer = self.chat.ask()
        self.calls += 1
        if answer == answer_of(self.saved):
            self.serving = self.saved
        elif answer != answer_of(self.serving):
            self.failures += 1
            if self.failures <= 3:
                print(f"  after save {self.saved}: {answer}", file=sys.stderr)

    def keep_calling(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            self.call()

    def reload(self) -> float:
        """The milliseconds from a save to the new code's first answer."""
        self.saved += 1
        start = time.perf_counter()
        save_plugin(self.project, "weather", "numbered", {"NUMBER = 0": f"NUMBER = {self.saved}"})
        while self.serving != self.saved:
            if time.perf_counter() - start > GIVE_UP_SECONDS:
                sys.exit(f"bench: the code of save {self.saved} never answered.\n{''.join(self.chat.log)}")
            self.call()
        return (time.perf_counter() - start) * 1000


def measure(track: Track) -> list[Row]:
    program = hermes_with_plugins(track, "chat", memory=NO_HISTORY)
    add_plugin(program.folder, "weather", "numbered")
    delays, footprints, pauses = [], [], random.Random(0)
    with conversation(track, program) as chat:
        usual = warm_up(chat)
        caller = Caller(chat, program.folder)
        for number in range(1, RELOADS + 1):
            # The host polls, so a save right after each reload would always wait equally long.
            caller.keep_calling(pauses.uniform(0, LONGEST_PAUSE_SECONDS))
            delays.append(caller.reload())
            if number in (EARLY, RELOADS):
                footprints.append(footprint(caller, usual))
    early, late = footprints
    worst = Target("", show(DELAY_LIMIT_MS), max(delays) <= DELAY_LIMIT_MS)
    return [
        none_of(f"{RELOADS} reloads: failed calls, of {caller.calls:,}", caller.failures),
        Row("From a save to the new code's answer: median ms", {"Hermes": median(delays)}),
        Row("From a save to the new code's answer: worst ms", {"Hermes": max(delays)}, [worst]),
        *growth("resident MiB", early.mib, late.mib),
        *growth("open descriptors", early.descriptors, late.descriptors),
        none_of(f"Processes left over after reload {RELOADS}", late.extra_processes),
        none_of("Processes left over after the host's exit", processes.followers(chat.pid)),
    ]


def answer_of(save: int) -> str:
    return f"The tool said: Save {save}."


def warm_up(chat: Conversation) -> int:
    """Returns how many processes one version of the plugin has."""
    for _ in range(WARM_UP_CALLS):
        if (answer := chat.ask()) != answer_of(0):
            sys.exit(f"bench: before any reload, the answer was {answer!r}.\n{''.join(chat.log)}")
    return processes.followers(chat.pid) or sys.exit("bench: the plugin's processes are not being counted")


def footprint(caller: Caller, usual: int) -> Footprint:
    """Taken once the old version has had its time to go."""
    pid, end = caller.chat.pid, time.perf_counter() + RETIREMENT_SECONDS
    while processes.followers(pid) > usual and time.perf_counter() < end:
        caller.keep_calling(0.1)
    extra = processes.followers(pid) - usual
    return Footprint(processes.resident_mib(pid), processes.open_descriptors(pid), extra)


def none_of(work: str, count: int) -> Row:
    return Row(work, {"Hermes": count}, [Target("", "0", count == 0)])


def growth(what: str, early: float, late: float) -> list[Row]:
    target = at_most(late / early, "the above", GROWTH_LIMIT)
    return [
        Row(f"The host after reload {EARLY}: {what}", {"Hermes": early}),
        Row(f"The host after reload {RELOADS}: {what}", {"Hermes": late}, [target]),
    ]
