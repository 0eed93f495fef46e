"""An agent inside the caller's process."""

from hermes._embedding.agent import Agent
from hermes._embedding.errors import ClosedError, ConfigError, HermesError, InputError, TaskError
from hermes._embedding.stream import Stream

__all__ = ["Agent", "ClosedError", "ConfigError", "HermesError", "InputError", "Stream", "TaskError"]
