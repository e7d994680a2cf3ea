"""The file formats, each read into the arguments of its benchmark."""

import math
from array import array
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from itertools import islice

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.benchmarks.problem_file import (
    EXACT_LIMIT,
    Line,
    Numbers,
    ProblemFile,
    remove_compression_suffix,
)
from deap_cmla.space.variables import MAX_VARIABLES

MAX_ENTRIES = 10**8  # edges or clauses
FORMATS = {
    "knapsack": "Pisinger's 0/1 knapsack",
    "maxcut": "Gset and Biq Mac graphs",
    "qubo": "Biq Mac sparse matrices",
    "cnf": "DIMACS CNF",
    "wcnf": "weighted CNF, classic or 2022",
    "col": "DIMACS graph colouring",
}
_GRAPH_KEYWORDS = ["edge", "edges", "col"]


def detect_format(file: ProblemFile) -> str:
    """The key of `FORMATS` that the first lines suggest. A QUBO file begins like a "maxcut" one."""
    expected = "the header of a problem"
    lookahead = file.peek_lines(2)
    if not lookahead:
        raise file.create_eof_error(expected)
    header = [field.lower() for field in lookahead[0][1]]
    match header:
        case ["p", "cnf" | "wcnf" as keyword, *_]:
            return keyword
        case ["p", keyword, *_] if keyword in _GRAPH_KEYWORDS:
            return "col"
        case ["h", *_] | [_, _, *_, "0"]:
            return "wcnf"
        case [_, "0"] if _has_wcnf_suffix(file):
            return "wcnf"
        case [first] | [first, _] if first.lstrip("+-")[:1].isdigit():
            return "maxcut" if len(header) == 2 and len(lookahead[-1][1]) == 3 else "knapsack"
    raise file.create_line_error(lookahead[0], expected)


def _has_wcnf_suffix(file: ProblemFile) -> bool:
    """Whether the file is named *.wcnf, before any compression."""
    return remove_compression_suffix(file.path).suffix.lower() == ".wcnf"


def read_knapsack(file: ProblemFile) -> tuple[Array, Array, float]:
    """Values, weights and capacity from "items capacity", then "value weight" for each item."""
    expected = "the header 'items capacity'"
    line_number, header = file.read_line(expected)
    if len(header) > 2:
        raise file.create_line_error((line_number, header), expected)
    size = file.parse_count(line_number, header[0], "items", 1, MAX_VARIABLES)
    line = (line_number, header[1:]) if len(header) == 2 else file.read_line("the capacity")
    capacity = file.parse_rows([line], 1, ["capacity"])
    capacity.check_values(capacity.values >= 0, "a capacity of at least 0")

    items = file.parse_rows(file.lines, size, ["value", "weight"])
    file.check_row_count(items, size, "items")
    items.check_values(items.values >= 0, "values and weights of at least 0")
    table = items.values.reshape(size, 2)
    items.check_values(np.cumsum(table, axis=0) < EXACT_LIMIT, "numbers that total less than 2**53")
    for _, fields in file.peek_lines(1):
        if len(fields) == size and set(fields) <= {"0", "1"}:
            next(file.lines)  # Pisinger's files end with a solution
    file.check_end(file.lines, f"the header's {size} items")
    return table[:, 0], table[:, 1], capacity.values.item()


def read_weighted_edges(file: ProblemFile) -> tuple[int, Array, Array]:
    """Size, edges and weights from "vertices edges", then "vertex vertex weight" for each edge."""
    size, count = _parse_header(file, file.read_line("a header"), [], "vertices", "edges")
    numbers = _read_edges(file, file.lines, size, count, ["vertex", "vertex", "weight"])
    file.check_row_count(numbers, count, "edges")
    table = numbers.values.reshape(count, 3)
    totals = np.cumsum(np.abs(table), axis=0)
    numbers.check_values(totals < EXACT_LIMIT, "weights that total less than 2**53")
    return size, table[:, :2].astype(np.int64) - 1, table[:, 2]


def read_col(file: ProblemFile) -> tuple[int, Array]:
    """Size and edges from DIMACS: "p edge vertices edges", then "e vertex vertex" for each edge."""

    def iterate_edge_lines() -> Iterator[Line]:
        for line_number, fields in file.lines:
            if fields[0] in ("e", "E"):
                yield line_number, fields[1:]
            elif fields[0] not in ("n", "N"):  # a vertex's weight, which colouring does not use
                raise file.create_line_error((line_number, fields), "an edge 'e vertex vertex'")

    header = file.read_line("a header")
    size, count = _parse_header(file, header, _GRAPH_KEYWORDS, "vertices", "edges")
    numbers = _read_edges(file, iterate_edge_lines(), size, count, ["vertex", "vertex"])
    edges = numbers.values.reshape(-1, 2) - 1
    # The headers of the DSJC files count each edge in both directions, and list it once.
    if 2 * len(edges) != count or len(np.unique(np.sort(edges) @ [size, 1])) < len(edges):
        file.check_row_count(numbers, count, "edges")
    return size, edges


def read_cnf(file: ProblemFile) -> tuple[int, Array]:
    """Size and literals from DIMACS: "p cnf variables clauses", then clauses that end with 0."""
    size, count = _parse_header(file, file.read_line("a header"), ["cnf"], "variables", "clauses")

    def iterate_clause_lines() -> Iterator[Line]:
        zero_count = 0
        for line in file.lines:
            yield line
            zero_count += line[1].count("0")
            if zero_count > count + 1:  # already an error, so skip the rest
                return

    numbers = _parse_literals(file, iterate_clause_lines(), size)
    literals = numbers.values
    trailer_length = numbers.field_counts[numbers.line_numbers > file.end_mark_line].sum()
    if file.end_mark_line and trailer_length == 1 and literals[-1] == 0:
        literals = literals[:-1]  # SATLIB's closing "%" and "0" are no empty clause
    if literals[-1:].any():
        literals = np.append(literals, 0)  # the last clause may omit its 0

    ends = np.flatnonzero(literals == 0) + 1
    if len(ends) < count:
        raise file.create_eof_error(f"the header's {count} clauses, found {len(ends)}")
    if len(ends) > count:
        reason = f"expected the end of the file after the header's {count} clauses"
        raise numbers.create_error(int(ends[count - 1]) if count else 0, reason)
    return size, literals


def read_wcnf(file: ProblemFile, *, is_format_known: bool) -> tuple[int, Array, Floats]:
    """Size, literals and weights from one clause a line: its weight, its literals and 0.

    A hard clause gets an infinite weight. After the header "p wcnf variables clauses top", it has
    a weight of at least `top`; in the format of 2022, which has no header, it has the weight "h".
    """
    size, count, top = MAX_VARIABLES, MAX_ENTRIES, Decimal("inf")
    has_header = any(fields[0] in ("p", "P") for _, fields in file.peek_lines(1))
    if has_header:
        line_number, fields = file.read_line("a header")
        if len(fields) == 5:
            top = _parse_weight(file, line_number, fields.pop())
        size, count = _parse_header(file, (line_number, fields), ["wcnf"], "variables", "clauses")
    weights = array("d")

    def iterate_clause_lines() -> Iterator[Line]:
        total = 0.0
        for line_number, (first, *fields) in islice(file.lines, count):
            is_hard = first in ("h", "H") or _parse_weight(file, line_number, first) >= top
            weights.append(math.inf if is_hard else float(Decimal(first)))
            total += 0 if is_hard else weights[-1]
            if total >= EXACT_LIMIT:
                expected = "soft weights that total less than 2**53"
                raise file.create_line_error((line_number, [first]), expected)
            if has_header and len(weights) == count and fields and fields[-1] != "0":
                fields.append("0")  # the last clause may omit its 0
            yield line_number, fields

    numbers = _parse_literals(file, iterate_clause_lines(), size)
    if has_header:
        file.check_row_count(numbers, count, "clauses")
    file.check_end(file.lines, f"{count} clauses")
    for row in np.flatnonzero(numbers.field_counts == 0)[:1]:
        raise file.create_line_error((int(numbers.line_numbers[row]), []), "literals and 0")
    is_last = np.zeros(len(numbers.values), bool)
    is_last[np.cumsum(numbers.field_counts) - 1] = True
    numbers.check_values((numbers.values == 0) == is_last, "one clause a line, closed by 0")
    if not has_header and not (size := int(np.abs(numbers.values).max(initial=0))):
        raise file.create_eof_error("a clause with a literal")
    if not (is_format_known or has_header or math.inf in weights or _has_wcnf_suffix(file)):
        # CNF without its header would pass for soft clauses.
        raise file.create_eof_error("a 'p' header, a hard clause 'h' or the suffix .wcnf")
    return size, numbers.values, np.asarray(weights)


def _parse_weight(file: ProblemFile, line_number: int, field: str) -> Decimal:
    """The exact value, since `top` may be 2**64 - 1 and a float would round it."""
    try:
        if 0 <= (weight := Decimal(field)) < math.inf:
            return weight
    except InvalidOperation:
        pass
    raise file.create_line_error((line_number, [field]), "a clause's weight of at least 0")


def _parse_literals(file: ProblemFile, lines: Iterator[Line], size: int) -> Numbers:
    numbers = file.parse_numbers(lines)
    expected = f"a literal from {-size} to {size}"
    numbers.check_values(numbers.is_integer_within(-size, size), expected)
    return numbers


def _parse_header(
    file: ProblemFile, line: Line, keywords: list[str], variable_noun: str, entry_noun: str
) -> tuple[int, int]:
    """The header's two counts. Those of DIMACS follow "p" and one of `keywords`."""
    prefixes = [["p", keyword] for keyword in keywords] or [[]]
    line_number, fields = line
    if len(fields) < 2 or [field.lower() for field in fields[:-2]] not in prefixes:
        expected = f"the header '{' '.join([*prefixes[0], variable_noun, entry_noun])}'"
        raise file.create_line_error(line, expected)
    return (
        file.parse_count(line_number, fields[-2], variable_noun, 1, MAX_VARIABLES),
        file.parse_count(line_number, fields[-1], entry_noun, 0, MAX_ENTRIES),
    )


def _read_edges(
    file: ProblemFile, lines: Iterator[Line], size: int, max_count: int, columns: list[str]
) -> Numbers:
    """The rest of the file: up to `max_count` edges, whose first two columns are vertices."""
    numbers = file.parse_rows(lines, max_count, columns)
    is_valid = numbers.is_integer_within(1, size).reshape(-1, len(columns))
    is_valid[:, 2:] = True
    numbers.check_values(is_valid, f"a vertex from 1 to {size}")
    file.check_end(lines, f"the header's {max_count} edges")
    return numbers
