"""JSON values that outlast a run. Add `host/key-value` to `uses` in plugin.yml."""

import json
from typing import Any

from . import _schema
from ._bindings import call, find


def _call(name: str, *arguments: Any) -> Any:
    return call(find("host/key-value", "imported", "uses"), name, *arguments)


async def get(key: str, default: Any = None) -> Any:
    text = await _call("get", key)
    return default if text is None else json.loads(text)


async def set(key: str, value: Any) -> None:
    await _call("set", key, json.dumps(value, default=_schema.plain))


async def remove(key: str) -> None:
    await _call("remove", key)


async def keys(prefix: str = "") -> list[str]:
    return list(await _call("keys", prefix))
