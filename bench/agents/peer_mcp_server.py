"""The empty tool in an MCP server on standard input and output: `SCRIPT STYLE`."""

import asyncio
import logging
import sys

from mcp import types
from mcp.server import MCPServer, Server
from mcp.server.stdio import stdio_server


def empty() -> str:
    return "ok"


async def empty_async() -> str:
    return "ok"


async def list_tools(context: object, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool(name="empty", input_schema={"type": "object"})])


async def call_tool(context: object, params: object) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text="ok")])


async def serve_low_level() -> None:
    server = Server("empty", on_list_tools=list_tools, on_call_tool=call_tool)
    server.middleware.clear()  # It would open a tracing span for each request.
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def serve_high_level(is_async: bool) -> None:
    server = MCPServer("empty")
    server.middleware.clear()
    # With an output schema, both ends would validate each result.
    server.add_tool(empty_async if is_async else empty, name="empty", structured_output=False)
    server.run()


logging.disable()
if sys.argv[1] == "low-level":
    asyncio.run(serve_low_level())
else:
    serve_high_level(is_async=sys.argv[1] == "high-level-async")
