"""JSON Schemas from type hints, and values of those types from JSON."""

import dataclasses
import enum
import inspect
import types
import typing
from collections.abc import Callable
from typing import Any

_SIMPLE = {str: "string", int: "integer", float: "number", bool: "boolean", types.NoneType: "null", dict: "object"}


def of_parameters(function: Callable[..., Any]) -> dict[str, Any]:
    """The schema of a function's parameters, or of a dataclass's fields."""
    hints = typing.get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    if untyped := parameters.keys() - hints.keys():
        raise TypeError(f"give the parameter {min(untyped)} of {function.__name__} a type")
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    properties = {name: of(hints[name]) for name in parameters}
    for name, parameter in parameters.items():
        if isinstance(parameter.default, str | int | float):
            properties[name]["default"] = parameter.default
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def of(hint: Any) -> dict[str, Any]:
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Any:
        return {}
    if kind is typing.Annotated:
        notes = " ".join(note for note in parts[1:] if isinstance(note, str))
        return of(parts[0]) | ({"description": notes} if notes else {})
    if kind in (typing.Union, types.UnionType):
        # Every integer is a number too, and a value may fit only one choice.
        return {"oneOf": [of(part) for part in parts if part is not int or float not in parts]}
    if kind is typing.Literal or isinstance(kind, enum.EnumMeta):
        choices = list(parts) or [member.value for member in hint]
        return of(type(choices[0])) | {"enum": choices}
    if kind is list:
        return {"type": "array", "items": of(parts[0] if parts else Any)}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return of_parameters(kind)
    if kind in _SIMPLE:
        return {"type": _SIMPLE[kind]}
    raise TypeError(f"{hint} has no form in JSON; use str, int, float, bool, list, dict, Literal, Enum or a dataclass")


def read_arguments(function: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    hints = typing.get_type_hints(function)
    return {name: _read(value, hints[name]) for name, value in values.items()}


def _read(value: Any, hint: Any) -> Any:
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (typing.Union, types.UnionType):
        for part in parts:
            if (read := _read(value, part)) is not value:
                return read
    if kind is list and parts and isinstance(value, list):
        return [_read(item, parts[0]) for item in value]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return kind(**read_arguments(kind, value))
    if isinstance(kind, enum.EnumMeta) and any(member.value == value for member in hint):
        return hint(value)
    return value


def plain(value: Any) -> Any:
    """Converts a dataclass or an enum, as the `default` of `json.dumps`."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, enum.Enum):
        return value.value
    raise TypeError(f"{type(value).__name__} has no form in JSON")
