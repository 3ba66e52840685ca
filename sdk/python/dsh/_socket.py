"""WebSockets. Add `host/websocket` to `uses` in plugin.yml."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

from ._bindings import checked, context, find


class Socket:
    def __init__(self, module: Any, connection: Any) -> None:
        self._module, self._connection = module, connection

    async def send(self, message: str | bytes) -> None:
        kind = self._module.Message_Text if isinstance(message, str) else self._module.Message_Binary
        await checked(self._connection.send, context.get(), kind(message))

    async def receive(self) -> str | bytes | None:
        """Gives None once the server has closed."""
        message = await checked(self._connection.receive, context.get())
        return None if message is None else next(iter(message.values()))


@contextlib.asynccontextmanager
async def connect(url: str, *, headers: Mapping[str, str] | None = None) -> AsyncIterator[Socket]:
    """A WebSocket to a granted origin, for `async with`. The host adds the secret that the grant names."""
    module = find("host/websocket", "imported", "uses").imported
    with await checked(module.Connection.open, context.get(), url, list((headers or {}).items())) as connection:
        yield Socket(module, connection)
