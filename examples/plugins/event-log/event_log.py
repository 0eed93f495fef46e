import json
from pathlib import Path

from hermes import Plugin
from hermes.types import Event


class EventLog(Plugin):
    def initialize(self) -> None:
        path = Path(self.config["file"])
        path.parent.mkdir(parents=True, exist_ok=True)
        # One write for each line, since the old process and the new one both append during a reload.
        self._file = path.open("ab", buffering=0)

    def on_event(self, event: Event) -> None:
        self._file.write(json.dumps(event, ensure_ascii=False).encode() + b"\n")

    def shutdown(self) -> None:
        self._file.close()
