"""A function's parameters, read from its code object where that spares importing `inspect`."""

from __future__ import annotations

import sys

from hermes._errors import LoadError
from hermes._schema.records import MISSING, Field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FUNCTION: type[Any] = type(lambda: None)
METHOD: type[Any] = type((lambda self: None).__get__(0))
_VARARGS, _VARKEYWORDS, _COROUTINE, _ASYNC_GENERATOR = 0x04, 0x08, 0x80, 0x200


def is_async(function: Any) -> bool:
    if type(function) is METHOD:
        function = function.__func__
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
        positional: How many of the fields can be given by position.
        positional_only: How many of the fields can't be given by name.
        has_varargs: Whether there is an `*args` parameter.
    """

    def __init__(self, function: Any) -> None:
        self.fields: list[Field] = []
        self.extras: Field | None = None
        self.positional_only = 0
        self.positional = 0
        self.has_varargs = False
        self.docstring: str | None = function.__doc__
        is_bound = type(function) is METHOD
        inner = function.__func__ if is_bound else function
        self._is_async_generator = type(inner) is _FUNCTION and bool(
            inner.__code__.co_flags & _ASYNC_GENERATOR
        )
        while type(inner) is _FUNCTION and not hasattr(inner, "__signature__"):
            if not hasattr(inner, "__wrapped__"):
                self._read_code(inner)
                if is_bound:
                    self._drop_self()
                return
            inner = inner.__wrapped__
        self._inspect(function)

    def require_one_result(self) -> None:
        if self._is_async_generator:
            raise LoadError("an async generator has no one result", "collect what it yields, and return that")

    def takes_one_argument(self) -> bool:
        has_room = self.positional > 0 or self.has_varargs
        return has_room and not any(field.required for field in self.fields[min(self.positional, 1) :])

    def _read_code(self, function: Any) -> None:
        code = function.__code__
        self.positional, self.positional_only = code.co_argcount, code.co_posonlyargcount
        self.has_varargs = bool(code.co_flags & _VARARGS)
        count = code.co_argcount + code.co_kwonlyargcount
        defaults = dict(zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1]))
        defaults.update(function.__kwdefaults__ or {})

        def field(name: str) -> Field:
            annotation = function.__annotations__.get(name, object)
            return Field(name, annotation, function.__globals__, defaults.get(name, MISSING))

        self.fields = [field(name) for name in code.co_varnames[:count]]
        if code.co_flags & _VARKEYWORDS:
            self.extras = field(code.co_varnames[count + self.has_varargs])

    def _drop_self(self) -> None:
        if self.positional:
            del self.fields[0]
            self.positional -= 1
            self.positional_only = max(self.positional_only - 1, 0)

    def _inspect(self, function: Any) -> None:
        """For partials, classes and other callable objects."""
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
                self.has_varargs = True
            elif parameter.kind is parameter.VAR_KEYWORD:
                self.extras = field
            else:
                self.fields.append(field)
                self.positional += parameter.kind is not parameter.KEYWORD_ONLY
                self.positional_only += parameter.kind is parameter.POSITIONAL_ONLY
