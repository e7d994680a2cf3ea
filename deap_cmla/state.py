"""Serialisation of a strategy's state to JSON types and arrays, without pickle."""

from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any, ClassVar

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.space import Space

#: Prefixes the name of a class without `declare_state`, so that it cannot collide with ours.
USER_TYPE_PREFIX = "user:"

type StateMigration = Callable[[dict[str, Any]], dict[str, Any]]

_classes_by_state_type: dict[str, type[Saved]] = {}


class Saved:
    """An object that checkpoints can store.

    Attributes may be None, numbers, strings, numeric arrays, random generators, other Saved
    objects, and lists, tuples and dicts of these. Spaces and functions are not stored: a loaded
    strategy keeps the ones that it was built with. Arrays are loaded as separate copies.

    Without `declare_state`, a subclass is stored under its class and attribute names.
    """

    state_type: ClassVar[str]
    #: The attribute for each declared key.
    state_attributes: ClassVar[dict[str, str]] = {}
    derived_attributes: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        cls.state_type = USER_TYPE_PREFIX + cls.__name__
        _classes_by_state_type[cls.state_type] = cls

    def to_state(self) -> dict[str, Any]:
        """The values to store, by key. Override with `from_state` to pack values into arrays."""
        declared = self.derived_attributes.union(self.state_attributes.values())
        undeclared = {
            name: value
            for name, value in vars(self).items()
            if name not in declared and not callable(value)
        }
        return {key: vars(self)[name] for key, name in self.state_attributes.items()} | undeclared

    def from_state(self, state: dict[str, Any]) -> None:
        """Set the attributes from the result of `to_state`."""
        vars(self).update({self.state_attributes.get(key, key): state[key] for key in state})


def declare_state[S: Saved](
    state_type: str, /, *keys: str, derived: Iterable[str] = (), **attributes: str
) -> Callable[[type[S]], type[S]]:
    """Fix the names under which a class is stored, so that a rename never changes the format.

    Each of `keys` stores the attribute of that name, and `key="_attribute"` stores another one.
    The `derived` attributes are not stored: `from_state` recomputes them, or they are copied from
    the object at the same position in the strategy that is loaded into. Base classes' declarations
    are inherited.
    """

    def declare(cls: type[S]) -> type[S]:
        del _classes_by_state_type[cls.state_type]
        if _classes_by_state_type.setdefault(state_type, cls) is not cls:
            raise ValueError(f"state_type={state_type!r} is already declared")
        cls.state_type = state_type
        cls.state_attributes = cls.state_attributes | {key: key for key in keys} | attributes
        cls.derived_attributes = cls.derived_attributes.union(derived)
        return cls

    return declare


class StateSerializer:
    """Describes a value in JSON types, and collects its arrays in `arrays`."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        # Holding each object keeps its id from being reused.
        self._references: dict[int, tuple[int, object]] = {}

    def serialize(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, (int, float, str)):
            return value
        if isinstance(value, list):
            return [self.serialize(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.serialize(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.serialize(list(pair)) for pair in value.items()]}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            name = f"array{len(self.arrays)}"
            self.arrays[name] = value
            return {"array": name}
        if isinstance(value, Space):
            return {"space": None}
        if id(value) in self._references:
            return {"same": self._references[id(value)][0]}
        self._references[id(value)] = len(self._references), value
        if isinstance(value, np.random.Generator):
            return {"generator": self.serialize(dict(value.bit_generator.state))}
        if isinstance(value, Saved):
            state = {key: self.serialize(item) for key, item in value.to_state().items()}
            return {"object": [value.state_type, state]}
        raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")


class StateDeserializer:
    """Builds the value that a StateSerializer described."""

    def __init__(self, arrays: dict[str, Array], space: Space) -> None:
        self._arrays = arrays
        self._space = space
        self.references: list[Any] = []

    def deserialize(self, description: Any, template: Any = None) -> Any:
        """A new value. Objects copy what is not stored from their counterpart in `template`.

        A space is the counterpart's if there is one, and otherwise the strategy's.
        """
        if isinstance(description, list):
            templates = template[: len(description)] if isinstance(template, list | tuple) else ()
            return [self.deserialize(*pair) for pair in zip_longest(description, templates)]
        if not isinstance(description, dict):
            return description
        ((kind, content),) = description.items()
        match kind:
            case "tuple":
                return tuple(self.deserialize(content, template))
            case "dict":
                return dict(self.deserialize(content))
            case "array":
                return self._arrays[content]
            case "space":
                return template if isinstance(template, Space) else self._space
            case "same":
                return self.references[content]
            case "generator":
                generator = create_generator(0)
                self.references.append(generator)
                generator.bit_generator.state = self.deserialize(content)
                return generator
            case "object":
                return self.create_object(content[0], content[1], template)
        raise ValueError(f"unknown entry {kind!r}")

    def create_object(self, state_type: str, state: dict[str, Any], template: Any) -> Saved:
        """The object of that type, with its still serialised `state`."""
        has_template = isinstance(template, Saved) and template.state_type == state_type
        cls = type(template) if has_template else _classes_by_state_type[state_type]
        result = object.__new__(cls)
        self.references.append(result)
        inherited = vars(template) if has_template else {}
        vars(result).update(inherited)
        values = {
            key: self.deserialize(item, inherited.get(cls.state_attributes.get(key, key)))
            for key, item in state.items()
        }
        result.from_state(self.migrate_state(state_type, values))
        return result

    def migrate_state(self, state_type: str, state: dict[str, Any]) -> dict[str, Any]:
        """The current form of a stored `state`. Readers of earlier formats override this."""
        return state


def create_generator(seed: int) -> np.random.Generator:
    """The package's random generator: SFC64 is the fastest that NumPy has."""
    return np.random.Generator(np.random.SFC64(seed))
