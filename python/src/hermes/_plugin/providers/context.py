"""A context engine, which decides what the model sees."""

from __future__ import annotations

from hermes._callbacks import current_context
from hermes._plugin.messages import as_list, wire_messages
from hermes._plugin.methods import Method, has_method, wrong_result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._plugin.offer import Serve


def routes(plugin: object) -> dict[str, Serve]:
    return {
        "context.build": _route(plugin, "build_context"),
        "context.compress": _route(plugin, "compress_context"),
    }


def _route(plugin: object, name: str) -> Serve:
    method = Method(plugin, name) if has_method(plugin, name) else None

    def serve(params: dict[str, Any]) -> dict[str, Any]:
        result = method(messages=params["messages"], context=current_context()) if method else None
        if result is None:
            return {"messages": None}
        messages = wire_messages(as_list(result) or [])
        if not messages:
            raise wrong_result(name, result, "None or a list of at least one message")
        return {"messages": messages}

    return serve
