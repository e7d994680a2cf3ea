"""The lines of a problem file as numbers, and errors that name the file and the line."""

import reprlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO
lazy import bz2
lazy import gzip
lazy import lzma
lazy import zlib

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.checks import PathLike

Line = tuple[int, list[str]]  # the line number and the fields

EXACT_LIMIT = 2**53  # a float holds every integer below this
MAX_LINE_LENGTH = 2**25
MAX_DECOMPRESSED_BYTES = 2**30
# The lambdas keep the imports lazy.
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": lambda: gzip,
    ".bz2": lambda: bz2,
    ".xz": lambda: lzma,
    ".lzma": lambda: lzma,
}


class FileFormatError(ValueError):
    """A problem file that cannot be read. It has the `path`, the `line` and the `reason`."""

    def __init__(self, path: PathLike, line: int, reason: str) -> None:
        super().__init__(path, line, reason)
        self.path, self.line, self.reason = path, line, reason

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}: {self.reason}"


@dataclass
class Numbers:
    """The numbers on some lines, in one flat array, with each line's number and field count."""

    path: PathLike
    values: Floats
    line_numbers: Array
    field_counts: Array

    def create_error(self, index: int, reason: str) -> FileFormatError:
        """An error on the line that holds `values[index]`."""
        row = np.searchsorted(np.cumsum(self.field_counts), index, side="right")
        return FileFormatError(self.path, int(self.line_numbers[row]), reason)

    def check_values(self, is_valid: Array, expected: str) -> None:
        """Raise an error for the first value where `is_valid` is False."""
        if not is_valid.all():
            index = int(is_valid.argmin())
            raise self.create_error(index, f"expected {expected}, got {self.values[index]:.15g}")

    def is_integer_within(self, low: int, high: int) -> Array:
        """Which values are integers from `low` to `high`."""
        return (self.values >= low) & (self.values <= high) & (self.values == np.rint(self.values))


class ProblemFile:
    """Iterates once over the lines that are neither empty nor comments."""

    def __init__(self, path: PathLike, text: TextIO) -> None:
        self.path = path
        self.last_line = 1
        self.end_mark_line = 0  # the latest line that holds only "%", which ends SATLIB's formulas
        self.lines = self._split_lines(text)

    def _split_lines(self, text: TextIO) -> Iterator[Line]:
        number = 1
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), 1):
            if len(line) == MAX_LINE_LENGTH:
                reason = f"expected a line of fewer than {MAX_LINE_LENGTH:,} characters"
                raise FileFormatError(self.path, number, reason)
            fields = line.partition("#")[0].split()
            if fields and fields[0][0] not in "cC%":
                yield number, fields
            elif fields == ["%"]:
                self.end_mark_line = number
        self.last_line = number

    def peek_lines(self, count: int) -> list[Line]:
        """Up to `count` of the next lines, without consuming them."""
        lookahead = list(islice(self.lines, count))
        self.lines = chain(lookahead, self.lines)
        return lookahead

    def read_line(self, expected: str) -> Line:
        """The next line, which must exist."""
        for line in self.lines:
            return line
        raise self.create_eof_error(expected)

    def parse_numbers(self, lines: Iterable[Line]) -> Numbers:
        """All the fields of `lines`, which must be numbers."""
        values, line_numbers, field_counts = array("d"), array("q"), array("q")
        for number, fields in lines:
            try:
                values.extend(map(float, fields))
            except ValueError:
                field = fields[len(values) - sum(field_counts)]
                raise self.create_line_error((number, [field]), "a number") from None
            line_numbers.append(number)
            field_counts.append(len(fields))
        numbers = Numbers(self.path, *map(np.asarray, (values, line_numbers, field_counts)))
        numbers.check_values(np.abs(numbers.values) < EXACT_LIMIT, "a finite number below 2**53")
        return numbers

    def parse_rows(self, lines: Iterable[Line], max_rows: int, columns: list[str]) -> Numbers:
        """Up to `max_rows` of `lines`, each with one number for each of `columns`."""
        numbers = self.parse_numbers(islice(lines, max_rows))
        for row in np.flatnonzero(numbers.field_counts != len(columns))[:1]:
            field_count = numbers.field_counts[row]
            reason = f"expected the numbers '{' '.join(columns)}', got {field_count} of them"
            raise FileFormatError(self.path, int(numbers.line_numbers[row]), reason)
        return numbers

    def parse_count(self, line_number: int, field: str, noun: str, low: int, high: int) -> int:
        """A count that a header declares."""
        numbers = self.parse_numbers([(line_number, [field])])
        expected = f"a number of {noun} from {low} to {high:,}"
        numbers.check_values(numbers.is_integer_within(low, high), expected)
        return int(numbers.values[0])

    def check_row_count(self, numbers: Numbers, row_count: int, noun: str) -> None:
        """Raise an error if the file ended before the header's `row_count` rows."""
        if (actual := len(numbers.line_numbers)) < row_count:
            raise self.create_eof_error(f"the header's {row_count} {noun}, found {actual}")

    def check_end(self, lines: Iterable[Line], after: str) -> None:
        """Raise an error if `lines` has a line left."""
        for line in lines:
            raise self.create_line_error(line, f"the end of the file after {after}")

    def create_line_error(self, line: Line, expected: str) -> FileFormatError:
        """An error that quotes `line`."""
        text = " ".join(line[1])
        is_binary = {"\0", "\ufffd"} & set(text)
        actual = "bytes that are not UTF-8 text" if is_binary else reprlib.repr(text)
        return FileFormatError(self.path, line[0], f"expected {expected}, got {actual}")

    def create_eof_error(self, expected: str) -> FileFormatError:
        """An error for a file that ends too early."""
        return FileFormatError(self.path, self.last_line, f"the file ends; expected {expected}")


def remove_compression_suffix(path: PathLike) -> Path:
    """The path that the file would have after decompression."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


@contextmanager
def open_problem_file(path: PathLike) -> Iterator[ProblemFile]:
    """The file at `path`, decompressed according to its suffix. Comments may have any encoding."""
    open_file = open
    if (suffix := Path(path).suffix.lower()) in DECOMPRESSORS:
        open_file = DECOMPRESSORS[suffix]().open
        _check_compressed_file(path, open_file, suffix)
    with open_file(path, "rt", encoding="utf-8-sig", errors="replace") as text:
        yield ProblemFile(path, text)


def _check_compressed_file(path: PathLike, open_file: Callable[..., Any], suffix: str) -> None:
    """Verify the checksum and the size first, since decompression is far faster than parsing."""
    with open(path, "rb") as compressed, open_file(compressed) as stream:
        try:
            while stream.read(2**20):
                if stream.tell() > MAX_DECOMPRESSED_BYTES:
                    reason = f"expected at most {MAX_DECOMPRESSED_BYTES:,} decompressed bytes"
                    raise FileFormatError(path, 1, reason)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise FileFormatError(path, 1, f"cannot decompress as {suffix}: {error}") from None
