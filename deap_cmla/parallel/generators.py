"""Independent random streams for the copies of a function in different workers.

A generator that the function only copies, such as a scikit-learn `random_state`, defines its
result and must keep its state. So a generator is reseeded only once an evaluation has advanced it.
"""

import functools
import pickle
import random
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.random import BitGenerator, Generator, RandomState, SeedSequence

GENERATOR_TYPES = (Generator, RandomState, BitGenerator, SeedSequence, random.Random)


class GeneratorMonitor:
    """Reseeds the generators that evaluations advance, and lists them in `advanced_names`.

    `generators` were pickled with the function. In another process than the function's own
    (`is_remote`), those at the top level of imported modules are monitored too.
    """

    def __init__(self, generators: list[Any], is_remote: bool) -> None:
        self.advanced_names: frozenset[str] = frozenset()
        self._is_remote = is_remote
        self._scanned_modules: set[str] = set()
        self._snapshots = {
            str(index): (generator, _get_state(generator))
            for index, generator in enumerate(generators)
        }
        if is_remote:
            # A forked worker inherits these, and a module may seed them when it is imported.
            random.seed()
            np.random.seed()  # noqa: NPY002
            self._scan_new_modules()

    def reseed_generators(self, names: Iterable[str]) -> None:
        """Reseed those of `names` that still have their shared state."""
        for name in names:
            if snapshot := self._snapshots.pop(name, None):
                _reseed_generator(snapshot[0])

    def reseed_advanced_generators(self) -> None:
        """Call this after each evaluation."""
        if self._snapshots:
            snapshots = list(self._snapshots.items())
            names = [name for name, (item, state) in snapshots if _get_state(item) != state]
            self.advanced_names = self.advanced_names.union(names)
            self.reseed_generators(names)
        if self._is_remote and len(sys.modules) > len(self._scanned_modules):
            self._scan_new_modules()

    def _scan_new_modules(self) -> None:
        module_names = sys.modules.copy().keys() - self._scanned_modules
        self._scanned_modules |= module_names
        for module_name in module_names:
            for name, generator in _find_module_generators(module_name).items():
                self._snapshots[name] = generator, _get_state(generator)


@functools.cache
def _find_module_generators(module_name: str) -> dict[str, Any]:
    package = module_name.partition(".")[0]
    if package == "numpy" or package in sys.stdlib_module_names:
        return {}
    return {
        f"{module_name}.{name}": value
        for name, value in _iterate_module_values(module_name)
        if issubclass(type(value), GENERATOR_TYPES) and not isinstance(value, random.SystemRandom)
    }


def _iterate_module_values(module_name: str) -> Iterator[tuple[str, Any]]:
    """A module's globals, and the attributes of those that are instances of its own classes."""
    for name, value in list(getattr(sys.modules.get(module_name), "__dict__", {}).items()):
        yield name, value
        if type(value).__module__ == module_name and type(value).__dictoffset__:
            attributes = object.__getattribute__(value, "__dict__")
            yield from ((f"{name}.{key}", item) for key, item in list(attributes.items()))


def _get_state(generator: Any) -> Any:
    return generator.getstate() if isinstance(generator, random.Random) else pickle.dumps(generator)


def _reseed_generator(generator: Any) -> None:
    """Seed `generator` in place from the operating system's entropy."""
    match generator:
        case random.Random():
            generator.seed()
        case SeedSequence():
            SeedSequence.__init__(generator)
        case RandomState():
            algorithm = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
            generator.set_state(RandomState(algorithm()).get_state(legacy=False))
        case _:
            bit_generator = getattr(generator, "bit_generator", generator)
            bit_generator.__setstate__(type(bit_generator)().__getstate__())
