"""Tools, the prompt and the session."""

import inspect
import json
import typing
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, overload

from . import _schema, _state
from ._bindings import Error, call, find, interfaces, maybe_await
from ._seams import handle
from ._state import F

_call: ContextVar[dict[str, Any]] = ContextVar("call")


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None, read_only: bool = False) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None, read_only: bool = False) -> Any:
    """Offers a function to the model, which reads its docstring and the notes in its `Annotated` types.

    Calls to a `read_only` tool may overlap others.
    """
    if function is None:
        return lambda function: _declare(function, name, read_only)
    return _declare(function, name, read_only)


def _declare(function: Any, name: str | None, read_only: bool) -> Any:
    definition = {
        "name": name or function.__name__,
        "description": inspect.getdoc(function) or "",
        "parameters": json.dumps(_schema.of_parameters(function)),
        "output": json.dumps(_schema.of(typing.get_type_hints(function).get("return", Any))),
        "concurrency": "parallel" if read_only else "exclusive",
        "traits": {"read_only": read_only},
    }

    async def run(tool_call: dict[str, Any]) -> dict[str, Any]:
        _call.set(tool_call)
        result = await maybe_await(function(**_schema.read_arguments(function, json.loads(tool_call["arguments"]))))
        value = json.dumps(result, default=_schema.plain, ensure_ascii=False)
        text = result if isinstance(result, str) else value
        return {"content": [{"text": text}], "value": value, "meta": tool_call.get("meta")}

    def register() -> Any:
        return call(
            interfaces["tools/registry"], "register", definition, handle(interfaces["tools/tool"], {"run": run})
        )

    _state.tool_names.append(name or function.__name__)
    _state.start(register)
    return function


def current_call() -> dict[str, Any]:
    """The tool call that is running, with its `id`, `agent` and `cwd`."""
    return _call.get()


def show(card: dict[str, Any]) -> None:
    """Says how the web app shows the tool call that is running. The model never sees it."""
    _call.get()["meta"] = json.dumps({"card": card}, default=_schema.plain)


def section(name: str, text: str | Callable[[], Any], *, order: int = 500) -> None:
    """Adds to the system prompt. A function is called for each step. A lower `order` comes first."""
    part = {"kind": "section", "name": name, "order": order, "text": None if callable(text) else text}

    def register() -> Any:
        source = handle(interfaces["system-prompt/text"], {"get": lambda _: text() if callable(text) else text})
        return call(interfaces["system-prompt/registry"], "register", part, source)

    _state.start(register)


async def append(event_type: str, data: Any, *, session: str | None = None) -> int:
    """Logs an event of your own, in the session of the current tool call unless told another. Gives its seq."""
    session = session or _call.get({}).get("agent")
    if session is None:
        raise Error("NO_AGENT", "outside an agent's tool call, name the session")
    draft = {"data": {"other": {"kind": event_type, "data": json.dumps(data, default=_schema.plain)}}}
    return int(await call(find("session/store", "imported", "grants.call"), "append", session, [draft]))
