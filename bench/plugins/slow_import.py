"""A plugin that is slow before its tools can be seen, as one that imports a large library is."""

import time

from hermes import Plugin, tool

time.sleep(10)


class Subject(Plugin):
    @tool
    def never_called(self) -> str:
        """Do nothing."""
        return "ok"
