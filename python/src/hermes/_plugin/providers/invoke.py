"""Another plugin's calls to this one's public methods."""

from __future__ import annotations

from hermes._errors import Fault
from hermes._plain import plain
from hermes._plugin.methods import finished, has_method

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._plugin.offer import Serve

_LIFE_CYCLE = ("initialize", "shutdown", "teardown", "get_tools")


def routes(plugin: object) -> dict[str, Serve]:
    def invoke(params: dict[str, Any]) -> dict[str, Any]:
        name = params["method"]
        if name.startswith("_") or name in _LIFE_CYCLE or not has_method(plugin, name):
            raise Fault("not_found", f"the plugin has no method `{name}` that others may call")
        try:
            result = getattr(plugin, name)(*params.get("args") or (), **params.get("kwargs") or {})
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            # The method never began, so the mistake is the caller's.
            raise Fault("input", str(error)) from None
        return {"value": plain(finished(result))}

    return {"plugin.invoke": invoke}
