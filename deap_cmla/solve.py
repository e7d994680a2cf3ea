"""Best known values, from a table beside the problem files."""

import csv
import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from deap_cmla import checks
from deap_cmla.benchmarks import Benchmark, FileFormatError
from deap_cmla.benchmarks.problem_file import remove_compression_suffix
from deap_cmla.checks import PathLike

INDEX_FILE_NAME = "INDEX.tsv"
COLUMNS = "path", "best_value"


def best_known(path: PathLike, problem: Benchmark) -> float | None:
    """The file's `best_value` in the nearest INDEX.tsv that has one, in its directory or above.

    The table's column `path` is relative to the table's directory, and may omit a compression
    suffix. If the scores of `problem`, the file's content, are integers, the value must be one too.
    """
    file = remove_compression_suffix(os.path.abspath(path))
    for directory in file.parents:
        index = directory / INDEX_FILE_NAME
        if index.is_file():
            for line, listed_path, value in _iterate_entries(index):
                listed_file = os.path.normpath(directory / listed_path.replace("\\", "/"))
                if value and remove_compression_suffix(listed_file) == file:
                    return _parse_best_value(index, line, value, problem)
    return None


def gap_to(known_value: float, value: float) -> float:
    """How far `value` falls short of `known_value`. The rounding in a sum of decimals is no gap.

    >>> gap_to(200, 197), gap_to(0.3, 0.1 + 0.2)
    (3, 0.0)
    """
    gap = known_value - value
    return 0.0 if abs(gap) < min(1e-14 * abs(known_value), 1) else gap


def describe_gap(known_value: float, gap: float) -> str:
    """The text for a shortfall from `known_value` by `gap`.

    >>> describe_gap(200, 3)
    'best known 200, gap 3 (1.50%)'
    """
    percentage = f" ({gap / abs(known_value):.2%})" if known_value else ""
    return f"best known {known_value:.15g}, gap {gap:.12g}{percentage}"


def _iterate_entries(index: Path) -> Iterator[tuple[int, str, str]]:
    """The line, path and best value of each row below the header."""
    with index.open(newline="", encoding="utf-8-sig", errors="replace") as text:
        reader = csv.reader(text, "excel-tab")
        try:
            headers = ([cell.strip().lower().replace(" ", "_") for cell in row] for row in reader)
            header = next((names for names in headers if set(COLUMNS) <= set(names)), None)
            if header is None:
                reason = "expected a header with 'path' and 'best_value', in tab-separated UTF-8"
                raise FileFormatError(index, 1, reason)
            for row in reader:
                cells = dict(zip(header, map(str.strip, row), strict=False))
                yield reader.line_num, cells.get("path", ""), cells.get("best_value", "")
        except csv.Error as error:
            raise FileFormatError(index, reader.line_num, str(error)) from None


def _parse_best_value(index: Path, line: int, text: str, problem: Benchmark) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    # Some spreadsheets write 1296 as 1.296.
    is_integral = problem.batch(np.zeros((0, problem.size or 1), bool)).dtype.kind == "i"
    if not math.isfinite(value) or (is_integral and not value.is_integer()):
        expected = "an integer such as 1234" if is_integral else "a number such as 1234.5"
        raise FileFormatError(
            index, line, checks.format_argument_error("best_value", expected, text)
        )
    return value
