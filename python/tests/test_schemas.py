"""Annotations as schemas, and arguments as instances."""

import dataclasses
import datetime as dt
import decimal
import enum
import pathlib
import uuid
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Dict, List, Literal, NamedTuple, NewType, Optional, Union

import pytest
from typing_extensions import NotRequired, TypeAliasType, TypedDict

from hermes._errors import Fault
from hermes._schema import Parameters

STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


class Unit(enum.Enum):
    CELSIUS = "c"
    KELVIN = "k"


@dataclasses.dataclass
class Stop:
    """A place to stay.

    Attributes:
        city: Its name.
    """

    city: str
    nights: int = 1
    tags: "list[str]" = dataclasses.field(default_factory=list)
    hidden: int = dataclasses.field(default=0, init=False)
    kind: ClassVar[str] = "stop"

    def __post_init__(self):
        if self.nights < 0:
            raise ValueError("nights can't be negative")


@dataclasses.dataclass
class Node:
    name: str
    children: List["Node"] = dataclasses.field(default_factory=list)


class Query(TypedDict):
    text: str
    limit: NotRequired[int]
    unit: "NotRequired[Unit]"


class Point(NamedTuple):
    x: int
    y: int = 0


Nested = Union[int, List["Nested"]]


def taking(annotation):
    def function(x): ...

    function.__annotations__["x"] = annotation
    return Parameters(function)


def array(items, **more):
    return {"type": "array", "items": items, **more}


def record(required, **properties):
    return {"type": "object", "properties": properties, "required": required}


STOP = record(["city"], city={**STRING, "description": "Its name."}, nights={**INTEGER, "default": 1})
STOP["properties"]["tags"] = array(STRING)
UNIT = {**STRING, "enum": ["c", "k"]}


@pytest.mark.parametrize(
    ("annotation", "schema"),
    [
        (float, {"type": "number"}),
        (bool, {"type": "boolean"}),
        (Any, {}),
        (any, {}),
        (list, array({})),
        (List, array({})),
        (Sequence[int], array(INTEGER)),
        (set[str], array(STRING)),
        (tuple[int, ...], array(INTEGER)),
        (tuple[int, int], array(INTEGER, minItems=2, maxItems=2)),
        (
            tuple[int, str],
            array({"anyOf": [INTEGER, STRING]}, minItems=2, maxItems=2, prefixItems=[INTEGER, STRING]),
        ),
        (dict, {"type": "object"}),
        (Dict[str, Any], {"type": "object"}),
        (Mapping[str, int], {"type": "object", "additionalProperties": INTEGER}),
        (Optional[int], {"anyOf": [INTEGER, NULL]}),
        ("int | str | None", {"anyOf": [INTEGER, STRING, NULL]}),
        ("int | None", {"anyOf": [INTEGER, NULL]}),
        ("list[int | str] | None", {"anyOf": [array({"anyOf": [INTEGER, STRING]}), NULL]}),
        ("'Unit' | None", {"anyOf": [UNIT, NULL]}),
        ("Literal['a|b'] | int", {"anyOf": [{**STRING, "enum": ["a|b"]}, INTEGER]}),
        (Literal[1, "a"], {"enum": [1, "a"]}),
        (Annotated[int, "How many."], {**INTEGER, "description": "How many."}),
        (NewType("Id", int), INTEGER),
        (TypeAliasType("Ids", list[int]), array(INTEGER)),
        (dt.date, {**STRING, "format": "date"}),
        (dt.datetime, {**STRING, "format": "date-time"}),
        (pathlib.Path, STRING),
        (Stop, {**STOP, "description": "A place to stay."}),
        (Query, record(["text"], text=STRING, limit=INTEGER, unit=UNIT)),
        (Point, record(["x"], x=INTEGER, y={**INTEGER, "default": 0})),
    ],
)
def test_an_annotation_has_a_schema(annotation, schema):
    assert taking(annotation).schema == record(["x"], x=schema)


@pytest.mark.parametrize(
    ("annotation", "sent", "received"),
    [
        (int, "3", 3),
        (int, 3.0, 3),
        (int, "9007199254740993", 9007199254740993),
        (float, 3, 3.0),
        (float, "1.5", 1.5),
        (str, 10001, "10001"),
        (str, "null", "null"),
        (bool, "False", False),
        (bool, 1, True),
        (list[int], '[1, "2"]', [1, 2]),
        (dict[int, bool], '{"1": true}', {1: True}),
        (set[int], [1, 1], {1}),
        (tuple[int, str], [1, "a"], (1, "a")),
        (Union[int, str], "3", "3"),
        (Union[str, float], 3, 3.0),
        (Union[float, int], 3, 3),
        (Union[list[int], list[str]], ["1"], ["1"]),
        (Optional[int], "null", None),
        (Optional[str], "null", "null"),
        (Literal[1, 2], "2", 2),
        (Literal["Low", "High"], "low", "Low"),
        (Unit, "k", Unit.KELVIN),
        (Unit, "celsius", Unit.CELSIUS),
        (dt.date, "2025-01-31", dt.date(2025, 1, 31)),
        (dt.datetime, "2025-01-31T09:30:00.5Z", dt.datetime(2025, 1, 31, 9, 30, 0, 500000, dt.timezone.utc)),
        (dt.time, "09:30", dt.time(9, 30)),
        (dt.timedelta, 90, dt.timedelta(seconds=90)),
        (pathlib.Path, "a/b", pathlib.Path("a/b")),
        (uuid.UUID, "0" * 32, uuid.UUID(int=0)),
        (decimal.Decimal, "1.10", decimal.Decimal("1.10")),
        (decimal.Decimal, 0.1, decimal.Decimal("0.1")),
        (bytes, "雨", "雨".encode()),
        (list[Stop], [{"city": "Oslo", "nights": None}], [Stop("Oslo")]),
        (Union[Point, Stop], '{"city": "Oslo"}', Stop("Oslo")),
        (Query, {"text": "a", "unit": "c"}, {"text": "a", "unit": Unit.CELSIUS}),
        (Point, {"x": 1}, Point(1)),
        (Node, {"name": "a", "children": [{"name": "b"}]}, Node("a", [Node("b")])),
        (Nested, [1, ["2"]], [1, [2]]),
    ],
)
def test_an_argument_arrives_as_an_instance(annotation, sent, received):
    _, named = taking(annotation).bind({"x": sent})
    assert repr(named["x"]) == repr(received)


@pytest.mark.parametrize(
    ("annotation", "sent", "message"),
    [
        (int, 3.5, "`x`: expected an integer, got 3.5"),
        (int, True, "`x`: expected an integer, got true"),
        (int, 1e30, "`x`: expected an integer, got 1e+30"),
        (float, "nan", '`x`: expected a number, got "nan"'),
        (str, None, "`x`: expected a string, got null"),
        (bool, "maybe", '`x`: expected true or false, got "maybe"'),
        (list[int], "[1,", '`x`: expected an array, got "[1,"'),
        (list[float], "[NaN]", '`x`: expected an array, got "[NaN]"'),
        (set, [[1]], "`x`: expected an array of simple values, got [[1]]"),
        (tuple[int, int], [1], "`x`: expected an array of 2 items, got [1]"),
        (Literal[1, 2], True, "`x`: expected one of 1, 2, got true"),
        (Unit, "f", '`x`: expected one of "c", "k", got "f"'),
        (Union[int, bool], "a", '`x`: expected an integer or true or false, got "a"'),
        (dt.date, "tomorrow", '`x`: expected a date such as 2025-01-31, got "tomorrow"'),
        (dt.timedelta, 1e14, "`x`: days=1157407407; must have magnitude"),
        (Optional[list[Stop]], [{"city": "a"}, {}], "`x[1].city`: missing; expected a string"),
        (Union[int, Point], {"x": "a"}, '`x.x`: expected an integer, got "a"'),
        (Stop, {"city": "a", "nights": -1}, "`x`: nights can't be negative"),
        (Point, {"x": 1, "depth": 2}, "`x.depth`: unknown; the names are x, y"),
    ],
)
def test_a_bad_argument_is_explained(annotation, sent, message):
    with pytest.raises(Fault) as raised:
        taking(annotation).bind({"x": sent})
    assert raised.value.kind == "input"
    assert raised.value.message.startswith(f"argument {message}")


def test_a_complaint_stays_short():
    with pytest.raises(Fault) as raised:
        taking(list[int]).bind({"x": ["long" * 1000] * 1000})
    assert raised.value.message.endswith("\nand 990 more")
    assert len(raised.value.message) < 1500


def test_only_a_recursive_type_is_a_definition():
    reference = {"$ref": "#/$defs/Node"}
    definitions = {"Node": record(["name"], name=STRING, children=array(reference))}
    assert taking(Node).schema == {**record(["x"], x=reference), "$defs": definitions}


def test_defaults_are_stated_and_null_takes_them():
    def function(
        a, b: str = None, c: Optional[int] = None, d: Optional[int] = 5, *, e: Unit = Unit.KELVIN
    ): ...

    parameters = Parameters(function)
    nullable = {"anyOf": [INTEGER, NULL], "default": 5}
    assert parameters.schema == record(
        ["a"], a={}, b=STRING, c=INTEGER, d=nullable, e={**UNIT, "default": "k"}
    )
    assert parameters.bind(dict.fromkeys("abcde")) == ([], {"a": None, "c": None, "d": None})


def test_every_kind_of_parameter_is_bound():
    def function(a: int, b: int = 2, /, c: int = 3, *rest, d: int, **more: float): ...

    class Callable:
        def __call__(self, a: int, b: int = 2, /, c: int = 3, *rest, d: int, **more: float): ...

    for parameters in (Parameters(function), Parameters(Callable())):
        assert parameters.schema["required"] == ["a", "d"]
        assert parameters.schema["additionalProperties"] == {"type": "number"}
        assert parameters.bind({"a": 1, "d": 4, "z": "5"}) == ([1, 2], {"d": 4, "z": 5.0})


def test_postponed_annotations_work_in_a_worker(start):
    source = """
        from __future__ import annotations
        from dataclasses import InitVar, dataclass
        from typing import TypedDict
        from hermes import tool
        from tools.base import Base
        class Extra(TypedDict, total=False):
            size: int | None
        @dataclass
        class Tree(Base):
            left: Tree | None = None
            extra: Extra | None = None
            seed: InitVar[int] = 0
        @tool
        def show(tree: Tree) -> NeverEvaluated: return repr(tree.left)
    """
    base = """
        from __future__ import annotations
        import dataclasses, datetime
        @dataclasses.dataclass
        class Base:
            day: datetime.date
    """
    worker = start({"tools/tree.py": source, "tools/base.py": base}).initialize(["tools.tree"])
    assert worker.problems == []
    left = {"day": "2025-01-31", "extra": {"size": "2"}, "seed": 1}
    shown = worker.call("show", tree={"day": "2025-01-01", "left": left})
    assert shown == "Tree(day=datetime.date(2025, 1, 31), left=None, extra={'size': 2})"
