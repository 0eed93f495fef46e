"""`from hermes_agent.tools import tool` is `from hermes import tool`."""

from hermes import tool

__all__ = ["tool"]
