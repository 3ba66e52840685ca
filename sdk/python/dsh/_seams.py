"""Services, events and callbacks. Their names and types are in the reference of seams and events."""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from . import _state
from ._bindings import Interface, call, checked, context, find, interfaces, kernel
from ._state import F, T

# The mode or handle through which the current call came.
via: ContextVar[Any] = ContextVar("via")


class _Functions:
    def __init__(self, interface: Interface) -> None:
        self._interface = interface

    def __getattr__(self, name: str) -> Any:
        if name not in self._interface.functions:
            raise AttributeError(f"{self._interface.name} has only {', '.join(self._interface.functions)}")
        return functools.partial(call, self._interface, name)


def use(name: str) -> Any:
    """A service, as in `await dsh.use("session/log").sessions()`. A callback's functions take its handle first."""
    return _Functions(find(name, "imported", "grants.call` or `uses"))


def _methods(interface: Interface, target: Any) -> dict[str, _state.Handler]:
    names = [name for name in interface.functions if name not in interface.additions or hasattr(target, name)]
    return {name: getattr(target, name) for name in names}


def provide(name: str) -> Callable[[type[T]], type[T]]:
    """Makes a class the provider of a service. One instance is made at the start."""
    interface = find(name, "exported", "grants.provide")

    def decorate(kind: type[T]) -> type[T]:
        _methods(interface, kind)
        _state.start(lambda: _state.providers.update({interface.name: _methods(interface, kind())}))
        return kind

    return decorate


def callback(name: str, target: Any) -> Any:
    """A handle through which others call the methods of `target`, as the callback interface `name`."""
    interface = find(name, "exported", "uses")
    return handle(interface, _methods(interface, target))


def handle(interface: Interface, functions: dict[str, _state.Handler]) -> Any:
    return checked(kernel().Callback.create, context.get(), interface.name, _state.add_target(functions))


def on(event: str, *, topics: Sequence[str] = (), prepend: bool = False, once: bool = False) -> Callable[[F], F]:
    """Listens from the start. The function gets the event and, for a waterfall, an async `next` to pass one to."""
    interface = find(event, "exported", "grants.listen")
    options = {"topics": list(topics), "prepend": prepend, "once": once}

    def decorate(function: F) -> F:
        def wrap(payload: Any) -> Any:
            return function(payload, functools.partial(call, interface, "on", via.get()))

        def listen() -> None:
            token = _state.add_target({"on": wrap if interface.role == "waterfall" else function})
            call(interfaces["kernel/fiber"], "listen", interface.name, token, options)

        _state.start(listen)
        return function

    return decorate


async def dispatch(event: str, payload: Any, *, topic: str | None = None, default: _state.Handler | None = None) -> Any:
    """Sends an event in its mode. A waterfall needs the `default` that its listeners wrap."""
    interface = find(event, "imported", "grants.dispatch")
    mode = getattr(kernel(), interface.role.capitalize())
    if interface.role != "waterfall":
        return await call(interface, "on", mode(topic), payload)
    if default is None:
        raise TypeError(f"{event} is a waterfall, so it needs a default")
    token = _state.add_target({"on": default})
    try:
        return await call(interface, "on", mode(topic, token), payload)
    finally:
        del _state.targets[token]
