"""What the model reads of a returned value."""

import array
import collections
import dataclasses
import datetime as dt
import decimal
import enum
import pathlib
import uuid

import pydantic
import pytest

from hermes._plain import as_text


class Unit(str, enum.Enum):
    CELSIUS = "c"


@dataclasses.dataclass
class Reading:
    unit: Unit
    day: dt.date


class Report(pydantic.BaseModel):
    city: str
    days: set[dt.date]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('say "雨"\n', 'say "雨"\n'),
        ("", ""),
        (None, "null"),
        (2**70, str(2**70)),
        ({"城市": [True, 1.5, (1, 2)]}, '{"城市": [true, 1.5, [1, 2]]}'),
        ({1: 2, None: 3, (1, 2): 4, Unit.CELSIUS: 5}, '{"1": 2, "null": 3, "[1, 2]": 4, "c": 5}'),
        ([float("nan"), float("-inf")], "[null, null]"),
        (Unit.CELSIUS, "c"),
        (Reading(Unit.CELSIUS, dt.date(2025, 1, 31)), '{"unit": "c", "day": "2025-01-31"}'),
        (Report(city="北京", days={dt.date(2025, 1, 31)}), '{"city": "北京", "days": ["2025-01-31"]}'),
        ([dt.datetime(2025, 1, 31, 9), dt.timedelta(minutes=1)], '["2025-01-31T09:00:00", 60.0]'),
        ([{3, 1, 2}, {1, "a"}], '[[1, 2, 3], ["a", 1]]'),
        (["雨".encode(), b"\xff"], '["雨", "base64:/w=="]'),
        ([decimal.Decimal("1.10"), pathlib.PurePosixPath("/a")], '["1.10", "/a"]'),
        (uuid.UUID(int=0), '"00000000-0000-0000-0000-000000000000"'),
        (collections.namedtuple("Point", "x y")(1, 2), '{"x": 1, "y": 2}'),
        ([collections.Counter("aa"), collections.deque([1]), {"a": 1}.values()], '[{"a": 2}, [1], [1]]'),
        ((n for n in range(2)), "[0, 1]"),
        (array.array("i", [1, 2]), "[1, 2]"),
    ],
)
def test_a_value_becomes_text(value, text):
    assert as_text(value) == text
