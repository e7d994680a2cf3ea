"""The interface of a variable, and the unordered kinds: bits and choices.

A gene is one number: a bit, the index of a choice, or the integer or real itself. Methods take and
return `genes` with a row per candidate and `gene_count` columns.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from itertools import islice
from typing import Any, Never

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.space.grid import Grid
from deap_cmla.space.items import MAX_ITEMS, Items, format_label, to_plain

MAX_VARIABLES = 10_000_000
MAX_CHOICES = MAX_ITEMS
#: Larger cardinalities count as infinite, so that every rank fits an int64.
MAX_CARDINALITY = 2**62

#: For each parent's name, the values for which a variable is active.
type Condition = Mapping[Any, Any]


class SearchDomain:
    """The base of `Variable` and `Space`, neither of which can be a user's value."""


class Variable(SearchDomain, ABC):
    """One variable or, with `size`, a vector of that many alike.

    With `active_if`, it exists only where each named variable has one of the listed values.
    """

    low: float
    high: float
    #: The distance between adjacent values of a gene; 0 for a continuum.
    step: float = 1
    decimal_scale = 0.0
    ordered = False
    log = False
    is_integer = True
    #: Whether only some combinations of the genes' values are valid.
    has_dependent_genes = False

    def __init__(self, size: int | None, active_if: Condition | None) -> None:
        self.size = None if size is None else checks.integer("size", size, 1, MAX_VARIABLES)
        self.gene_count = self.size or 1
        self.active_if = {} if active_if is None else _parse_condition(active_if)

    @property
    def count(self) -> int:
        """How many values one gene can take; 0 stands for a continuum."""
        return round((self.high - self.low) / self.step) + 1 if self.step else 0

    @property
    def grid(self) -> Grid:
        return Grid(self.low, self.high, self.step, self.decimal_scale)

    @property
    def cardinality(self) -> float:
        """How many values the variable can take; infinite above `MAX_CARDINALITY`."""
        if not self.count or self.gene_count * math.log2(self.count) > math.log2(MAX_CARDINALITY):
            return math.inf
        return int(self.count**self.gene_count)

    def unrank(self, ranks: Array) -> Array:
        """The genes with these ranks in counting order. Rank 0 has `default_genes`."""
        strides = self.count ** np.arange(self.gene_count)
        return self.grid.to_genes(ranks[:, None] // strides % self.count)

    @property
    def default_genes(self) -> Array:
        """The genes of the variable while it is inactive."""
        return np.full(self.gene_count, self.low)

    def sample_uniform(self, rng: np.random.Generator, count: int) -> Array:
        """The genes of `count` independent values."""
        dtype = np.min_scalar_type(self.count - 1)
        return rng.integers(self.count, size=(count, self.gene_count), dtype=dtype)

    def mutate(self, rng: np.random.Generator, genes: Array) -> None:
        """Apply one small random move to each row, in place. Requires `cardinality` above 1."""
        cells = np.arange(len(genes)), rng.integers(self.gene_count, size=len(genes))
        genes[cells] = self._sample_other_genes(rng, genes[cells])

    def _sample_other_genes(self, rng: np.random.Generator, genes: Array) -> Array:
        return (genes + rng.integers(1, self.count, len(genes))) % self.count

    def to_array(self, genes: Array) -> Array:
        """A new array with the value of each row."""
        values = self._convert_genes(genes)
        return values[:, 0] if self.size is None else values

    def _convert_genes(self, genes: Array) -> Array:
        return genes.astype(np.int64 if self.is_integer else np.float64)

    def to_values(self, genes: Array) -> Iterable[Any]:
        """The value of each row, as an objective gets it."""
        values = self.to_array(genes)
        return values.tolist() if self.size is None else values

    def to_genes(self, name: str, value: Any) -> Array:
        """The genes of one value, unchecked against the bounds. Errors call the value `name`."""
        genes = np.asarray(value)
        if genes.shape == (self.size,) and genes.dtype.kind == "i":
            return genes
        if genes.dtype.kind not in "biuf" or genes.shape != (self.size,) * (self.size is not None):
            expected = "a number" if self.size is None else f"{self.size} numbers"
            raise ValueError(checks.format_argument_error(name, expected, value))
        if self.is_integer and genes.dtype.kind in "uf":
            # These would not survive the conversion to int64.
            is_invalid = (genes != np.floor(genes)) | (np.abs(genes) >= 2**63)
            if is_invalid.any():
                self.reject_value(name, genes[is_invalid][0].item())
        return genes.ravel()

    def validate_genes(self, name: str, genes: Array) -> Array:
        """`genes` without rounding errors. They are within bounds, and whole if `is_integer`."""
        return genes

    def reject_value(self, name: str, value: Any) -> Never:
        """Raise the error for a `value` that the variable cannot take."""
        raise ValueError(checks.format_argument_error(name, f"within {self!r:.200}", value))

    def parse_cell(self, cell: Any) -> Any:
        """The value, or the element of a vector, that a table cell stands for."""
        if isinstance(cell, str):
            with suppress(ValueError):
                return float(cell)
        return to_plain(cell)

    @abstractmethod
    def _format_arguments(self) -> list[str]: ...

    def _format_size(self) -> list[str]:
        return [] if self.size is None else [f"size={self.size}"]

    def __repr__(self) -> str:
        condition = [f"active_if={format_label(self.active_if)}"] if self.active_if else []
        return f"{type(self).__name__}({', '.join(self._format_arguments() + condition)})"


class Binary(Variable):
    """A bit, 0 or 1.

    >>> Binary(20)
    Binary(size=20)
    """

    low, high = 0, 1

    def __init__(self, size: int | None = None, *, active_if: Condition | None = None) -> None:
        super().__init__(size, active_if)

    def _format_arguments(self) -> list[str]:
        return self._format_size()


class Choice(Variable):
    """One of `values`, which can be any objects and have no order.

    >>> Choice(["relu", "tanh", None], size=3)
    Choice(['relu', 'tanh', None], size=3)
    """

    def __init__(
        self, values: Iterable[Any], *, size: int | None = None, active_if: Condition | None = None
    ) -> None:
        super().__init__(size, active_if)
        self._items = create_items("values", values)
        self.values = self._items.values
        self.low, self.high = 0, len(self.values) - 1

    def _convert_genes(self, genes: Array) -> Array:
        return self._items.typed[genes.astype(np.intp)]

    def to_values(self, genes: Array) -> Iterable[Any]:
        objects = self._items.objects[genes.astype(np.intp)]
        return (objects[:, 0] if self.size is None else objects).tolist()

    def to_genes(self, name: str, value: Any) -> Array:
        values = [value] if self.size is None else to_list(value)
        if values is None or len(values) != self.gene_count:
            raise ValueError(checks.format_argument_error(name, f"{self.size} values", value))
        indices = self._items.find_indices(values)
        if None in indices:
            expected, unknown = f"a value of {self!r:.200}", values[indices.index(None)]
            raise ValueError(checks.format_argument_error(name, expected, unknown))
        return np.array(indices)

    def parse_cell(self, cell: Any) -> Any:
        return self._items.parse_cell(cell)

    def _format_arguments(self) -> list[str]:
        return [repr(self._items), *self._format_size()]


def create_items(parameter: str, values: Iterable[Any]) -> Items:
    """The `Items` of `values`, none of which may be or contain a variable or a space."""
    items = Items(parameter, values)
    if items.typed.dtype == object and _contains_domain(items.values):
        raise TypeError(
            f"{parameter} must not contain a variable or a Space, which would not be searched; "
            "give it its own name in the Space, with active_if={name of a Choice: [values]}"
        )
    return items


def to_list(value: Any) -> list[Any] | None:
    """The elements of `value`, or None if it is not iterable."""
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return list(value.tolist())
    return list(value) if isinstance(value, Iterable) else None


def _contains_domain(value: Any, max_depth: int = 4) -> bool:
    if max_depth and isinstance(value, list | tuple | dict):
        elements = value.values() if isinstance(value, dict) else value
        return any(_contains_domain(element, max_depth - 1) for element in elements)
    return isinstance(value, SearchDomain)


def _parse_condition(active_if: Condition) -> dict[Any, list[Any]]:
    if not isinstance(active_if, Mapping):
        expected = "a dict from variable names to lists of values"
        raise TypeError(checks.format_argument_error("active_if", expected, active_if))
    condition = {}
    for parent, values in active_if.items():
        is_collection = isinstance(values, Iterable) and not isinstance(
            values, str | bytes | Mapping
        )
        listed = list(islice(values, MAX_ITEMS + 1)) if is_collection else [values]
        if not 1 <= len(listed) <= MAX_ITEMS:
            name, expected = f"active_if[{parent!r}]", f"1 to {MAX_ITEMS:,} values"
            raise ValueError(checks.format_argument_error(name, expected, values))
        condition[parent] = sorted(listed, key=format_label) if isinstance(values, Set) else listed
    return condition
