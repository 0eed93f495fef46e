"""A shape is a type's schema together with the conversion that enforces it, so the two can't drift apart."""

from __future__ import annotations

from hermes._codec import decode, encode
from hermes._plain import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    Path = tuple[str | int, ...]

_MAX_FAULTS_SHOWN = 10
NULL_SCHEMA = {"type": "null"}


class Mismatch(Exception):
    """Everything that is wrong with a value, each with the path to its place."""

    def __init__(self, faults: list[tuple[Path, str]]) -> None:
        self.faults = faults

    @classmethod
    def expected(cls, wanted: str, value: object) -> Mismatch:
        shown = encode(plain(value))
        return cls([((), f"expected {wanted}, got {shown if len(shown) <= 80 else shown[:80] + '...'}")])

    def under(self, key: str | int) -> list[tuple[Path, str]]:
        return [((key, *path), text) for path, text in self.faults]

    def explain(self) -> str:
        lines = []
        for path, text in self.faults[:_MAX_FAULTS_SHOWN]:
            place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:]
            lines.append(f"argument `{place}`: {text}" if place else f"arguments: {text}")
        if len(self.faults) > len(lines):
            lines.append(f"and {len(self.faults) - len(lines)} more")
        return "\n".join(lines)


class Shape:
    """
    Attributes:
        wanted: What fits, in words: "an integer".
        convert: Makes the Python value from the JSON one, or raises `Mismatch`. Its second argument
            allows the coercions that lose nothing, such as "3" for 3.
    """

    def __init__(self, schema: dict[str, Any], wanted: str, convert: Callable[[Any, bool], Any]) -> None:
        self.schema = schema
        self.wanted = wanted
        self.convert = convert

    def described(self, description: str | None) -> Shape:
        if not description:
            return self
        return Shape({**self.schema, "description": description}, self.wanted, self.convert)


def unquoted(value: Any, coerce: bool) -> Any:
    """Small models often send JSON text in place of the value that it spells."""
    if coerce and isinstance(value, str):
        try:
            return decode(value)
        except ValueError:
            pass
    return value


def _string(value: Any, coerce: bool) -> str:
    # Not floats: 3.10 has already become 3.1.
    if isinstance(value, str) or (coerce and type(value) is int):
        return str(value)
    raise Mismatch.expected("a string", value)


def _number_in(value: Any, coerce: bool) -> int | float | None:
    if coerce and isinstance(value, str):
        for parse in (int, float):
            try:
                return _number_in(parse(value), False)
            except ValueError:
                pass
    return value if type(value) in (int, float) and abs(value) < 1e308 else None


def _integer(value: Any, coerce: bool) -> int:
    number = value if type(value) is int else _number_in(value, coerce)
    if isinstance(number, int):
        return number
    # Past 2**53 a float may have been rounded from what the model wrote.
    if coerce and number is not None and number.is_integer() and abs(number) < 2**53:
        return int(number)
    raise Mismatch.expected("an integer", value)


def _float(value: Any, coerce: bool) -> float:
    number = _number_in(value, coerce)
    if number is None:
        raise Mismatch.expected("a number", value)
    return float(number)


def _boolean(value: Any, coerce: bool) -> bool:
    if isinstance(value, bool):
        return value
    spelling = str(value).strip().lower()
    if coerce and spelling in ("true", "false", "1", "0"):
        return spelling in ("true", "1")
    raise Mismatch.expected("true or false", value)


def _null(value: Any, coerce: bool) -> None:
    if unquoted(value, coerce) is not None:
        raise Mismatch.expected("null", value)


ANY = Shape({}, "any value", lambda value, coerce: value)
NULL = Shape(NULL_SCHEMA, "null", _null)
SCALARS: dict[type, Shape] = {
    str: Shape({"type": "string"}, "a string", _string),
    int: Shape({"type": "integer"}, "an integer", _integer),
    float: Shape({"type": "number"}, "a number", _float),
    bool: Shape({"type": "boolean"}, "true or false", _boolean),
    type(None): NULL,
}


def built(shape: Shape, build: Callable[[Any], Any]) -> Shape:
    """Passes the converted value to a constructor, which may refuse it with a `ValueError`."""

    def convert(value: Any, coerce: bool) -> Any:
        converted = shape.convert(value, coerce)
        try:
            return build(converted)
        except (ValueError, OverflowError) as error:
            raise Mismatch([((), str(error))]) from None

    return Shape(shape.schema, shape.wanted, convert)


def choice(options: Sequence[Any]) -> Shape:
    """A literal's values, or an enum's members."""
    values = [plain(option) for option in options]
    wanted = "one of " + ", ".join(encode(value) for value in values)
    types = {type(value) for value in values}
    scalar = SCALARS.get(types.pop(), ANY) if len(types) == 1 else ANY

    def convert(value: Any, coerce: bool) -> Any:
        for option, spelling in zip(options, values):
            if spelling == value and isinstance(spelling, bool) == isinstance(value, bool):
                return option
        near = [
            option
            for option, spelling in zip(options, values)
            if str(value).lower() in (str(spelling).lower(), str(getattr(option, "name", spelling)).lower())
        ]
        if coerce and len(near) == 1:
            return near[0]
        raise Mismatch.expected(wanted, value)

    return Shape({**scalar.schema, "enum": values}, wanted, convert)


def _convert_each(parts: Iterable[tuple[str | int, Shape, Any]], coerce: bool) -> list[Any]:
    converted, faults = [], []
    for key, shape, value in parts:
        try:
            converted.append(shape.convert(value, coerce))
        except Mismatch as mismatch:
            faults += mismatch.under(key)
    if faults:
        raise Mismatch(faults)
    return converted


def array(item: Shape, build: Callable[[list[Any]], Any]) -> Shape:
    def convert(value: Any, coerce: bool) -> Any:
        items = unquoted(value, coerce)
        if not isinstance(items, list):
            raise Mismatch.expected("an array", value)
        converted = _convert_each(((at, item, each) for at, each in enumerate(items)), coerce)
        try:
            return build(converted)
        except TypeError:  # A set can't hold lists or dicts.
            raise Mismatch.expected("an array of simple values", value) from None

    return Shape({"type": "array", "items": item.schema}, "an array", convert)


def fixed_tuple(parts: list[Shape]) -> Shape:
    wanted = f"an array of {len(parts)} items"

    def convert(value: Any, coerce: bool) -> tuple[Any, ...]:
        items = unquoted(value, coerce)
        if not isinstance(items, list) or len(items) != len(parts):
            raise Mismatch.expected(wanted, value)
        return tuple(_convert_each(zip(range(len(parts)), parts, items), coerce))

    return Shape(tuple_schema([part.schema for part in parts]), wanted, convert)


def tuple_schema(parts: list[dict[str, Any]]) -> dict[str, Any]:
    # Some model servers refuse an array that has no `items`, even beside `prefixItems`.
    schema = {"type": "array", "items": _any_of(parts), "minItems": len(parts), "maxItems": len(parts)}
    if any(part != parts[0] for part in parts):
        schema["prefixItems"] = parts
    return schema


def mapping(key: Shape, item: Shape) -> Shape:
    def convert(value: Any, coerce: bool) -> Any:
        items = unquoted(value, coerce)
        if not isinstance(items, dict):
            raise Mismatch.expected("an object", value)
        # JSON's keys are always strings, whatever they stand for.
        keys = _convert_each(((name, key, name) for name in items), True)
        return dict(zip(keys, _convert_each(((name, item, each) for name, each in items.items()), coerce)))

    schema: dict[str, Any] = {"type": "object"}
    if item.schema:
        schema["additionalProperties"] = item.schema
    if key.schema.get("type") == "string" and "enum" in key.schema:
        schema["propertyNames"] = {"enum": key.schema["enum"]}
    return Shape(schema, "an object", convert)


def union(members: list[Shape]) -> Shape:
    wanted = " or ".join(dict.fromkeys(member.wanted for member in members))
    # A float would take an integer that another member keeps exact.
    in_turn = sorted(members, key=lambda member: member is SCALARS[float])

    def convert(value: Any, coerce: bool) -> Any:
        # A member that fits as it stands beats an earlier one that needs coercion.
        for coercing in (False, True) if coerce else (False,):
            failures = []
            for member in in_turn:
                try:
                    return member.convert(value, coercing)
                except Mismatch as mismatch:
                    if member is not NULL:
                        failures.append(mismatch)
        # Faults inside a value mean that its outline fitted, so that member is the one that was meant.
        meant = [failure for failure in failures if len(failures) == 1 or failure.faults[0][0]]
        if meant:
            raise min(meant, key=lambda failure: len(failure.faults))
        raise Mismatch.expected(wanted, value)

    return Shape(_any_of([member.schema for member in members]), wanted, convert)


def _any_of(schemas: list[dict[str, Any]]) -> dict[str, Any]:
    flat = [each for schema in schemas for each in (schema["anyOf"] if [*schema] == ["anyOf"] else [schema])]
    distinct = [schema for at, schema in enumerate(flat) if schema not in flat[:at]]
    if not distinct or {} in distinct:
        return {}
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """Where leaving a property out means None, the schema need not offer null as well."""
    if NULL_SCHEMA not in schema.get("anyOf", ()):
        return schema
    rest = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
    return {**_any_of([member for member in schema["anyOf"] if member != NULL_SCHEMA]), **rest}
