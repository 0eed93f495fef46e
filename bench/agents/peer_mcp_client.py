"""Times calls through the MCP SDK's own client: `SCRIPT OPENING COUNT SERVER...`.

It prints each call's nanoseconds and answer on a line. OPENING is `initialize` or `discover`, and decides
which revision of the protocol is spoken.
"""

import asyncio
import logging
import sys
import time

from mcp import ClientSession, StdioServerParameters, stdio_client, types


async def main() -> None:
    opening, count, program, *arguments = sys.argv[1:]
    server, report = StdioServerParameters(command=program, args=arguments), []
    async with stdio_client(server) as (reader, writer), ClientSession(reader, writer) as session:
        await (session.discover() if opening == "discover" else session.initialize())
        await session.list_tools()
        for _ in range(int(count)):
            start = time.perf_counter_ns()
            result = await session.call_tool("empty", {})
            took = time.perf_counter_ns() - start
            [block] = result.content
            report.append(f"{took} {block.text if isinstance(block, types.TextContent) else block}")
    print(*report, sep="\n")


logging.disable()
asyncio.run(main())
