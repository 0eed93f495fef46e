"""A model that obeys the last message.

Each line `call TOOL JSON` calls a tool. `hold FILE` stops in mid-reply until the file exists, and `fail`
fails. Anything else is echoed.
"""

import asyncio
import re
from pathlib import Path

from hermes import Plugin, PluginExecutionError


class Script(Plugin):
    async def complete_chat(self, messages):
        role, text = messages[-1]["role"], messages[-1]["content"]
        calls = re.findall(r"^call (\S+) (.*)$", text, re.MULTILINE)
        reply = {"usage": {"input_tokens": 100, "output_tokens": 7}}
        if role == "tool":
            yield f"The tool said: {text}"
        elif calls:
            reply["tool_calls"] = [{"name": name, "arguments": arguments} for name, arguments in calls]
        elif text.startswith("hold "):
            yield "First half."
            while not Path(text.split()[1]).exists():
                await asyncio.sleep(0.02)
            yield " Second half."
        elif text == "fail":
            raise PluginExecutionError("the model is on strike", kind="refused", remedy="pay it")
        else:
            yield f"You said: {text}"
        yield reply
