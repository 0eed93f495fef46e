"""A tool that does no work, in both ways of writing one."""

from hermes import Plugin, tool


class Subject(Plugin):
    @tool
    def empty(self) -> str:
        """Do nothing."""
        return "ok"

    @tool
    async def empty_async(self) -> str:
        """Do nothing."""
        return "ok"
