"""What the plugin has declared, and the handlers that its tokens refer to."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

Handler = Callable[..., Any]
T = TypeVar("T")
F = TypeVar("F", bound=Handler)

# These functions run in order when the plugin starts.
starters: list[Callable[[], Any]] = []
configs: list[Any] = []
tool_names: list[str] = []
# The methods of each provided service, by the interface's full name.
providers: dict[str, Any] = {}
# The functions of each listener and callback, by name.
targets: dict[int, dict[str, Handler]] = {}
_tokens = itertools.count()


def add_target(functions: dict[str, Handler]) -> int:
    token = next(_tokens)
    targets[token] = functions
    return token


def config(kind: type[T]) -> T:
    """The row's config as an instance of this dataclass, which is also its schema. It is filled in at the start."""
    if configs:
        raise TypeError("a plugin has one config; put all fields in one dataclass")
    instance = object.__new__(kind)
    configs.append(instance)
    return instance


def start(function: F) -> F:
    """Runs the function when the plugin starts. An error keeps the plugin from starting."""
    starters.append(function)
    return function
