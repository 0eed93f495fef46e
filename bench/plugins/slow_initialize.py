"""A plugin that is slow after its tools can be seen."""

import time

from hermes import Plugin, tool


class Subject(Plugin):
    def initialize(self) -> None:
        time.sleep(10)

    @tool
    def never_called(self) -> str:
        """Do nothing."""
        return "ok"
