"""From a function's signature and docstring to a JSON Schema, and from JSON arguments back to a call."""

from __future__ import annotations

from hermes._errors import Fault
from hermes._schema.annotations import Reader
from hermes._schema.docstring import parse_docstring
from hermes._schema.records import record
from hermes._schema.shapes import Mismatch
from hermes._schema.signature import Signature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Parameters:
    """Raises `LoadError` for a signature that can't be a schema."""

    def __init__(self, function: Callable[..., Any]) -> None:
        signature = Signature(function)
        signature.require_one_result()
        self.summary, descriptions = parse_docstring(signature.docstring)
        reader = Reader()
        self._shape = record(reader, signature.fields, descriptions, signature.extras)
        self._positional_only = signature.fields[: signature.positional_only]
        definitions = {"$defs": reader.definitions} if reader.definitions else {}
        self.schema = _within_range({**self._shape.schema, **definitions})

    def bind(self, arguments: object) -> tuple[list[Any], dict[str, Any]]:
        """The call's positional and named arguments. Raises a `Fault` that tells the model what to mend."""
        try:
            named = self._shape.convert(arguments, True)
        except Mismatch as mismatch:
            raise Fault("input", mismatch.explain()) from None
        return [named.pop(field.name, field.default) for field in self._positional_only], named


def _within_range(schema: Any) -> Any:
    """The host refuses a whole line for one number that a float can't hold, so those are sent as text."""
    if isinstance(schema, dict):
        return {key: _within_range(value) for key, value in schema.items()}
    if isinstance(schema, list):
        return [_within_range(value) for value in schema]
    return str(schema) if isinstance(schema, int) and abs(schema) > 1e308 else schema
