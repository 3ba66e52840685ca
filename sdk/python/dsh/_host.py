"""HTTP, files, time and the log."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ._bindings import call, checked, context, find, interfaces, kernel

_ALL = 2**62


@dataclass
class Response:
    status: int
    # Names are in lower case.
    headers: dict[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.text)


def _encoded(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


async def fetch(
    url: str, *, method: str = "GET", headers: Mapping[str, str] | None = None, body: str | bytes = b""
) -> Response:
    """A request to a granted origin. The host adds the secret that the grant names."""
    request = {"method": method, "url": url, "headers": list((headers or {}).items()), "body": _encoded(body)}
    with await call(
        find("host/http", "imported", "grants.http"), "send", request | {"follow_redirects": True}
    ) as reply:
        parts = []
        while part := await checked(reply.read, context.get()):
            parts.append(part)
        return Response(reply.status(), dict(reply.headers()), b"".join(parts))


async def read_bytes(path: str) -> bytes:
    """A whole file within the `fs` grant. The path is absolute."""
    part = await call(find("host/files", "imported", "grants.fs"), "read", path, 0, _ALL)
    return bytes(part["bytes"].read(0, _ALL))


async def read_text(path: str) -> str:
    return (await read_bytes(path)).decode("utf-8", errors="replace")


async def write_file(path: str, content: str | bytes) -> None:
    """Replaces the content, making parent folders."""
    await call(find("host/files", "imported", "grants.fs"), "write", path, kernel().Blob(_encoded(content)), "any")


async def remove_file(path: str) -> None:
    """Removes a file, a link or an empty folder. It needs `host/entries` under `uses` in plugin.yml."""
    await call(find("host/entries", "imported", "uses"), "remove", path)


async def rename_file(source: str, target: str) -> None:
    """Moves an entry atomically, in place of what is at `target`. It needs `host/entries` too."""
    await call(find("host/entries", "imported", "uses"), "rename", source, target)


async def sleep(seconds: float) -> None:
    await call(interfaces["kernel/wait"], "sleep", int(seconds * 1000))


def is_cancelled() -> bool:
    """Once true, wind down and return."""
    return bool(context.get().is_cancelled())


def log(message: str, level: Literal["error", "warn", "info", "debug", "trace"] = "info") -> None:
    """Users see errors and warnings. The rest needs `-v`, as `print` does."""
    call(interfaces["kernel/basics"], "log", level, message)
