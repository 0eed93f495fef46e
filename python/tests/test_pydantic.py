"""Pydantic's types, with whichever version is installed and with the version 1 inside version 2."""

import datetime as dt
import enum
from typing import Annotated, List, Optional, Tuple

import pydantic
import pydantic.v1
import pytest

from hermes._errors import Fault, LoadError
from hermes._plain import as_text
from hermes._schema import Parameters
from test_schemas import INTEGER, STRING, array, record, taking


class Seat(enum.Enum):
    AISLE = "aisle"
    WINDOW = "window"


@pytest.fixture(params=[pydantic, pydantic.v1], ids=["installed", "v1"])
def library(request):
    return request.param


@pytest.fixture
def trip(library):
    class Leg(library.BaseModel):
        day: dt.date
        seat: Seat = Seat.AISLE

    class Trip(library.BaseModel):
        title: str = library.Field(description="What to call it.")
        legs: List[Leg]
        people: int = library.Field(1, ge=1)
        note: Optional[str] = None
        at: Tuple[int, int] = (0, 0)
        misc: list = library.Field(default_factory=list)

    return Trip


def test_a_model_has_a_compact_schema(trip):
    seat = {"enum": ["aisle", "window"], "default": "aisle"}
    schema = taking(trip).schema["properties"]["x"]
    schema["properties"]["legs"]["items"]["properties"]["seat"].pop("type", None)  # Version 1 has none.
    assert schema == record(
        ["title", "legs"],
        title={**STRING, "description": "What to call it."},
        legs=array(record(["day"], day={**STRING, "format": "date"}, seat=seat)),
        people={**INTEGER, "minimum": 1, "default": 1},
        note=STRING,
        at=array(INTEGER, minItems=2, maxItems=2),
        misc=array({}),
    )


def test_a_model_arrives_as_an_instance_and_leaves_as_json(trip):
    _, named = taking(list[trip]).bind({"x": ['{"title": "北京", "legs": [{"day": "2025-01-31"}]}']})
    (received,) = named["x"]
    assert isinstance(received, trip)
    assert received.legs[0].day == dt.date(2025, 1, 31)
    assert as_text(received).startswith('{"title": "北京", "legs": [{"day": "2025-01-31", "seat": "aisle"}]')


def test_null_takes_a_fields_default_as_it_does_elsewhere(trip):
    legs = [{"day": "2025-01-31", "seat": None}]
    _, named = taking(trip).bind({"x": {"title": "a", "legs": legs, "people": None}})
    assert (named["x"].people, named["x"].legs[0].seat) == (1, Seat.AISLE)


def test_a_models_complaints_name_their_places(trip):
    with pytest.raises(Fault) as raised:
        taking(trip).bind({"x": {"title": None, "legs": [{"day": "soon"}], "people": 0}})
    places = [line.split("`")[1] for line in raised.value.message.splitlines()]
    assert places == ["x.title", "x.legs[0].day", "x.people"]


def test_a_recursive_model_is_a_definition(library):
    class Part(library.BaseModel):
        name: str
        parts: List["Part"] = library.Field(default_factory=list)

    reference = {"$ref": "#/$defs/Part"}
    definitions = {"Part": record(["name"], name=STRING, parts=array(reference))}
    parameters = taking(Part)
    assert parameters.schema == {**record(["x"], x=reference), "$defs": definitions}
    assert parameters.bind({"x": {"name": "a", "parts": [{"name": "b"}]}})[1]["x"].parts == [Part(name="b")]


def test_a_field_describes_and_bounds_a_parameter():
    def function(
        days: Annotated[int, pydantic.Field(ge=1, description="How many.")],
        city: str = pydantic.Field(description="Where."),
        limit: int = pydantic.Field(5, le=10),
        tags: list[str] = pydantic.Field(default_factory=list),  # noqa: B008
    ): ...

    parameters = Parameters(function)
    assert parameters.schema == record(
        ["days", "city"],
        days={**INTEGER, "minimum": 1, "description": "How many."},
        city={**STRING, "description": "Where."},
        limit={**INTEGER, "maximum": 10, "default": 5},
        tags=array(STRING),
    )
    assert parameters.bind({"days": "2", "city": "a"})[1] == {"days": 2, "city": "a", "limit": 5, "tags": []}
    with pytest.raises(Fault, match=r"`days`: .* greater than or equal to 1"):
        parameters.bind({"days": 0, "city": "a"})


def test_pydantics_own_types_are_validated():
    parameters = taking(pydantic.HttpUrl)
    assert parameters.bind({"x": "https://example.com/"})[1]["x"].host == "example.com"
    with pytest.raises(Fault, match="URL"):
        parameters.bind({"x": "nowhere"})


def test_a_model_with_no_schema_is_refused():
    class Opaque: ...

    class Holder(pydantic.v1.BaseModel, arbitrary_types_allowed=True):
        held: Opaque

    with pytest.raises(LoadError, match="in `x`, Pydantic can't make a schema"):
        taking(Holder)
