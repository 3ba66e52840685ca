"""The classes that componentize-py calls, which pass each call on to the plugin's own function."""

import importlib
import json
import os.path
import traceback
from typing import Any

from . import _background, _schema, _state
from ._bindings import Error, Interface, context, interfaces, kernel, maybe_await, support
from ._seams import via
from ._values import hints, lift, lower

_SDK = os.path.dirname(__file__)


def manifest() -> dict[str, Any]:
    nothing = {"type": "object", "properties": {}, "additionalProperties": False}
    config = _schema.of_parameters(type(_state.configs[0])) if _state.configs else nothing
    return {"config": config, "tools": _state.tool_names}


def classes() -> dict[str, type]:
    _release_borrows_ourselves()
    _background.give_asyncio_timers()
    made: dict[str, type] = {}
    own: dict[str, dict[str, Any]] = {
        "kernel/plugin": {"apply": _apply},
        "kernel/cleanup": {"release": _release, "unload": _unload},
    }
    for short, interface in interfaces.items():
        if interface.exported:
            methods = own.get(short) or {name: _method(interface, name) for name in interface.functions}
            made[interface.exported.__name__] = type(interface.exported.__name__, (interface.exported,), methods)
    return made


def _release_borrows_ourselves() -> None:
    """componentize-py 0.25 releases an async export's borrows only after it returns, which traps."""
    runtime: Any = importlib.import_module("componentize_py_runtime")
    task_return = runtime.call_task_return
    runtime.call_task_return = lambda index, _borrows, result: task_return(index, 0, result)


def _failure(cause: Exception) -> Any:
    if not isinstance(cause, Error):
        frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(cause.__traceback__)]
        stack = "".join(
            f"\n  at {code.co_qualname} ({os.path.basename(code.co_filename)}:{line})"
            for code, line in reversed(frames)
            if not code.co_filename.startswith(_SDK)
        )
        cause = Error("EXCEPTION", f"{type(cause).__name__}: {cause}{stack}")
    return support["Err"](kernel().Error(cause.code, cause.message))


async def _apply(_: Any, cx: Any, config: str) -> None:
    context.set(cx)
    _background.own.append(cx.copy())
    try:
        for instance in _state.configs:
            type(instance).__init__(instance, **_schema.read_arguments(type(instance), json.loads(config)))
        for starter in _state.starters:
            await maybe_await(starter())
    except Exception as cause:  # noqa: BLE001
        raise _failure(cause) from None


async def _release(_: Any, token: int) -> None:
    _state.targets.pop(token, None)


async def _unload(_: Any) -> None:
    pass


def _method(interface: Interface, name: str) -> Any:
    result_hint, index = hints(getattr(interface.exported, name))["return"], interface.functions[name] or 0

    async def method(_: Any, *arguments: Any) -> Any:
        borrowed, own = arguments[: index + 1], arguments[index + 1 :]
        context.set(borrowed[-1])
        via.set(borrowed[0])
        try:
            target = _state.targets.get(borrowed[0].token()) if index else _state.providers.get(interface.name)
            if target is None:
                raise Error("UNAVAILABLE", f"the plugin has nothing that answers {name} of {interface.name}")
            if name not in target:
                raise Error("UNIMPLEMENTED", f"the plugin does not implement `{name}` of {interface.name}")
            return lower(await maybe_await(target[name](*map(lift, own))), result_hint, f"the result of {name}")
        except Exception as cause:  # noqa: BLE001
            raise _failure(cause) from None
        finally:
            for handle in borrowed:
                handle.__exit__(None, None, None)

    return method
