"""The base class of the benchmarks: input validation, bounded memory and a fingerprint."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.space import Space

MAX_TEMPORARY_SIZE = 2**20  # the entries of a formula's largest temporary array


class Benchmark(ABC):
    """An objective to maximise, over bits unless a subclass says otherwise.

    A subclass writes its formula once, in `_score`, and keeps the data that define it in public
    attributes. `size` is the number of variables, or None where any number fits.

    >>> class FirstBit(Benchmark):
    ...     def _score(self, genes):
    ...         return genes[:, 0].astype(int)
    >>> FirstBit()([1, 0, 0])
    (1,)
    >>> FirstBit().batch([[1, 0], [0, 1]])
    array([1, 0])
    """

    size: int | None = None
    _level_count = 2  # a gene is an integer below this
    _gene_dtype: np.dtype[np.generic] = np.dtype(np.uint8)
    _temporary_row_size = 0  # temporary entries for each row, where they can outnumber its genes

    @abstractmethod
    def _score(self, genes: Array) -> Array:
        """One score for each row of checked, unsigned genes, whatever the other rows hold."""

    def batch(self, rows: ArrayLike) -> Array:
        """The score of each row of a 2-D array. Larger is better."""
        genes = self._validate_genes(np.asarray(rows))
        step = MAX_TEMPORARY_SIZE // max(self._temporary_row_size, genes.shape[1]) or 1
        if len(genes) <= step:
            return self._score(genes)
        starts = range(0, len(genes), step)
        return np.concatenate([self._score(genes[start : start + step]) for start in starts])

    def __call__(self, individual: Sequence[float] | Array) -> tuple[float]:
        """The score of one individual, as the tuple that DEAP expects."""
        try:
            # NumPy reads a list of small integers five times faster by way of bytes.
            row = np.asarray(bytearray(individual) if isinstance(individual, list) else individual)
        except TypeError, ValueError:
            row = np.asarray(individual)
        if row.ndim != 1:
            expected = "a flat sequence of genes (`batch` takes several)"
            raise ValueError(checks.format_argument_error("individual", expected, individual))
        return (self.batch(row[None]).item(),)

    @property
    def space(self) -> Space | None:
        """The space to search, or None where any number of bits fits."""
        return None if self.size is None else Space(self.size)

    @property
    def fingerprint(self) -> str:
        """A hex digest of the class and its data, the same in every process."""
        digest = hashlib.sha256(type(self).__qualname__.encode())
        for name, value in sorted(vars(self).items()):
            if not name.startswith("_"):
                digest.update(f"{name} ".encode() + _serialize_content(value))
        return digest.hexdigest()

    def __repr__(self) -> str:
        size = "" if self.size is None else f" of {self.size} variables"
        return f"<{type(self).__name__}{size}>"

    def _validate_genes(self, rows: Array) -> Array:
        if rows.ndim != 2 or not rows.shape[1]:
            expected = "(candidates, variables), with at least one variable"
            raise ValueError(
                checks.format_argument_error("the shape of rows", expected, rows.shape)
            )
        if self.size is not None and rows.shape[1] != self.size:
            name = type(self).__name__
            raise ValueError(f"this {name} has {self.size} variables, got {rows.shape[1]} genes")
        kind = rows.dtype.kind
        if kind not in "biuf":
            raise TypeError(checks.format_argument_error("genes", "numbers", rows.dtype))
        if rows.size and (
            not np.maximum.reduce(rows, None).item() < self._level_count
            or (kind in "if" and np.minimum.reduce(rows, None) < 0)
            or (kind == "f" and (rows != np.floor(rows)).any())
        ):
            invalid = rows[~np.isin(rows, np.arange(self._level_count))].item(0)
            expected = f"integers from 0 to {self._level_count - 1}"
            raise ValueError(checks.format_argument_error("genes", expected, invalid))
        return rows.astype(self._gene_dtype, copy=False)


def _serialize_content(value: Any) -> bytes:
    """An attribute's value as bytes that are the same in every process."""
    if isinstance(value, Set):  # the order of a set follows hashes, which are salted
        return b"".join(sorted(map(_serialize_content, value)))
    if isinstance(value, Mapping):
        return b"".join(
            _serialize_content(key) + _serialize_content(item) for key, item in value.items()
        )
    try:
        data = np.asarray(value.fingerprint if isinstance(value, Benchmark) else value)
    except ValueError:  # rows of unequal lengths
        return b"".join(map(_serialize_content, value))
    layout = f"{data.dtype} {data.shape}".encode()
    if not data.dtype.hasobject:
        return layout + data.tobytes()
    if data.ndim:
        return layout + b"".join(map(_serialize_content, data.flat))
    return layout + re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)).encode()


def make_read_only(array: Array) -> Array:
    """`array`, read-only: a formula's tables are built once and would not follow a change."""
    array.flags.writeable = False
    return array
