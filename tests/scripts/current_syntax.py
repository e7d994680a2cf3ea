"""Evaluates functions of the main module on a worker, and prints whether each result is right."""

import functools
import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING
lazy import statistics
lazy import xml.dom.minidom
lazy from fractions import Fraction

lazy import package_that_is_not_installed

from deap_cmla.parallel import Dispatcher

if TYPE_CHECKING:
    from numpy.typing import NDArray

MISSING = sentinel("MISSING")
DEFAULTS = frozendict(scale=3)
type Tree[T] = T | list[Tree[T]] | NDArray


@dataclass
class Model[T]:
    weights: NDArray
    offset: T

    def predict(self, row: NDArray) -> T:
        return self.offset + row


def use_annotations(item: NDArray, factor: int = 2, *, offset: int = 1) -> NDArray:
    return item * factor + offset if item < 5 else use_annotations(item - 1)


def use_type_parameters[T](item: Tree[T]) -> T:
    return Model(None, 4).predict(item)


def use_lazy_imports(item):
    if item is None:
        return package_that_is_not_installed.value
    tag = xml.dom.minidom.parseString("<a/>").firstChild.tagName
    return statistics.fmean([item, 1]), Fraction(item, 3), tag


def use_sentinel(item, default=MISSING):
    return default is MISSING, MISSING


def use_literals(item):
    return DEFAULTS["scale"], t"{item}".values, [*row for row in [[item], [1]]]


@functools.cache
def use_cache(item):
    return item if item < 2 else use_cache(item - 1) + use_cache(item - 2)


if __name__ == "__main__":
    functions = [value for name, value in list(globals().items()) if name.startswith("use_")]
    with Dispatcher(
        lambda chunk: ((function(6), os.getpid()) for function in chunk), workers=1, timeout=60
    ) as dispatch:
        results, pids = zip(*(pair for part in dispatch(functions) for pair in part), strict=True)
    report = {f.__name__: f(6) == result for f, result in zip(functions, results, strict=True)}
    print("REPORT", json.dumps([report, len({*pids, os.getpid()})]))
