"""Two things that a model can't do by itself. Add your own functions, and list them in config.yaml."""

from __future__ import annotations

import ast
import operator
from datetime import datetime
from typing import Any, Callable
from zoneinfo import ZoneInfo

from hermes import tool

MAX_BITS = 4000


def power(base: float, exponent: float) -> Any:
    if abs(exponent) * int(base).bit_length() > MAX_BITS:
        raise ValueError("the result is too large")
    return base**exponent


OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


# The text comes from a model, so it is never given to eval().
def evaluate(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        return OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
    if isinstance(node, ast.UnaryOp) and type(node.op) in OPERATORS:
        return OPERATORS[type(node.op)](evaluate(node.operand))
    raise ValueError("use only numbers, brackets and + - * / // % **")


@tool(read_only=True)
def calculate(expression: str) -> str:
    """Work out an arithmetic expression exactly.

    Args:
        expression: Numbers, brackets and + - * / % **, such as (2 + 3) * 4.
    """
    plain = expression.strip().replace("^", "**").replace("×", "*").replace("÷", "/")
    result = evaluate(ast.parse(plain, mode="eval").body)
    return f"{result:.15g}" if isinstance(result, float) else str(result)


# Not marked read-only, since a cached time would be wrong.
@tool
def current_time(timezone: str | None = None) -> str:
    """Tell the current date and time.

    Args:
        timezone: An IANA name such as Asia/Shanghai. Leave it out for local time.
    """
    now = datetime.now(ZoneInfo(timezone)) if timezone else datetime.now().astimezone()
    return now.strftime("%A %Y-%m-%d %H:%M %Z")
