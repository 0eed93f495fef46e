"""An observer, which is told of every event."""

from __future__ import annotations

from hermes._callbacks import current_context
from hermes._errors import Fault
from hermes._plugin.methods import Method

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._plugin.offer import Serve


def routes(plugin: object) -> dict[str, Serve]:
    method = Method(plugin, "on_event")

    def deliver(params: dict[str, Any]) -> dict[str, Any]:
        for event in params["events"]:
            try:
                method(event=event, context=current_context())
            except Fault:
                raise  # The call was cancelled.
            except Exception:
                import logging

                logging.getLogger("plugin").exception("on_event failed for a `%s` event", event.get("type"))
        return {}

    return {"observer.events": deliver}
