from collections import Counter

from hermes import Plugin
from hermes.types import Event


class MyPlugin(Plugin):
    def initialize(self) -> None:
        self.counts: Counter[str] = Counter()

    def on_event(self, event: Event) -> None:
        self.counts[event["type"]] += 1
        if event["type"] in ("done", "failed"):
            self.log.info("events so far: %s", dict(self.counts))
