"""Converts between plain values and the classes that componentize-py generates, going by their type hints."""

import dataclasses
import enum
import functools
import re
import types
import typing
from typing import Any

_ABSENT: dict[Any, Any] = {list: (), bytes: b"", bool: False}
_WORD_START = re.compile("(?<=.)(?=[A-Z])")


@functools.cache
def hints(owner: Any) -> dict[str, Any]:
    return typing.get_type_hints(owner)


def _origin(hint: Any) -> Any:
    return typing.get_origin(hint) or hint


def _is_case(kind: Any) -> bool:
    return (
        dataclasses.is_dataclass(kind)
        and isinstance(kind, type)
        and ("_" in kind.__name__ or kind.__module__ == "componentize_py_types")
    )


@functools.cache
def _case_name(kind: type) -> str:
    return _WORD_START.sub("-", kind.__name__.rpartition("_")[2]).lower()


def _member_name(member: enum.Enum) -> str:
    return (member.name or "").lower().replace("_", "-")


def lift(value: Any) -> Any:
    """A record becomes a dict, and a case its name or a dict with that one key."""
    kind: Any = type(value)
    if _is_case(kind):
        payload = getattr(value, "value", None)
        return {_case_name(kind): lift(payload)} if hasattr(value, "value") else _case_name(kind)
    if dataclasses.is_dataclass(value):
        return {name: lift(field) for name, field in vars(value).items()}
    if isinstance(value, enum.Flag):
        return [_member_name(flag) for flag in value]
    if isinstance(value, enum.Enum):
        return _member_name(value)
    return kind(map(lift, value)) if kind in (list, tuple) else value


def lower(value: Any, hint: Any, path: str) -> Any:
    """The reverse of `lift`. It checks everything, since a wrong value would end the whole instance."""
    kind, parts = _origin(hint), typing.get_args(hint)
    if kind is types.NoneType:
        return None
    if kind in (typing.Union, types.UnionType):
        cases = [part for part in parts if part is not types.NoneType]
        if value is None and len(cases) < len(parts):
            return None
        return _lower_case(value, cases, path) if _is_case(_origin(cases[0])) else lower(value, cases[0], path)
    if _is_case(kind):
        return _lower_case(value, [hint], path)
    if value is None:
        value = _ABSENT.get(kind)
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        fields = hints(kind)
        _require(
            isinstance(value, dict) and value.keys() <= fields.keys(), path, f"a dict of {', '.join(fields)}", value
        )
        return kind(**{name: lower(value.get(name), field, f"{path}.{name}") for name, field in fields.items()})
    if kind in (list, tuple):
        _require(isinstance(value, list | tuple) and (kind is list or len(value) == len(parts)), path, str(hint), value)
        return kind(lower(item, parts[0 if kind is list else at], f"{path}[{at}]") for at, item in enumerate(value))
    if issubclass(kind, enum.Enum):
        members = {_member_name(member): member for member in kind}
        names = value if issubclass(kind, enum.Flag) else [value]
        _require(all(name in members for name in names), path, f"one of {', '.join(members)}", value)
        return kind(sum(members[name].value for name in names))
    if kind is float and isinstance(value, int):
        return float(value)
    _require(isinstance(value, kind), path, kind.__name__, value)
    return value


def _lower_case(value: Any, cases: list[Any], path: str) -> Any:
    name, payload = next(iter(value.items())) if isinstance(value, dict) and len(value) == 1 else (value, None)
    known = {_case_name(_origin(case)): case for case in cases}
    _require(isinstance(name, str) and name in known, path, f"one of {', '.join(known)}", value)
    case = known[name]
    payload_hints = typing.get_args(case) or hints(case).values()
    return _origin(case)(*(lower(payload, hint, f"{path}.{name}") for hint in payload_hints))


def _require(holds: bool, path: str, expected: str, value: Any) -> None:
    if not holds:
        raise TypeError(f"{path} must be {expected}, not {value!r:.200}")
