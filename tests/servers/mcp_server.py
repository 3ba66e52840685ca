"""An MCP server on the official SDK. It speaks stdio, or HTTP on the port that it is given."""

import os
import socket
import sys

import anyio
from mcp.server.fastmcp import Context, FastMCP
from pydantic import BaseModel

server = FastMCP("tests", port=int(sys.argv[1]) if sys.argv[1:] else 0)


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def token() -> str:
    value = os.environ.get("SERVER_TOKEN", "")
    return f"{len(value)} characters: {value}"


@server.tool()
def bearer(ctx: Context) -> str:
    return f"matches: {ctx.request_context.request.headers.get('authorization') == 'Bearer hush-hush'}"


@server.tool()
def touch(path: str) -> str:
    open(path, "w").close()
    return "made"


@server.tool()
def connect(port: int) -> str:
    socket.create_connection(("127.0.0.1", port)).close()
    return "connected"


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "brand new", name="extra")
    await ctx.session.send_tool_list_changed()
    return "grown"


@server.tool()
async def stall() -> str:
    await anyio.sleep_forever()


@server.tool()
def die() -> str:
    os._exit(1)


class Booking(BaseModel):
    guests: int
    outside: bool = False


@server.tool()
async def book(ctx: Context) -> str:
    answer = await ctx.elicit("Which table?", Booking)
    return f"{answer.action}: {getattr(answer, 'data', None)}"


server.run(sys.argv[2] if sys.argv[1:] else "stdio")
