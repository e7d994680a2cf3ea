"""The benchmark that a file describes, in whichever format."""

from deap_cmla import checks
from deap_cmla.benchmarks import formats
from deap_cmla.benchmarks.combinatorial import (
    GraphColoring,
    Knapsack,
    MaxCut,
    MaxSat,
    Qubo,
    build_symmetric_matrix,
)
from deap_cmla.benchmarks.problem_file import (
    DECOMPRESSORS,
    FileFormatError,
    ProblemFile,
    open_problem_file,
)
from deap_cmla.checks import PathLike

Problem = Knapsack | MaxCut | Qubo | MaxSat | GraphColoring

_SUPPORTED_FORMATS = (
    "The supported formats are "
    + ", ".join(f"{name} ({description})" for name, description in formats.FORMATS.items())
    + f"; a compressed file must end with one of {', '.join(DECOMPRESSORS)}"
)


def from_file(path: PathLike, format: str | None = None) -> Problem:
    """The problem in a file, which is decompressed if it ends with .gz, .bz2 or .xz.

    `format` is "knapsack", "maxcut", "qubo", "cnf", "wcnf" or "col", and by default is detected
    from the content. Diagonal entries distinguish a QUBO file from a max-cut file.
    """
    checks.one_of("format", format, [None, *formats.FORMATS])
    with open_problem_file(path) as file:
        if format is not None:
            return _read_problem(file, format, is_format_known=True)
        has_dimacs_header = any(fields[0] in ("p", "P") for _, fields in file.peek_lines(1))
        try:
            format = formats.detect_format(file)
            return _read_problem(file, format, is_format_known=False)
        except FileFormatError as error:
            if format and has_dimacs_header:
                raise
            # Other formats also begin with bare numbers, so the detection itself may be wrong.
            detected = f" (read as {format})" if format else ""
            reason = f"{error.reason}{detected}. {_SUPPORTED_FORMATS}"
            raise FileFormatError(path, error.line, reason) from None


def _read_problem(file: ProblemFile, format: str, *, is_format_known: bool) -> Problem:
    match format:
        case "knapsack":
            return Knapsack(*formats.read_knapsack(file))
        case "cnf":
            return MaxSat(*formats.read_cnf(file))
        case "wcnf":
            return MaxSat(*formats.read_wcnf(file, is_format_known=is_format_known))
        case "col":
            return GraphColoring(*formats.read_col(file))
    size, edges, weights = formats.read_weighted_edges(file)
    if format == "qubo" or (not is_format_known and (edges[:, 0] == edges[:, 1]).any()):
        return Qubo(build_symmetric_matrix(file.path, size, edges, weights))
    return MaxCut(size, edges, weights)
