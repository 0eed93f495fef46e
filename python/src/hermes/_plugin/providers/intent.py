"""An intent classifier, which picks a rule of the router."""

from __future__ import annotations

from hermes._callbacks import current_context
from hermes._errors import Fault
from hermes._plain import plain
from hermes._plugin.methods import Method, wrong_result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._plugin.offer import Serve


def routes(plugin: object) -> dict[str, Serve]:
    method = Method(plugin, "classify_intent")

    def classify(params: dict[str, Any]) -> dict[str, Any]:
        names = [rule["name"] for rule in params["rules"]]
        result = method(text=params["text"], rules=params["rules"], context=current_context())
        name = plain(result["name"] if isinstance(result, dict) and "name" in result else result)
        if name is not None and not isinstance(name, str):
            raise wrong_result("classify_intent", result, "a rule's name or None")
        if name and name not in names:
            message = f"`classify_intent` chose `{name}`, which is not a rule"
            raise Fault("failed", message, f"return None or one of: {', '.join(names)}")
        return {"rule": name or None}

    return {"intent.classify": classify}
