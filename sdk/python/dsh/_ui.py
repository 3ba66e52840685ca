"""A plugin's panel and its HTTP route. A headless run has neither, and nothing is registered there."""

import json
from collections.abc import Callable
from typing import Any

from . import _schema, _state
from ._bindings import call, find, interfaces, maybe_await
from ._seams import handle
from ._state import F


def _extend(name: str, arguments: list[Any], callback: str, functions: dict[str, _state.Handler]) -> None:
    extensions = find("ui/extensions", "imported", "grants.call` and `optional")
    interface = find(callback, "exported", "uses")

    async def register() -> None:
        if call(interfaces["kernel/fiber"], "available", extensions.name):
            await call(extensions, name, *arguments, handle(interface, functions))

    _state.start(register)


def panel(title: str) -> Callable[[F], F]:
    """Offers the list of sections that the function returns. It gets an action's name, or None, and its values."""

    def decorate(function: F) -> F:
        async def show(action: dict[str, str] | None) -> str:
            given = (action["name"], json.loads(action["values"])) if action else (None, {})
            return json.dumps(await maybe_await(function(*given)), default=_schema.plain)

        _extend("add_panel", [title], "ui/panel", {"show": show})
        return function

    return decorate


def route(function: F) -> F:
    """Answers the web app's requests under `/api/plugins/ROW/`.

    The function gets the `method`, `target`, `headers` and `body` in a dict. It returns one with a `body`, and
    may add a `status` and a `media_type`.
    """

    async def answer(request: dict[str, Any]) -> dict[str, Any]:
        response = await maybe_await(function(request | {"headers": dict(request["headers"])}))
        body = response["body"].encode() if isinstance(response["body"], str) else response["body"]
        return {"status": 200, "media_type": "text/plain; charset=utf-8", **response, "body": body}

    _extend("add_route", [], "ui/route", {"handle": answer})
    return function
