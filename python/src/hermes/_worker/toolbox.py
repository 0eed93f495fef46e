"""The service for a project's own tools and handlers."""

from __future__ import annotations

import os
import sys

from hermes._errors import Fault
from hermes._loading import Catalog
from hermes._loading.project import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from hermes._worker.call import Target


class Toolbox:
    background_method: str | None = None
    shutdown: Callable[[], None] | None = None

    def __init__(self) -> None:
        self._tools = Catalog("tool")
        self._handlers = Catalog("handler")

    def initialize(self, config: dict[str, Any]) -> dict[str, Any]:
        project = Project(config.get("root") or os.getcwd())
        self._tools.load(project, config.get("tools") or [])
        self._handlers.load(project, config.get("handlers") or [])
        version = sys.version.split()[0]
        return {
            "name": "python",
            "version": version,
            "tools": [tool.spec for tool in self._tools.functions.values()],
            "handlers": [handler.spec for handler in self._handlers.functions.values()],
            "problems": self._tools.problems + self._handlers.problems,
            "info": {"python": version, "executable": sys.executable},
        }

    def target(self, method: str, params: dict[str, Any]) -> Target:
        catalog = {"tool.call": self._tools, "handler.call": self._handlers}.get(method)
        if catalog is None:
            raise Fault("not_found", f"no method is named {method}")
        function = catalog.functions.get(params.get("name", ""))
        if function is None:
            raise Fault("not_found", f"no {catalog.kind} is named {params.get('name')}")
        return function
