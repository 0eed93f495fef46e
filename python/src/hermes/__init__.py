"""Write tools and handlers for Hermes."""

# Every run that uses Python waits for this package, and `typing`, `json`, `inspect`, `threading` and
# `traceback` each take longer to import than all of it. So its modules import those only on paths that
# are rare, or that user code reaches by having imported them itself.

from hermes._marks import handler, tool
from hermes._task import Task

__all__ = ["Task", "handler", "tool"]
