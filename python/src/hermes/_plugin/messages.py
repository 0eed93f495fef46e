"""Turns what plugins call a chat message into one that the host accepts."""

from __future__ import annotations

from hermes._codec import decode
from hermes._plain import as_text, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


def as_list(value: Any) -> list[Any] | None:
    """None for what is no collection of items."""
    is_collection = hasattr(value, "__iter__") and not isinstance(value, (str, bytes, dict))
    return list(value) if is_collection else None


def fields_of(value: Any) -> dict[str, Any] | None:
    """A message's fields, be it a dict, an object, a text or the JSON in which it was stored."""
    data = plain(value)
    if isinstance(data, dict):
        return data
    if hasattr(value, "content"):
        return {"role": plain(getattr(value, "role", None)), "content": plain(value.content)}
    if not isinstance(value, (str, bytes)):
        return None
    stored = _parsed(data)
    return stored if isinstance(stored, dict) and "role" in stored else {"content": data}


def wire_messages(values: Iterable[Any]) -> list[dict[str, Any]]:
    """What is no message at all is left out."""
    return [wire_message(fields) for value in values if (fields := fields_of(value))]


def wire_message(fields: dict[str, Any]) -> dict[str, Any]:
    role = ROLES.get(str(fields.get("role")).lower(), "user")
    message: dict[str, Any] = {"role": role, "content": text_of(fields)}
    if role == "assistant" and (calls := wire_tool_calls(fields.get("tool_calls"))):
        message["tool_calls"] = calls
    if role == "tool" and fields.get("tool_call_id") is not None:
        message["tool_call_id"] = str(fields["tool_call_id"])
    if role == "tool" and fields.get("is_error"):
        message["is_error"] = True
    state = fields.get("provider_state")
    if isinstance(state, dict) and isinstance(state.get("origin"), str) and "data" in state:
        message["provider_state"] = state
    return message


def text_of(fields: dict[str, Any]) -> str:
    content = fields.get("content", fields.get("text"))
    if isinstance(content, list):
        parts = [part.get("text") if isinstance(part, dict) else part for part in content]
        return "\n".join(as_text(part) for part in parts if part is not None)
    return "" if content is None else as_text(content)


def wire_tool_calls(values: object) -> list[dict[str, Any]]:
    """Takes OpenAI's shape too. An id that is missing or used twice is made up."""
    calls: dict[str, dict[str, Any]] = {}
    for value in values if isinstance(values, list) else ():
        if not isinstance(value, dict):
            continue
        function = value["function"] if isinstance(value.get("function"), dict) else value
        if not function.get("name"):
            continue
        id = str(value.get("id") or f"call_{len(calls) + 1}")
        while id in calls:
            id += "_"
        given = function.get("arguments") or {}
        arguments = _parsed(given) if isinstance(given, str) else given
        call = calls[id] = {"id": id, "name": str(function["name"]), "arguments": arguments}
        if not isinstance(arguments, dict):
            call.update(arguments={}, fault=f"the arguments are not a JSON object: {as_text(given)[:200]}")
        elif isinstance(value.get("fault"), str):
            call["fault"] = value["fault"]
    return list(calls.values())


def _parsed(text: str) -> Any:
    try:
        return plain(decode(text))
    except ValueError:
        return None
