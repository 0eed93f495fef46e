"""The shapes of everything past the built-in types. Imported only when a tool uses one."""

from __future__ import annotations

import sys

from hermes._errors import LoadError
from hermes._plain import extends
from hermes._schema.annotations import evaluate, special_name
from hermes._schema.docstring import parse_docstring
from hermes._schema.records import MISSING, UNSTATED, Field, record
from hermes._schema.shapes import ANY, SCALARS, Mismatch, Shape, built, choice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from hermes._schema.annotations import Namespace, Reader


def class_shape(reader: Reader, cls: Any, namespace: Namespace) -> Shape:
    form = type(cls).__name__
    if form == "TypeAliasType":
        return reader.named(cls, cls.__name__, lambda: reader.shape(cls.__value__, namespace))
    if form == "TypeVar":
        return reader.shape(cls.__bound__, namespace) if cls.__bound__ else ANY
    if form == "InitVar":
        return reader.shape(cls.type, namespace)
    if hasattr(cls, "__supertype__"):  # NewType
        return reader.shape(cls.__supertype__, namespace)
    shape = (_record_shape(reader, cls) or _value_shape(cls)) if isinstance(cls, type) else None
    if shape is None:
        raise LoadError(
            f"`{getattr(cls, '__name__', cls)}` is not a type that a model can send",
            "use str, int, float, bool, a list, a dict, a Literal, an Enum, a dataclass or a Pydantic model",
        )
    return shape


def _record_shape(reader: Reader, cls: Any) -> Shape | None:
    hooks = ("__get_pydantic_core_schema__", "__pydantic_validator__", "__get_validators__")
    if any(hasattr(cls, hook) for hook in hooks):
        from hermes._schema.pydantic import pydantic_shape

        return pydantic_shape(reader, cls)
    if hasattr(cls, "__dataclass_fields__"):
        fields = _dataclass_fields(cls)
    elif hasattr(cls, "__required_keys__"):
        fields = _typed_dict_fields(cls)
    elif hasattr(cls, "_field_defaults"):
        fields = [_field(cls, name, cls._field_defaults.get(name, MISSING)) for name in cls._fields]
    else:
        return None
    # Without a docstring of the user's, such a class is given one that only repeats its signature.
    docstring = vars(cls).get("__doc__") or ""
    summary, descriptions = parse_docstring("" if docstring.startswith(f"{cls.__name__}(") else docstring)
    for field in getattr(cls, "__dataclass_fields__", {}).values():
        descriptions.setdefault(field.name, field.metadata.get("description", ""))

    def build() -> Shape:
        return built(record(reader, fields, descriptions), lambda given: cls(**given)).described(summary)

    return reader.named(cls, cls.__name__, build)


def _field(cls: Any, name: str, default: object) -> Field:
    """An inherited field's annotation is read in the module of the class that declared it."""
    owner = next((base for base in cls.__mro__ if name in getattr(base, "__annotations__", ())), cls)
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    nested = {key: value for key, value in vars(owner).items() if isinstance(value, type)}
    annotation = getattr(owner, "__annotations__", {}).get(name, object)
    return Field(name, annotation, {**module, **nested, owner.__name__: owner}, default)


def _dataclass_fields(cls: Any) -> list[Field]:
    import dataclasses
    import inspect

    # The constructor's signature has the InitVars, and lacks the ClassVars and fields with `init=False`.
    accepted = inspect.signature(cls.__init__).parameters
    fields = []
    for field in cls.__dataclass_fields__.values():
        if field.name in accepted:
            fallback = MISSING if field.default_factory is dataclasses.MISSING else UNSTATED
            default = fallback if field.default is dataclasses.MISSING else field.default
            fields.append(_field(cls, field.name, default))
    return fields


def _typed_dict_fields(cls: Any) -> list[Field]:
    fields = []
    for name in cls.__annotations__:
        field = _field(cls, name, MISSING if name in cls.__required_keys__ else UNSTATED)
        # `__required_keys__` overlooks a qualifier inside a string annotation.
        text = getattr(field.annotation, "__forward_arg__", "")
        if "Required[" in text:
            qualifier = special_name(getattr(evaluate(text, field.namespace), "__origin__", None))
            field.required = {"Required": True, "NotRequired": False}.get(qualifier or "", field.required)
        fields.append(field)
    return fields


def _value_shape(cls: Any) -> Shape | None:
    if extends(cls, "enum", "Enum"):
        return choice(list(cls))
    if extends(cls, "datetime", "datetime"):
        return _parsed(_iso_parser(cls), "a date and time such as 2025-01-31T09:30:00", "date-time")
    if extends(cls, "datetime", "date"):
        return _parsed(cls.fromisoformat, "a date such as 2025-01-31", "date")
    if extends(cls, "datetime", "time"):
        return _parsed(_iso_parser(cls), "a time such as 09:30:00", "time")
    if extends(cls, "datetime", "timedelta"):
        return built(SCALARS[float], lambda seconds: cls(seconds=seconds)).described("In seconds.")
    if extends(cls, "uuid", "UUID"):
        return _parsed(cls, "a UUID", "uuid")
    if extends(cls, "decimal", "Decimal"):
        return _decimal(cls)
    if extends(cls, "pathlib", "PurePath"):
        return built(SCALARS[str], cls)
    if cls is bytes:
        return built(SCALARS[str], str.encode)
    return next((built(SCALARS[base], cls) for base in (str, int, float) if issubclass(cls, base)), None)


def _parsed(parse: Callable[[str], Any], wanted: str, format: str) -> Shape:
    def convert(value: Any, coerce: bool) -> Any:
        if isinstance(value, str):
            try:
                return parse(value)
            except ValueError:
                pass
        raise Mismatch.expected(wanted, value)

    return Shape({"type": "string", "format": format}, wanted, convert)


def _iso_parser(cls: Any) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        # Before 3.11, Python reads no "Z", and fractions of only three or six digits.
        whole, dot, rest = text.upper().replace("Z", "+00:00").partition(".")
        zone = rest.lstrip("0123456789")
        fraction = rest.removesuffix(zone).ljust(6, "0")[:6] if dot else ""
        return cls.fromisoformat(whole + dot + fraction + zone)

    return parse


def _decimal(cls: Any) -> Shape:
    def convert(value: Any, coerce: bool) -> Any:
        SCALARS[float].convert(value, coerce)
        return cls(str(value))

    return Shape({"type": "number"}, "a number", convert)
