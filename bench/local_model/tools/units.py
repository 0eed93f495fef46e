from typing import Literal

from hermes import tool

Unit = Literal["km", "miles", "meters", "feet", "kg", "pounds"]

METERS = {"km": 1000.0, "miles": 1609.344, "meters": 1.0, "feet": 0.3048}
KILOGRAMS = {"kg": 1.0, "pounds": 0.45359237}


@tool
def convert_units(value: float, from_unit: Unit, to_unit: Unit) -> str:
    """Convert a length or a weight to another unit.

    Args:
        value: The amount to convert.
        from_unit: The unit it is in.
        to_unit: The unit wanted.
    """
    for scale in (METERS, KILOGRAMS):
        if from_unit in scale and to_unit in scale:
            return f"{value * scale[from_unit] / scale[to_unit]:.2f} {to_unit}"
    raise ValueError(f"{from_unit} and {to_unit} measure different things")
