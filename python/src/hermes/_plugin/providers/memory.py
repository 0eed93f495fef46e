"""Memory: the host reads and appends, and a plugin retrieves and stores whole histories."""

from __future__ import annotations

import _thread

from hermes._errors import Fault
from hermes._plugin.messages import ROLES, as_list, fields_of, text_of, wire_messages
from hermes._plugin.methods import Method, has_method, wrong_result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._plugin.offer import Serve

EVERYTHING = 1_000_000
"""The `limit` for a whole history. With a plugin's default of 100, each append would drop what is older."""


def routes(plugin: object) -> dict[str, Serve]:
    memory = _Memory(plugin)
    return {
        "memory.read": memory.read,
        "memory.append": memory.append,
        "memory.search": memory.search,
        "memory.clear": memory.clear,
    }


class _Memory:
    def __init__(self, plugin: object) -> None:
        self._store = Method(plugin, "store")
        self._retrieve = Method(plugin, "retrieve")
        self._search = Method(plugin, "search") if has_method(plugin, "search") else None
        self._clear = Method(plugin, "clear") if has_method(plugin, "clear") else None
        # Two changes to one session must not overlap. A few locks serve any number of sessions.
        self._locks = [_thread.allocate_lock() for _ in range(32)]

    def read(self, params: dict[str, Any]) -> dict[str, Any]:
        messages = wire_messages(self._history(params["session"]))
        end = max(len(messages) - (params.get("skip") or 0), 0)
        start = 0 if params.get("limit") is None else max(end - params["limit"], 0)
        return {"messages": messages[start:end], "total": len(messages)}

    def append(self, params: dict[str, Any]) -> dict[str, Any]:
        with self._lock_of(params["session"]):
            # As the plugin gave them, so that keys of its own survive.
            history = self._history(params["session"])
            self._replace(params["session"], [*history, *params["messages"]])
        return {"total": sum(1 for message in history if fields_of(message))}

    def search(self, params: dict[str, Any]) -> dict[str, Any]:
        query, session = params["query"], params.get("session")
        if self._search:
            found = _items("search", self._search(query=query, session_id=session))
        elif session is None:
            raise Fault("refused", "the memory plugin has no `search` method", "name a session to search")
        else:
            messages = enumerate(wire_messages(self._history(session)))
            found = [{**m, "position": at} for at, m in messages if query.lower() in m["content"].lower()][
                ::-1
            ]
        hits = [_hit(fields, session) for item in found if (fields := fields_of(item))]
        return {"hits": hits[: params.get("limit")]}

    def clear(self, params: dict[str, Any]) -> dict[str, Any]:
        with self._lock_of(params["session"]):
            if self._clear:
                self._clear(session_id=params["session"])
            else:
                self._replace(params["session"], [])
        return {}

    def _lock_of(self, session: str) -> _thread.LockType:
        return self._locks[hash(session) % len(self._locks)]

    def _history(self, session: str) -> list[Any]:
        return _items("retrieve", self._retrieve(session_id=session, limit=EVERYTHING))

    def _replace(self, session: str, messages: list[Any]) -> None:
        if self._store(session_id=session, messages=messages) is False:
            raise Fault("storage", "the memory plugin's `store` returned False", "see the plugin's log")


def _items(method: str, result: object) -> list[Any]:
    items = as_list(result or [])
    if items is None:
        raise wrong_result(method, result, "a list of messages")
    return items


def _hit(fields: dict[str, Any], searched: str | None) -> dict[str, Any]:
    if isinstance(fields.get("message"), dict):
        fields = {**fields, **fields["message"]}
    hit: dict[str, Any] = {"content": text_of(fields)}
    if session := fields.get("session") or fields.get("session_id") or searched:
        hit["session"] = str(session)
    if role := ROLES.get(str(fields.get("role")).lower()):
        hit["role"] = role
    if type(fields.get("position")) is int and fields["position"] >= 0:
        hit["position"] = fields["position"]
    return hit
