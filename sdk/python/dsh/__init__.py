"""Write dsh plugins in Python. A tool is one typed function:

    @dsh.tool
    def hello(name: Annotated[str, "Whom to greet."]) -> str:
        "Greets someone."
        return f"Hello, {name}!"

The top level of `plugin.py` runs at build time, so import everything there, and do work in functions.
"""

from . import store
from ._background import Task, after, every, spawn, watch
from ._bindings import Error
from ._host import (
    Response,
    fetch,
    is_cancelled,
    log,
    read_bytes,
    read_text,
    remove_file,
    rename_file,
    sleep,
    write_file,
)
from ._seams import callback, dispatch, on, provide, use
from ._socket import Socket, connect
from ._state import config, start
from ._tools import append, current_call, section, show, tool
from ._ui import panel, route

__all__ = [
    "Error",
    "Response",
    "Socket",
    "Task",
    "after",
    "append",
    "callback",
    "config",
    "connect",
    "current_call",
    "dispatch",
    "every",
    "fetch",
    "is_cancelled",
    "log",
    "on",
    "panel",
    "provide",
    "read_bytes",
    "read_text",
    "remove_file",
    "rename_file",
    "route",
    "section",
    "show",
    "sleep",
    "spawn",
    "start",
    "store",
    "tool",
    "use",
    "watch",
    "write_file",
]
