"""From an annotation to its shape. `typing`'s forms are known by their attributes, to spare importing it."""

from __future__ import annotations

import _collections_abc as abc
import sys

from hermes._errors import LoadError, describe
from hermes._schema import shapes
from hermes._schema.shapes import ANY, NULL, SCALARS, Shape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Namespace = dict[str, Any]

_ARRAYS: dict[Any, type] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    frozenset: frozenset,
    tuple: tuple,
}
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)
_QUALIFIERS = ("Required", "NotRequired", "ReadOnly", "Final")


class Reader:
    """Reads the annotations of one tool, and gathers the `$defs` that its recursive types need."""

    def __init__(self) -> None:
        self.definitions: dict[str, dict[str, Any]] = {}
        self._names: dict[object, str] = {}
        self._unfinished: dict[object, Shape] = {}

    def shape(self, annotation: Any, namespace: Namespace) -> Shape:
        text = getattr(annotation, "__forward_arg__", annotation)
        if isinstance(text, str):
            home = sys.modules.get(getattr(annotation, "__forward_module__", None) or "")
            return self._quoted(text, {**namespace, **vars(home)} if home else namespace)
        if annotation is None:
            return NULL
        # `any` is a common slip for `Any`.
        if annotation is object or annotation is any or special_name(annotation) == "Any":
            return ANY
        if type(annotation) is type and annotation in SCALARS:
            return SCALARS[annotation]
        if hasattr(annotation, "__metadata__"):
            return self.annotated(annotation.__origin__, annotation.__metadata__, namespace)

        origin = getattr(annotation, "__origin__", annotation)
        arguments = getattr(annotation, "__args__", ())
        form = special_name(origin)
        if form == "Literal":
            return shapes.choice(arguments)
        if form == "Union" or type(annotation).__name__ == "UnionType":
            return shapes.union([self.shape(member, namespace) for member in arguments])
        if form in _QUALIFIERS and arguments:
            return self.shape(arguments[0], namespace)
        if origin is tuple and arguments and arguments[-1] is not ...:
            return shapes.fixed_tuple([self.shape(part, namespace) for part in arguments])
        if isinstance(origin, type) and origin in _ARRAYS:
            return shapes.array(self.shape(arguments[0], namespace) if arguments else ANY, _ARRAYS[origin])
        if origin in _MAPPINGS:
            key, item = (self.shape(part, namespace) for part in (*arguments, object, object)[:2])
            return shapes.mapping(key, item)

        from hermes._schema.classes import class_shape

        return class_shape(self, origin, namespace)

    def annotated(self, annotation: Any, metadata: Sequence[Any], namespace: Namespace) -> Shape:
        if any(type(item).__module__.startswith(("pydantic", "annotated_types")) for item in metadata):
            from hermes._schema.pydantic import constrained_shape

            if isinstance(annotation, str):
                annotation = evaluate(annotation, namespace)
            shape = constrained_shape(self, annotation, metadata, namespace)
        else:
            shape = self.shape(annotation, namespace)
        for item in metadata:
            shape = shape.described(item if isinstance(item, str) else getattr(item, "description", None))
        return shape

    def named(self, key: object, name: str, build: Callable[[], Shape]) -> Shape:
        """A type that may contain itself. It is written inline unless it does."""
        if key in self._unfinished:
            reference = self._unfinished[key]
            reference.schema.update(self.reference(key, name))
            return reference
        reference = self._unfinished[key] = Shape(
            {}, name, lambda value, coerce: shape.convert(value, coerce)
        )
        shape: Shape = build()
        del self._unfinished[key]
        if not reference.schema:
            return shape
        self.define(key, shape.schema)
        return Shape(reference.schema, shape.wanted, shape.convert)

    def reference(self, key: object, name: str) -> dict[str, Any]:
        """Points to where `define` will put the schema. Types that share a name get a place each."""
        if key not in self._names:
            self._names[key] = f"{name}{len(self._names)}" if name in self._names.values() else name
        return {"$ref": f"#/$defs/{self._names[key]}"}

    def define(self, key: object, schema: dict[str, Any]) -> None:
        self.definitions[self._names[key]] = schema

    def _quoted(self, text: str, namespace: Namespace) -> Shape:
        if text.endswith("| None"):  # The commonest union. On Python 3.9, `evaluate` would import `typing`.
            return shapes.union([self._quoted(text.removesuffix("| None").strip(), namespace), NULL])
        annotation = evaluate(text, namespace)
        if text.isidentifier() and hasattr(annotation, "__args__"):
            # An alias can mention itself, as in `Json = Union[int, list["Json"]]`.
            return self.named((text, id(annotation)), text, lambda: self.shape(annotation, namespace))
        return self.shape(annotation, namespace)


def special_name(form: Any) -> str | None:
    """The name "Union" for `typing.Union`, and so on."""
    if getattr(form, "__module__", None) not in ("typing", "typing_extensions"):
        return None
    return getattr(form, "_name", None) or getattr(form, "__name__", None)


def evaluate(text: str, namespace: Namespace) -> Any:
    """The value of an annotation that was left as a string."""
    try:
        try:
            return eval(text, namespace)
        except TypeError:
            return _evaluate_unions(text, namespace)
    except Exception as error:
        remedy = "define or import its names at the top of the module, outside any `if TYPE_CHECKING:`"
        raise LoadError(f"the annotation `{text}` can't be evaluated: {describe(error)}", remedy) from None


def _evaluate_unions(text: str, namespace: Namespace) -> Any:
    """Python 3.9 can't evaluate `X | Y`, and no version can when X is in quotes."""
    import ast
    from typing import Union

    class Rewriter(ast.NodeTransformer):
        def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
            members = ast.Tuple([self.visit(node.left), self.visit(node.right)], ast.Load())
            union = ast.Subscript(ast.Name("__union__", ast.Load()), members, ast.Load())
            return union if isinstance(node.op, ast.BitOr) else node

    tree = ast.fix_missing_locations(Rewriter().visit(ast.parse(text, mode="eval")))
    return eval(compile(tree, "<annotation>", "eval"), namespace, {"__union__": Union})
