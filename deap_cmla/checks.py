"""Argument checks whose errors give the argument, what was expected and what came."""

import math
import numbers
import os
import reprlib
import sys
from collections.abc import Collection
from typing import Any

type PathLike = str | os.PathLike[str]


def format_argument_error(name: str, expected: str, value: object) -> str:
    """The wording of every error about an argument."""
    return f"{name} must be {expected}, got {reprlib.repr(value)}"


def integer(name: str, value: object, low: float = 1, high: float = math.inf) -> int:
    """`value` as an int from `low` to `high`. A whole float, such as 1e4, counts."""
    limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    expected = f"an integer {limits}"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(format_argument_error(name, expected, value))
    whole: Any = value
    if not low <= whole <= high or whole % 1 != 0:
        raise ValueError(format_argument_error(name, expected, value))
    return int(whole)


def number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above_low: bool = False,
) -> float:
    """`value` as a finite float from `low` to `high`; `above_low` leaves `low` itself out."""
    expected = "a finite number"
    if low > -math.inf:
        expected += f" above {low:g}" if above_low else f" of at least {low:g}"
    if high < math.inf:
        expected += f"{' and' if low > -math.inf else ' of'} at most {high:g}"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(format_argument_error(name, expected, value))
    too_large = isinstance(value, int) and abs(value) > sys.float_info.max
    result = math.inf if too_large else float(value)
    if not (math.isfinite(result) and low <= result <= high) or (above_low and result == low):
        raise ValueError(format_argument_error(name, expected, value))
    return result


def one_of[T](name: str, value: T, options: Collection[T]) -> T:
    """`value`, which must be among `options`."""
    if value not in list(options):
        raise ValueError(
            format_argument_error(name, "one of " + ", ".join(map(repr, options)), value)
        )
    return value


def function[T](name: str, value: T) -> T:
    """`value`, which must be callable."""
    if not callable(value):
        raise TypeError(format_argument_error(name, "a function", value))
    return value


def flag(name: str, value: object) -> bool:
    """`value`, which must be True or False."""
    if value not in (True, False):
        raise TypeError(format_argument_error(name, "True or False", value))
    return bool(value)
