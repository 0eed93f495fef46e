"""A user's function as a tool or a handler: what is said of it, and how it is called."""

from __future__ import annotations

from hermes._codec import cut
from hermes._errors import Fault, LoadError
from hermes._plain import as_text
from hermes._schema import Parameters
from hermes._schema.signature import Signature, is_async
from hermes._task import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from hermes._marks import Mark

MAX_RESULT_BYTES = 1 << 20


class Tool:
    def __init__(self, name: str, function: Callable[..., Any], mark: Mark) -> None:
        self.function = function
        self.is_async = is_async(function)
        self._parameters = Parameters(function)
        self.spec: dict[str, Any] = {
            "name": name,
            "description": self._parameters.summary if mark.description is None else mark.description,
            "parameters": self._parameters.schema,
            "read_only": mark.read_only,
        }

    def call(self, params: dict[str, Any]) -> Any:
        positional, named = self._parameters.bind(params.get("arguments") or {})
        return self.function(*positional, **named)

    def answer(self, result: object) -> dict[str, str]:
        return {"content": cut(as_text(result), MAX_RESULT_BYTES)}


class Handler:
    def __init__(self, name: str, function: Callable[..., Any], mark: Mark) -> None:
        signature = Signature(function)
        signature.require_one_result()
        if not signature.takes_one_argument():
            raise LoadError("a handler must take one argument, the task", f"write `def {name}(task):`")
        self.function = function
        self.is_async = is_async(function)
        self.spec: dict[str, Any] = {"name": name, "cache": mark.cache}

    def call(self, params: dict[str, Any]) -> Any:
        opening = params["task"]
        known = {
            key: opening[key] for key in ("id", "agent", "session", "metadata", "params") if key in opening
        }
        return self.function(Task(opening["input"], history=params.get("history"), **known))

    def answer(self, result: object) -> dict[str, str]:
        if result is None:
            message = f"the handler `{self.spec['name']}` returned None"
            raise Fault("failed", message, "end it with `return` and the reply")
        return {"content": as_text(result)}
