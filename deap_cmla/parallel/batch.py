"""Objectives that can score many candidates in one call."""

import array
import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from deap_cmla.arrays import Array

MAX_BATCH_GENES = 2**20


def get_batch_function(function: Any) -> Callable[[Any], Any] | None:
    """`function.batch` if it gives the same scores as calls of `function`, or else None.

    That holds if one class defines both `__call__` and `batch` and names `size` and `space`, as
    `Benchmark` does. A subclass that overrides `__call__` alone is called row by row.
    """
    for cls in type(function).__mro__:
        if "__call__" in vars(cls):
            is_batched = {"batch", "size", "space"} <= vars(cls).keys()
            return function.batch if is_batched else None
    return None


def score_individuals(objective: Any, individuals: list[Any]) -> Iterator[tuple[Any, ...]]:
    """What `map(objective, individuals)` gives, errors included."""
    start = 0
    while start < len(individuals):
        step = max(1, MAX_BATCH_GENES // max(1, operator.length_hint(individuals[start])))
        group = individuals[start : start + step]
        start += step
        try:
            scores = zip(objective.batch(_stack_individuals(group)).tolist(), strict=True)
        except TypeError, ValueError:
            # Lengths or types may differ, or one individual is at fault and gets its own error.
            yield from map(objective, group)
        else:
            yield from scores


def _stack_individuals(individuals: list[Any]) -> Array:
    if set(map(len, individuals)) != {len(individuals[0])}:
        raise ValueError("the individuals differ in length")
    # NumPy reads arrays, and lists of small integers, several times faster by way of bytes.
    classes = set(map(type, individuals))
    if all(issubclass(cls, array.array) for cls in classes):
        (typecode,) = {individual.typecode for individual in individuals}
        return np.frombuffer(b"".join(individuals), typecode).reshape(len(individuals), -1)
    if all(issubclass(cls, list) for cls in classes):
        with contextlib.suppress(TypeError, ValueError):
            genes = np.frombuffer(b"".join(map(bytearray, individuals)), np.uint8)
            return genes.reshape(len(individuals), -1)
    return np.array(individuals)
