"""A function's parameters, read from its code object where that spares importing `inspect`."""

from __future__ import annotations

import sys

from hermes._errors import LoadError
from hermes._schema.records import MISSING, Field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FUNCTION: type[Any] = type(lambda: None)
_VARARGS, _VARKEYWORDS, _COROUTINE, _ASYNC_GENERATOR = 0x04, 0x08, 0x80, 0x200


def is_async(function: Any) -> bool:
    return type(function) is _FUNCTION and bool(function.__code__.co_flags & _COROUTINE)


def unwrap(function: Any) -> Any:
    """The function beneath any decorators, which is the one that the user wrote."""
    inner = getattr(function, "__wrapped__", None)
    return function if inner is None else unwrap(inner)


class Signature:
    """
    Attributes:
        fields: The named parameters, in order.
        extras: The `**kwargs` parameter.
        positional_only: How many of the fields can't be given by name.
    """

    def __init__(self, function: Any) -> None:
        self.fields: list[Field] = []
        self.extras: Field | None = None
        self.positional_only = 0
        self._positional = 0
        self._has_varargs = False
        self.docstring: str | None = function.__doc__
        if type(function) is _FUNCTION and function.__code__.co_flags & _ASYNC_GENERATOR:
            raise LoadError("an async generator has no one result", "collect what it yields, and return that")
        inner = function
        while type(inner) is _FUNCTION and not hasattr(inner, "__signature__"):
            if not hasattr(inner, "__wrapped__"):
                self._read_code(inner)
                return
            inner = inner.__wrapped__
        self._inspect(function)

    def takes_one_argument(self) -> bool:
        has_room = self._positional > 0 or self._has_varargs
        return has_room and not any(field.required for field in self.fields[min(self._positional, 1) :])

    def _read_code(self, function: Any) -> None:
        code = function.__code__
        self._positional, self.positional_only = code.co_argcount, code.co_posonlyargcount
        self._has_varargs = bool(code.co_flags & _VARARGS)
        count = code.co_argcount + code.co_kwonlyargcount
        defaults = dict(zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1]))
        defaults.update(function.__kwdefaults__ or {})

        def field(name: str) -> Field:
            annotation = function.__annotations__.get(name, object)
            return Field(name, annotation, function.__globals__, defaults.get(name, MISSING))

        self.fields = [field(name) for name in code.co_varnames[:count]]
        if code.co_flags & _VARKEYWORDS:
            self.extras = field(code.co_varnames[count + self._has_varargs])

    def _inspect(self, function: Any) -> None:
        """For methods, partials, classes and other callable objects."""
        import inspect
        from functools import partial

        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            remedy = "call it from a function of your own that names its parameters"
            raise LoadError("its signature can't be read", remedy) from None
        source = unwrap(function)
        if isinstance(source, partial):
            self.docstring = vars(source).get("__doc__", source.func.__doc__)
            source = unwrap(source.func)
        module = sys.modules.get(getattr(source, "__module__", ""))
        namespace = getattr(source, "__globals__", None) or getattr(module, "__dict__", {})
        for parameter in parameters:
            annotation = object if parameter.annotation is parameter.empty else parameter.annotation
            default = MISSING if parameter.default is parameter.empty else parameter.default
            field = Field(parameter.name, annotation, namespace, default)
            if parameter.kind is parameter.VAR_POSITIONAL:
                self._has_varargs = True
            elif parameter.kind is parameter.VAR_KEYWORD:
                self.extras = field
            else:
                self.fields.append(field)
                self._positional += parameter.kind is not parameter.KEYWORD_ONLY
                self.positional_only += parameter.kind is parameter.POSITIONAL_ONLY
