"""The decorators. They only mark a function: the worker reads the mark when it loads the module."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    Function = TypeVar("Function", bound=Callable[..., Any])


class Mark:
    """What a decorator was told. A function with no decorator gets these defaults."""

    def __init__(
        self,
        name: str | None = None,
        description: str | None = None,
        read_only: bool = False,
        cache: bool = True,
    ) -> None:
        for option, text in (("name", name), ("description", description)):
            if text is not None and not isinstance(text, str):
                raise TypeError(f"{option} must be a string, not {type(text).__name__}")
        self.name = name
        self.description = description
        self.read_only = bool(read_only)
        self.cache = bool(cache)


def mark_of(value: object, kind: str) -> Mark | None:
    """The mark that `@tool` or `@handler`, as `kind` says, left on a value."""
    try:
        mark = getattr(value, f"__hermes_{kind}__", None)
    except Exception:  # Lazy proxies, such as Flask's `request`, raise on any attribute.
        return None
    return mark if isinstance(mark, Mark) else None


if TYPE_CHECKING:

    @overload
    def tool(
        function: Function, /, *, name: str | None = ..., description: str | None = ..., read_only: bool = ...
    ) -> Function: ...
    @overload
    def tool(
        function: str | None = ...,
        /,
        *,
        name: str | None = ...,
        description: str | None = ...,
        read_only: bool = ...,
    ) -> Callable[[Function], Function]: ...


def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
) -> Any:
    """Offer a function to the model. Its signature and docstring become the tool's schema.

    Args:
        name: What the model calls it, if not the function's name. `@tool("name")` says the same.
        description: What the model reads, in place of the docstring.
        read_only: The tool changes nothing, so a task that ran it may be cached.
    """
    if isinstance(function, str):
        function, name = None, function
    return _decorate(function, "tool", Mark(name, description, read_only=read_only))


if TYPE_CHECKING:

    @overload
    def handler(function: Function, /, *, name: str | None = ..., cache: bool = ...) -> Function: ...
    @overload
    def handler(
        function: str | None = ..., /, *, name: str | None = ..., cache: bool = ...
    ) -> Callable[[Function], Function]: ...


def handler(function: Any = None, /, *, name: str | None = None, cache: bool = True) -> Any:
    """Let a function answer tasks in place of the model. It gets a `Task` and returns the reply.

    Args:
        name: What router rules call it, if not the function's name. `@handler("name")` says the same.
        cache: Whether a cached reply may stand in for running it again, where `task.cache` is on.
    """
    if isinstance(function, str):
        function, name = None, function
    return _decorate(function, "handler", Mark(name, cache=cache))


def _decorate(function: Any, kind: str, mark: Mark) -> Any:
    if function is None:
        return lambda function: _decorate(function, kind, mark)
    if not callable(function):
        raise TypeError(f"@{kind} goes on a function, not on {type(function).__name__}")
    try:
        # An attribute, so that `functools.wraps` carries it to an outer decorator's wrapper.
        setattr(function, f"__hermes_{kind}__", mark)
    except AttributeError:  # Bound methods and built-in functions take no attributes.
        from functools import partial, update_wrapper

        return _decorate(update_wrapper(partial(function), function), kind, mark)
    return function
