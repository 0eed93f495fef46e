"""Calls a plugin's methods however they are written: sync or async, with all their parameters or fewer."""

from __future__ import annotations

from hermes._base import Done
from hermes._errors import Fault
from hermes._host import current_host
from hermes._plain import extends
from hermes._schema.signature import METHOD, Signature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CONFIG_NAMES = ("config", "settings", "cfg", "conf", "configuration", "manifest", "options", "plugin_config")


def has_method(plugin: object, name: str) -> bool:
    """A `__getattr__` that answers to every name does not count."""
    is_written = hasattr(type(plugin), name) or name in getattr(plugin, "__dict__", ())
    return is_written and callable(getattr(plugin, name, None))


def finished(result: Any) -> Any:
    """The result of a call that may have been async."""
    if type(result) is Done:  # No reason to start an event loop.
        return None
    return current_host().run(result) if hasattr(type(result), "__await__") else result


def written_function(function: Any) -> Any:
    """The function that the user wrote, beneath any decorators, partials and binding."""
    if extends(type(function), "functools", "partial"):
        return written_function(function.func)
    if isinstance(function, (METHOD, staticmethod, classmethod)):
        return written_function(function.__func__)
    inner = getattr(function, "__dict__", {}).get("__wrapped__")
    return function if inner is None else written_function(inner)


def wrong_result(method: str, result: object, wanted: str) -> Fault:
    return Fault("failed", f"`{method}` returned {type(result).__name__}, not {wanted}", f"return {wanted}")


class Method:
    """Gives a method the offered arguments that it takes: by name where that matches, else in order."""

    def __init__(self, plugin: object, name: str) -> None:
        self._function = getattr(plugin, name)
        self._signature = Signature(self._function)

    def __call__(self, **offered: object) -> Any:
        signature = self._signature
        names = [field.name for field in signature.fields]
        unclaimed = [name for name in offered if name not in names]
        positional, named = [], {}
        for index, field in enumerate(signature.fields):
            if index >= signature.positional:
                if field.name in offered:
                    named[field.name] = offered[field.name]
            elif field.name in offered:
                positional.append(offered[field.name])
            elif unclaimed:
                positional.append(offered[unclaimed.pop(0)])
            elif field.required:
                break  # Python's own error names what is missing.
            else:
                positional.append(field.default)
        if signature.has_varargs:
            positional += [offered[name] for name in unclaimed]
        elif signature.extras:
            named.update({name: offered[name] for name in unclaimed})
        return finished(self._function(*positional, **named))


def config_parameter(function: Any) -> str | None:
    """The name by which a constructor, a factory or `initialize` takes the config; "" if by position."""
    if isinstance(function, type):
        constructors = [vars(cls)["__init__"] for cls in function.__mro__ if "__init__" in vars(cls)]
        signatures = (Signature(init.__get__(function)) for init in constructors if hasattr(init, "__code__"))
        # One that takes only `*args` passes them on to the next.
        signature = next((s for s in signatures if s.fields or not s.has_varargs), None)
        if signature is None:
            return None
    else:
        signature = Signature(function)
    for index, field in enumerate(signature.fields):
        if field.name in _CONFIG_NAMES:
            return field.name if index >= signature.positional_only else ""
    return "" if signature.positional and signature.fields[0].required else None


def call_with_config(function: Any, config: dict[str, Any]) -> Any:
    parameter = config_parameter(function)
    if parameter is None:
        return function()
    return function(**{parameter: config}) if parameter else function(config)
