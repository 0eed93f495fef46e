"""Turns any Python value into one that JSON can hold."""

from __future__ import annotations

import sys
from _collections_abc import Iterator, Mapping, Sequence, Set, ValuesView

from hermes._codec import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def extends(cls: object, module: str, name: str) -> bool:
    """Whether `cls` is a subclass of `module.name`. It can't be if nobody has imported that module."""
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and isinstance(cls, type) and base in cls.__mro__


def as_text(value: object) -> str:
    """A string as it is, anything else as JSON."""
    try:
        data = plain(value)
        return data if isinstance(value, str) and isinstance(data, str) else encode(data)
    except RecursionError:
        raise ValueError("the result contains itself, or is nested too deeply for JSON") from None


def plain(value: Any) -> Any:
    cls = type(value)
    if value is None or cls in (str, int, bool):
        return value
    if cls is float:
        return value if value - value == 0 else None  # JSON has no NaN or infinity.
    if cls is dict:
        return {_key(key): plain(item) for key, item in value.items()}
    if cls is list:
        return [plain(item) for item in value]
    return plain(_simpler(value))


def _key(key: object) -> str:
    data = plain(key)
    return data if isinstance(data, str) else encode(data)


def _simpler(value: Any) -> Any:
    """One step towards a plain value."""
    cls = type(value)
    if extends(cls, "enum", "Enum"):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return _bytes_as_text(bytes(value))
    if hasattr(cls, "model_dump"):
        return value.model_dump()
    if hasattr(cls, "__fields__") and hasattr(cls, "dict"):  # Pydantic 1
        data = value.dict()
        return data.get("__root__", data)
    if hasattr(cls, "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(cls, "_asdict"):
        return value._asdict()
    if hasattr(cls, "isoformat"):
        return value.isoformat()
    if extends(cls, "datetime", "timedelta"):
        return value.total_seconds()
    if hasattr(cls, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (Sequence, Iterator, ValuesView)):
        return list(value)
    if isinstance(value, Set):
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    return str(value)


def _bytes_as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        from binascii import b2a_base64

        return "base64:" + b2a_base64(data, newline=False).decode()
