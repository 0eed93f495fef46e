import json

from hermes import Plugin, complete, get_tool, tool


class Briefing(Plugin):
    @tool(read_only=True)
    def daily_briefing(self) -> str:
        """Sum up what is on the to-do list."""
        todos = json.loads(get_tool("list_todos").run())
        if not todos:
            return "There is nothing to do."
        lines = [f"- {todo['title']} ({todo['priority']}, due {todo['due'] or 'any time'})" for todo in todos]
        return complete("\n".join(["Sum up this to-do list in two sentences:", *lines]))
