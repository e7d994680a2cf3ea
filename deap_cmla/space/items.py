"""The objects of a Choice, a Permutation or a Subset, and the lookup of their indices."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array

MAX_ITEMS = 1_000_000
#: The relative error with which `pandas.read_csv` may parse a float.
PARSING_TOLERANCE = 1e-12
_PLAIN_TYPES = (bool, int, float, str)
_ADDRESS = re.compile(" at 0x[0-9a-fA-F]+")
# The texts that `pandas.read_csv` reads as missing, in lower case.
_MISSING_TEXTS = {"", "none", "nan", "-nan", "na", "n/a", "null", "<na>", "#n/a", "#na"}


class Items:
    """A sequence of arbitrary objects. Errors call it `parameter`."""

    def __init__(self, parameter: str, values: Iterable[Any]) -> None:
        # A set's order differs between processes, and so would a seeded run.
        if isinstance(values, str | bytes | Set | Mapping) or not isinstance(values, Iterable):
            expected = "a list or another sequence"
            raise TypeError(checks.format_argument_error(parameter, expected, values))
        self.values = tuple(islice(values, MAX_ITEMS + 1))
        if not 1 <= len(self.values) <= MAX_ITEMS:
            expected = f"1 to {MAX_ITEMS:,} values"
            raise ValueError(checks.format_argument_error(parameter, expected, values))
        self.objects = np.fromiter(self.values, dtype=object)
        #: The values in a native dtype if they share one that holds them exactly.
        self.typed: Array = self.objects
        plain = list(map(to_plain, self.values))
        if set(map(type, plain)) in [{plain_type} for plain_type in _PLAIN_TYPES]:
            typed = np.array(plain)
            # NumPy rounds a mix of huge and negative integers.
            self.typed = typed if typed.tolist() == plain else self.objects

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return format_label(list(self.values))

    def __getstate__(self) -> dict[str, Any]:
        # The cached lookups hold object IDs, which are valid in this process only.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def has_duplicates(self) -> bool:
        return len(self._indices_by_key) < len(self.values)

    @cached_property
    def _indices_by_key(self) -> dict[object, int]:
        return {_get_key(value): index for index, value in enumerate(self.values)}

    @cached_property
    def _indices_by_id(self) -> dict[int, int]:
        return {id(value): self._indices_by_key[_get_key(value)] for value in self.values}

    @cached_property
    def _indices_by_text(self) -> dict[str, int]:
        return {
            _ADDRESS.sub("", to_text(value)): index
            for to_text in (format_label, repr, str)
            for index, value in enumerate(self.values)
        }

    def find_index(self, value: Any) -> int | None:
        """The index of `value`, or else of an equal item, preferably of the same type."""
        if (index := self._indices_by_key.get(_get_key(value))) is not None:
            return index
        equal = [index for index, item in enumerate(self.values) if _is_equal(item, value)]
        return min(equal, key=lambda i: type(self.values[i]) is not type(value), default=None)

    def find_indices(self, values: list[Any]) -> list[int | None]:
        """`find_index` of each value."""
        indices = list(map(self._indices_by_id.get, map(id, values)))
        return list(map(self.find_index, values)) if None in indices else indices

    def parse_cell(self, cell: Any) -> Any:
        """The item that a table cell stands for after a CSV round trip, or else `cell`."""
        cell = to_plain(cell)
        if is_missing(cell):
            items = [item for item in self.values if str(item).lower() in _MISSING_TEXTS]
            return min(items, key=lambda item: item is not None, default=cell)
        index = self.find_index(cell)
        if index is None and isinstance(cell, str):
            # A leading apostrophe keeps a spreadsheet from reading text as a formula.
            texts = _ADDRESS.sub("", cell), cell.removeprefix("'")
            index = next(
                (self._indices_by_text[t] for t in texts if t in self._indices_by_text), None
            )
        if index is not None:
            return self.values[index]
        number = _parse_number(cell)
        errors = np.abs([_parse_number(item) - number for item in self.values])
        if (errors <= PARSING_TOLERANCE * abs(number)).any():
            return self.values[np.nanargmin(errors)]
        return cell

    def parse_list(self, text: str) -> Any:
        """The items of the list whose `str` is `text`, or else `text`."""
        items, pending = [], list[str]()
        content = _ADDRESS.sub("", text).removeprefix("[").removesuffix("]")
        indices = {_ADDRESS.sub("", repr(item)): index for index, item in enumerate(self.values)}
        for part in content.split(", ") if content else ():
            # An item's own text may contain the separator.
            pending.append(part)
            if (index := indices.get(", ".join(pending))) is not None:
                items.append(self.values[index])
                pending.clear()
        return text if pending else items


def is_missing(cell: Any) -> bool:
    """Whether a table cell is None, NaN, `pandas.NA` or empty."""
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is None or type(cell).__name__ == "NAType" or (isinstance(cell, str) and not cell)


def to_plain(value: Any) -> Any:
    """A NumPy number or string as Python's own type, and anything else unchanged."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind in "biufU" else value


def _parse_number(value: Any) -> float:
    """The number that a CSV reader makes of `value`, or NaN."""
    if isinstance(value, str | numbers.Real):
        with suppress(ValueError, OverflowError):
            return float({"true": 1, "false": 0}.get(str(value).lower(), value))
    return math.nan


def _get_key(value: Any) -> object:
    # The type counts: 1, 1.0 and True are equal, yet may be three different items.
    plain = to_plain(value)
    return (type(plain), plain) if type(plain) in _PLAIN_TYPES else id(value)


def _is_equal(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray | np.generic) or isinstance(second, np.ndarray | np.generic):
        return np.array_equal(first, second)
    return bool(first == second)


def format_label(value: object) -> str:
    """A text for `value` that is the same in every process, so holds no memory address."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(format_label, value))) + "}"
    if type(value) is dict:
        pairs = (f"{format_label(key)}: {format_label(value[key])}" for key in value)
        return "{" + ", ".join(pairs) + "}"
    if type(value) is list:
        return f"[{', '.join(map(format_label, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(format_label, value))}{',' * (len(value) == 1)})"
    text = repr(value)
    if isinstance(value, str) or not _ADDRESS.search(text):
        return text
    if type(value).__repr__ is object.__repr__:
        return type(value).__qualname__
    # The rest of the text may be all that distinguishes two values, such as a partial's arguments.
    return getattr(value, "__qualname__", _ADDRESS.sub("", text))
