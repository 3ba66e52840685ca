"""Write dsh plugins in Python. A tool is one typed function:

    @dsh.tool
    def hello(name: Annotated[str, "Whom to greet."]) -> str:
        "Greets someone."
        return f"Hello, {name}!"

The top level of `plugin.py` runs at build time, so import everything there, and do work in functions.
"""

from ._bindings import Error
from ._host import Response, fetch, is_cancelled, log, read_bytes, read_text, sleep, write_file
from ._seams import callback, dispatch, on, provide, use
from ._state import config, start
from ._tools import append, current_call, section, show, tool

__all__ = [
    "Error",
    "Response",
    "append",
    "callback",
    "config",
    "current_call",
    "dispatch",
    "fetch",
    "is_cancelled",
    "log",
    "on",
    "provide",
    "read_bytes",
    "read_text",
    "section",
    "show",
    "sleep",
    "start",
    "tool",
    "use",
    "write_file",
]
