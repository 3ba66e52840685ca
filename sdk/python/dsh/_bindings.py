"""The generated bindings, reached by the names that grants use."""

import importlib
import inspect
import keyword
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ._values import hints, lift, lower


class Error(Exception):
    """A failure that is part of the contract. Raise it to fail a call without a stack."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


@dataclass
class Interface:
    name: str
    role: str
    # The index of the context among each function's parameters.
    functions: dict[str, int | None]
    # The functions that later versions added, which a provider may leave out.
    additions: set[str]
    imported: Any
    exported: Any


interfaces: dict[str, Interface] = {}
support: dict[str, Any] = {}
# The context of the call that is being served.
context: ContextVar[Any] = ContextVar("context")


def load(table: dict[str, Any]) -> None:
    support.update(vars(importlib.import_module("componentize_py_types")))
    exports = importlib.import_module("wit_world.exports")
    for short, entry in table.items():
        module = f"interface{entry['number']}"
        imported = importlib.import_module(f"wit_world.imports.{module}") if entry["imported"] else None
        exported = getattr(exports, module.capitalize()) if entry["exported"] else None
        functions = {_identifier(name): function["cx"] for name, function in entry["functions"].items()}
        for name in functions:
            # Reading hints imports modules, which works only at build time, so they are cached now.
            hints(getattr(imported or exported, name))
        additions = {_identifier(name) for name, function in entry["functions"].items() if function["added"]}
        interfaces[short] = Interface(entry["name"], entry["role"], functions, additions, imported, exported)


def _identifier(name: str) -> str:
    return name.replace("-", "_") + ("_" if keyword.iskeyword(name) else "")


def find(name: str, direction: str, setting: str) -> Interface:
    interface = interfaces.get(name)
    if interface is None or getattr(interface, direction) is None:
        raise LookupError(f"to use {name}, add it to `{setting}` in plugin.yml")
    return interface


def kernel() -> Any:
    """The module with the kernel's resources."""
    return interfaces["kernel/types"].imported


def call(interface: Interface, name: str, *arguments: Any) -> Any:
    """Calls an import with the current context added. Gives an awaitable if the function is async."""
    function, index, given = getattr(interface.imported, name), interface.functions[name], list(arguments)
    if index is not None:
        given.insert(index, context.get())
    parameters = [(parameter, hint) for parameter, hint in hints(function).items() if parameter != "return"]
    if len(given) > len(parameters):
        raise TypeError(f"{name} got {len(given) - len(parameters)} more arguments than it takes")
    given += [None] * (len(parameters) - len(given))
    lowered = [lower(value, hint, parameter) for value, (parameter, hint) in zip(given, parameters, strict=True)]
    return checked(function, *lowered)


def checked(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls generated code, with its result lifted and its failure as an `Error`."""

    async def later(pending: Any) -> Any:
        try:
            return lift(await pending)
        except support["Err"] as failure:
            raise Error(failure.value.code, failure.value.message) from None

    try:
        result = function(*arguments)
    except support["Err"] as failure:
        raise Error(failure.value.code, failure.value.message) from None
    return later(result) if inspect.iscoroutine(result) else lift(result)


async def maybe_await(result: Any) -> Any:
    """Lets a plugin's functions be async or not."""
    return await result if inspect.isawaitable(result) else result
