"""The command's options, and the run that they ask for."""

import argparse
import inspect
import json
import signal
import sys
from pathlib import Path

import deap_cmla
from deap_cmla import benchmarks, checks, solve
from deap_cmla.benchmarks import GraphColoring
from deap_cmla.benchmarks.formats import FORMATS
from deap_cmla.benchmarks.loading import Problem
from deap_cmla.cli.solve import report
from deap_cmla.cli.solve.solver import Solver
from deap_cmla.strategies.base import Strategy

STRATEGIES = {
    name: item
    for name, item in sorted(vars(deap_cmla).items())
    if inspect.isclass(item) and issubclass(item, Strategy) and not inspect.isabstract(item)
}
EVALS_PER_VARIABLE = 1000
MAX_DEFAULT_EVALS = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Give `parser` the command's options."""
    add = parser.add_argument
    add("file", type=Path, help="the problem, plain or as .gz, .bz2 or .xz")
    add("--format", type=str.lower, choices=FORMATS, help="default: detected from the content")
    add(
        "--max-evals",
        type=float,
        metavar="N",
        help=f"the budget (default, unless --max-seconds is given: {EVALS_PER_VARIABLE:,} "
        f"for each variable, up to {MAX_DEFAULT_EVALS:,})",
    )
    add("--max-seconds", type=float, metavar="S", help="a limit on the search's time")
    canonical_names = {name.lower(): name for name in STRATEGIES}
    add(
        "--strategy",
        type=lambda name: canonical_names.get(name.lower(), name),
        choices=STRATEGIES,
        default="AutoEDA",
        help="default: %(default)s",
    )
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add("--colors", type=int, metavar="N", help="for a graph (default: as few as can be found)")
    add("--workers", type=int, default=1, metavar="N", help="processes, or -1 for every core")
    add("--checkpoint", type=Path, metavar="FILE", help="save here, and resume if it exists")
    add("--plot", type=Path, metavar="FILE", help="draw the progress as .png, .svg or .pdf")
    add("--json", action="store_true", help="print the result as one JSON object")


def run_command(arguments: argparse.Namespace) -> int:
    """Solve the file and print the result, also after Ctrl-C or SIGTERM."""
    if arguments.plot is not None:
        report.check_plot_path(arguments.plot)
    problem = _read_problem(arguments.file, arguments.format, arguments.colors)
    best_known = _find_best_known_or_warn(arguments.file, problem)
    solver = Solver(
        strategy=STRATEGIES[arguments.strategy],
        seed=arguments.seed,
        max_evals=_compute_budget(arguments, problem.size),
        max_seconds=arguments.max_seconds,
        workers=arguments.workers,
        checkpoint=arguments.checkpoint,
    )
    if isinstance(problem, GraphColoring) and arguments.colors is None:
        result = solver.minimize_color_count(problem)
    else:
        result = solver.solve(problem)
    summary = {"file": str(arguments.file), "strategy": arguments.strategy, "seed": arguments.seed}
    summary |= report.summarize_result(problem, result, best_known)
    try:
        print(json.dumps(summary) if arguments.json else report.format_summary(summary), flush=True)
    finally:  # a closed pipe must not prevent the plot
        if arguments.plot is not None:
            report.plot_progress(summary, result).savefig(arguments.plot)
    if result.reason == "interrupted":
        raise KeyboardInterrupt
    return 128 + signal.SIGTERM if result.reason == "terminated" else 0


def _read_problem(path: Path, format: str | None, colors: int | None) -> Problem:
    problem = benchmarks.from_file(path, format)
    if colors is None:
        return problem
    if not isinstance(problem, GraphColoring):
        raise ValueError(f"--colors is for graph colouring; {path} is a {type(problem).__name__}")
    return GraphColoring(problem.size, problem.edges, colors)


def _find_best_known_or_warn(path: Path, problem: Problem) -> float | None:
    """The table is only for comparison, so a fault in it does not prevent the run."""
    try:
        return solve.best_known(path, problem)
    except (OSError, ValueError) as error:
        print(f"warning: no best known value: {error}", file=sys.stderr)
        return None


def _compute_budget(arguments: argparse.Namespace, variables: int) -> int | None:
    if arguments.max_evals is not None:
        return checks.integer("--max-evals", arguments.max_evals)
    if arguments.max_seconds is not None:
        return None
    return min(EVALS_PER_VARIABLE * variables, MAX_DEFAULT_EVALS)
