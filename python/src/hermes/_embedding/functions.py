"""Gathers the tools and handlers that the calling process offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from hermes._embedding.errors import ConfigError
from hermes._errors import LoadError, describe
from hermes._functions import Handler, Tool
from hermes._marks import Mark, mark_of
from hermes._schema.signature import unwrap

Function = Callable[..., Any]


def gather(
    kind: str, listed: Iterable[Function] | None, namespace: Mapping[str, object]
) -> dict[str, Tool | Handler]:
    """The listed functions, or with no list the marked ones in `namespace`. `kind` is "tool" or "handler"."""
    if listed is None:
        named = _marked(kind, namespace)
    elif isinstance(listed, Iterable) and not isinstance(listed, (str, Mapping)):
        named = [(_name(kind, function, None), function) for function in listed]
    else:
        message = f"`{kind}s` must be a list of functions, not {type(listed).__name__}"
        raise ConfigError("config", message, f"write `{kind}s=[first, second]`")
    gathered: dict[str, Tool | Handler] = {}
    for name, function in named:
        if name not in gathered:
            gathered[name] = _build(kind, name, function)
        elif unwrap(gathered[name].function) != unwrap(function):
            remedy = f'rename one, as in `@{kind}(name="...")`'
            raise ConfigError("config", f"two {kind}s are named `{name}`", remedy)
    return gathered


def _marked(kind: str, namespace: Mapping[str, Any]) -> list[tuple[str, Any]]:
    marked = [(variable, value) for variable, value in namespace.items() if mark_of(value, kind)]
    named = {variable: (_name(kind, value, variable), value) for variable, value in marked}
    # `cached = lru_cache(get_weather)` has a copy of the mark, but `get_weather` is the tool.
    return [pair for variable, pair in named.items() if variable == pair[0] or pair[0] not in named]


def _name(kind: str, function: object, variable: str | None) -> str:
    if not callable(function):
        message = f"a {kind} must be a function, and {function!r} is none"
        raise ConfigError("config", message, "pass the function itself, not its name or its result")
    own = getattr(function, "__name__", "")
    name = (mark_of(function, kind) or Mark()).name or (own if own.isidentifier() else variable)
    if not name:
        remedy = f'name it, as in `{kind}(function, name="...")`'
        raise ConfigError("config", f"the {kind} {function!r} has no name", remedy)
    return name


def _build(kind: str, name: str, function: Function) -> Tool | Handler:
    mark = mark_of(function, kind) or Mark()
    try:
        return Tool(name, function, mark) if kind == "tool" else Handler(name, function, mark)
    except LoadError as error:
        reason, remedy = error.message, error.remedy
    except Exception as error:  # Annotations are arbitrary objects.
        reason, remedy = describe(error), "give its parameters simpler annotations"
    raise ConfigError("config", f"`{name}` can't be a {kind}: {reason}", remedy)
