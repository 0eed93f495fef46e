"""JSON text, through the C half of the `json` package: the Python half would bring `re` and `enum`."""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

MAX_DEPTH = 127
_LARGEST_NUMBER = 1.7976931348623157e308


def _refuse(value: object) -> NoReturn:
    raise ValueError(f"{value!r} is not JSON")


class _ScannerSettings:
    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = float
    parse_constant = staticmethod(_refuse)


_native: Any = _json
_scan = _native.make_scanner(_ScannerSettings)
# The arguments: cycle markers, default, string encoder, indent, separators, sort keys, skip keys, allow NaN.
_write = _native.make_encoder(None, _refuse, _json.encode_basestring, None, ": ", ", ", False, False, False)


def decode(text: str) -> Any:
    """Raises `ValueError` unless the text is one JSON value."""
    text = text.strip()
    try:
        value, end = _scan(text, 0)
    except Exception:  # Without `json.decoder` loaded, what the scanner raises differs between versions.
        raise ValueError("not JSON") from None
    if end != len(text):
        raise ValueError("more than one JSON value")
    return value


def encode(value: object) -> str:
    """One line of JSON, for a value that `hermes._plain.plain` would leave as it is."""
    return "".join(_write(value, 0))


def flaw_in(value: object) -> str | None:
    """What the host's parser would refuse in a plain value, though Python would write it."""
    level, depth = [value], 0
    while level:
        depth += 1
        inner: list[object] = []
        for item in level:
            if isinstance(item, (dict, list, tuple)):
                if depth > MAX_DEPTH:
                    return f"is nested more than {MAX_DEPTH} levels deep"
                inner += item.values() if isinstance(item, dict) else item
            elif isinstance(item, (int, float)) and not abs(item) <= _LARGEST_NUMBER:
                return "has a number too large for a double"
        level = inner
    return None


def cut(text: str, limit: int) -> str:
    """At most `limit` bytes of the text, and then a note if there was more."""
    if len(text) * 4 <= limit:
        return text
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return f"{data[:limit].decode(errors='ignore')}\n[cut at {limit} of {len(data)} bytes]"
