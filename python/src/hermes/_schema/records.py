"""Objects with named fields: a function's parameters, a dataclass, a TypedDict."""

from __future__ import annotations

from hermes._errors import LoadError, closest
from hermes._plain import extends, plain
from hermes._schema.shapes import NULL_SCHEMA, Mismatch, Shape, unquoted, without_null

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._schema.annotations import Reader
    from hermes._schema.shapes import Path

MISSING = object()
"""The default of a field that must be given."""
UNSTATED = object()
"""The default of a field that may be left out, where there is no value to show the model."""


class Field:
    """`namespace` holds the names that the annotation may use, should it be a string."""

    def __init__(self, name: str, annotation: Any, namespace: dict[str, Any], default: Any = MISSING) -> None:
        self.name = name
        self.annotation = annotation
        self.namespace = namespace
        self.default = default
        # `days: int = pydantic.Field(3)` keeps the real default inside, where a call wouldn't find it.
        self.pydantic_info: Any = None
        if type(default).__name__ == "FieldInfo":
            from hermes._schema.pydantic import default_in

            self.pydantic_info, self.default = default, default_in(default)
        self.required = self.default is MISSING


def record(
    reader: Reader, fields: list[Field], descriptions: dict[str, str], extras: Field | None = None
) -> Shape:
    """Converts to a dict of the fields that were given. `extras` takes any others."""
    shapes = {
        field.name: _shape_of(reader, field).described(descriptions.get(field.name)) for field in fields
    }
    extra_shape = _shape_of(reader, extras) if extras else None
    required = [field.name for field in fields if field.required]
    null_means_default = {
        f.name for f in fields if not f.required and not _offers_null(shapes[f.name].schema)
    }
    pydantic_defaults = {f.name: f.pydantic_info for f in fields if f.pydantic_info and not f.required}

    def convert(value: Any, coerce: bool) -> dict[str, Any]:
        given = unquoted(value, coerce)
        if not isinstance(given, dict):
            raise Mismatch.expected("an object", value)
        converted = {}
        faults: list[tuple[Path, str]] = []
        for name, item in given.items():
            shape = shapes.get(name, extra_shape)
            if shape is None:
                faults.append(((name,), _unknown(name, list(shapes))))
            elif item is not None or name not in null_means_default:
                try:
                    converted[name] = shape.convert(item, coerce)
                except Mismatch as mismatch:
                    faults += mismatch.under(name)
        faults += [
            ((name,), f"missing; expected {shapes[name].wanted}") for name in required if name not in given
        ]
        if faults:
            raise Mismatch(faults)
        for name, info in pydantic_defaults.items():
            if name not in converted:
                converted[name] = info.default_factory() if info.default_factory else info.default
        return converted

    schema: dict[str, Any] = {
        "type": "object",
        "properties": {
            field.name: with_default(shapes[field.name].schema, field.default) for field in fields
        },
    }
    if required:
        schema["required"] = required
    if extra_shape:
        schema["additionalProperties"] = extra_shape.schema or True
    return Shape(schema, "an object", convert)


def with_default(schema: dict[str, Any], default: object) -> dict[str, Any]:
    """States a default where that tells the model something."""
    if default is None:
        return without_null(schema)
    if isinstance(default, (str, int, float)) or extends(type(default), "enum", "Enum"):
        value = plain(default)
        if value is not None:
            return {**schema, "default": value}
    return schema


def _shape_of(reader: Reader, field: Field) -> Shape:
    try:
        if field.pydantic_info:
            return reader.annotated(field.annotation, [field.pydantic_info], field.namespace)
        return reader.shape(field.annotation, field.namespace)
    except LoadError as error:
        raise LoadError(f"in `{field.name}`, {error.message}", error.remedy) from None


def _offers_null(schema: dict[str, Any]) -> bool:
    return NULL_SCHEMA in schema.get("anyOf", ()) or None in schema.get("enum", ())


def _unknown(name: str, known: list[str]) -> str:
    if guess := closest(name, known):
        return f"unknown; did you mean `{guess}`?"
    return f"unknown; the names are {', '.join(known)}" if known else "unknown; send an empty object"
