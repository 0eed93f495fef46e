"""Pydantic 1 and 2 validate their own types. Their schemas are brought into the same compact form as ours."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated, Any

from hermes._codec import encode
from hermes._errors import LoadError, describe
from hermes._plain import plain
from hermes._schema.records import MISSING, UNSTATED, with_default
from hermes._schema.shapes import Mismatch, Shape, tuple_schema, unquoted

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from hermes._schema.annotations import Namespace, Reader
    from hermes._schema.shapes import Path

_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "not", "contains", "contentSchema")
_LIST_OF_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems", "items")
_MAP_OF_SCHEMAS = ("properties", "patternProperties")
# A discriminator points into `$defs`, which inlining takes away.
_DROPPED = ("title", "discriminator", "$defs", "definitions", "default")
# A bound is None where it was infinite.
_SAYS_NOTHING = [
    ("description", "An enumeration."),
    *((bound, None) for bound in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")),
]


def default_in(info: Any) -> object:
    """The default that a `pydantic.Field(...)` holds."""
    if info.default_factory:
        return UNSTATED
    return MISSING if info.default is ... or "Undefined" in type(info.default).__name__ else info.default


def constrained_shape(
    reader: Reader, annotation: Any, metadata: Sequence[Any], namespace: Namespace
) -> Shape:
    """For `Annotated[int, Field(ge=1)]`."""
    if "pydantic" not in sys.modules:
        return reader.shape(annotation, namespace)
    return pydantic_shape(reader, Annotated[(annotation, *metadata)])


def pydantic_shape(reader: Reader, annotation: Any) -> Shape:
    try:
        schema, validate = _adapt(annotation)
    except Exception as error:
        reason = describe(error).splitlines()[0]
        remedy = "give every field a type that JSON can hold"
        raise LoadError(f"Pydantic can't make a schema: {reason}", remedy) from None
    compact = _Compactor(reader, plain(schema)).compact(plain(schema))
    kind = compact.get("type", "object" if "$ref" in compact else "value")

    def convert(value: Any, coerce: bool) -> Any:
        value = unquoted(value, coerce and kind in ("object", "array"))
        try:
            return validate(value)
        except ValueError as error:
            if not hasattr(error, "errors"):
                raise
            faults = [(tuple(k for k in e["loc"] if k != "__root__"), e["msg"]) for e in error.errors()]
        # A null that was refused may stand for the field's default.
        mended = plain(value)
        if coerce and sum(_drop_null(mended, path) for path, _ in faults):
            return convert(mended, coerce)
        raise Mismatch(faults)

    return Shape(compact, f"{'an' if kind[0] in 'aio' else 'a'} {kind}", convert)


def _drop_null(value: Any, path: Path) -> bool:
    """Removes the property at `path`, if it is null."""
    try:
        for key in path[:-1]:
            value = value[key]
        if isinstance(value, dict) and value[path[-1]] is None:
            del value[path[-1]]
            return True
    except (LookupError, TypeError):  # Pydantic's paths also name the members of unions.
        pass
    return False


def _adapt(annotation: Any) -> tuple[dict[str, Any], Callable[[Any], Any]]:
    if hasattr(annotation, "__config__") and hasattr(annotation, "parse_obj"):  # A model of version 1
        return annotation.schema(), annotation.parse_obj
    pydantic = __import__("pydantic")
    if hasattr(pydantic, "TypeAdapter"):
        adapter = pydantic.TypeAdapter(annotation)
        # As JSON, since a strict model takes a date from a JSON string but not from a Python one.
        return adapter.json_schema(), lambda value: adapter.validate_json(encode(plain(value)))
    # Version 1 validates only models.
    inner, metadata = getattr(annotation, "__origin__", annotation), getattr(annotation, "__metadata__", ())
    info = next((item for item in metadata if type(item).__name__ == "FieldInfo"), ...)
    model = pydantic.create_model("Value", __root__=(inner, info))
    return model.schema(), lambda value: model(__root__=value).__root__


class _Compactor:
    def __init__(self, reader: Reader, root: dict[str, Any]) -> None:
        self._reader = reader
        self._definitions = root.get("$defs") or root.get("definitions") or {}

    def compact(self, schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema
        result: dict[str, Any] = {}
        for keyword, value in schema.items():
            if keyword == "$ref":
                result = {**self._follow(value.rpartition("/")[2]), **result}
            elif keyword == "allOf" and len(value) == 1:
                result = {**self.compact(value[0]), **result}
            elif keyword in _LIST_OF_SCHEMAS and isinstance(value, list):
                result[keyword] = [self.compact(member) for member in value]
            elif keyword in _MAP_OF_SCHEMAS:
                result[keyword] = {name: self.compact(member) for name, member in value.items()}
            elif keyword in _ONE_SCHEMA:
                result[keyword] = self.compact(value)
            elif keyword not in _DROPPED and (keyword, value) not in _SAYS_NOTHING:
                result[keyword] = value
        if result.get("type") == "array":
            parts = result.pop("prefixItems", None) or result.setdefault("items", {})
            if isinstance(parts, list):
                result.update(tuple_schema(parts))
        return with_default(result, schema.get("default", UNSTATED))

    def _follow(self, name: str) -> dict[str, Any]:
        definition = self._definitions[name]

        def build() -> Shape:
            return Shape(self.compact(definition), name, lambda value, coerce: value)

        return self._reader.named((name, encode(definition)), name, build).schema
