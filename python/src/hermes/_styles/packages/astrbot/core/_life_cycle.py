"""What this style's base classes share."""

from __future__ import annotations

from hermes._base import AnyPlugin, Done

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class LifeCycle(AnyPlugin):
    def initialize(self, config: object = None) -> Any:
        return Done()

    def teardown(self) -> Any:
        """Another name for `shutdown`."""
        return Done()
