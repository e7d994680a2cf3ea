"""A run's result as a summary, as text and as a plot."""

from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from deap_cmla import checks
from deap_cmla.benchmarks import GraphColoring, Knapsack, MaxSat
from deap_cmla.benchmarks.loading import Problem
from deap_cmla.optimize import Result
from deap_cmla.solve import describe_gap, gap_to

Summary = dict[str, Any]

PLOT_SUFFIXES = ".png", ".svg", ".pdf"


def summarize_result(problem: Problem, result: Result, best_known: float | None) -> Summary:
    """What the run found, in JSON's types. Only a feasible solution has a gap."""
    solution = value = gap = None
    feasible = False
    if result.x is not None:
        solution = [int(gene) for gene in result.x]
        value = int(result.value) if result.value.is_integer() else result.value
        # These score below zero exactly when a solution violates their constraints.
        feasible = value >= 0 or not isinstance(problem, Knapsack | GraphColoring | MaxSat)
    summary: Summary = {"problem": type(problem).__name__, "variables": problem.size}
    if isinstance(problem, GraphColoring):
        summary["colors"] = len(set(solution or ()))
    if isinstance(problem, MaxSat) and problem.weights is not None:
        summary["cost"] = gap_to(problem.upper_bound, value or 0) if feasible else None
    if feasible and best_known is not None:
        gap = (
            summary["colors"] - best_known
            if "colors" in summary
            else gap_to(best_known, result.value)
        )
    return summary | {
        "value": value,
        "feasible": feasible,
        "best_known": best_known,
        "gap": gap,
        "evaluations": result.evaluations,
        "reason": result.reason,
        "solution": solution,
    }


def format_summary(summary: Summary) -> str:
    """The summary for a person to read."""
    lines = [
        f"{_format_file_name(summary)}: {summary['problem']} of {summary['variables']:,} variables",
        f"{summary['strategy']} found {_format_finding(summary)} "
        f"in {summary['evaluations']:,} evaluations (stopped: {summary['reason']})",
    ]
    if summary["gap"] is not None:
        lines.append(describe_gap(summary["best_known"], summary["gap"]))
    if summary["solution"] is not None:
        lines.append(f"solution {' '.join(map(str, summary['solution']))}")
    return "\n".join(lines)


def check_plot_path(path: Path) -> None:
    """Raise an error before the run if the plot could not be saved after it."""
    checks.one_of("the suffix of --plot", path.suffix.lower(), PLOT_SUFFIXES)
    if not path.parent.is_dir():
        raise ValueError(f"the directory of --plot does not exist: {path.parent}")


def plot_progress(summary: Summary, result: Result) -> Figure:
    """The best score so far against the evaluations."""
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    evaluations, best = result.logbook.select("evals", "best")
    if summary["problem"] in ("Knapsack", "MaxSat") and summary["feasible"]:
        best = [max(value, 0) for value in best]  # an infeasible start would flatten the rest
    axes.step(evaluations, best, "o-", where="post", markevery=slice(-1, None), label="best so far")
    # A colouring's best known value counts colours, and its score counts conflicts.
    if summary["best_known"] is not None and "colors" not in summary:
        axes.axhline(summary["best_known"], color="grey", linestyle="--", label="best known")
    axes.set(xlabel="evaluations", ylabel="score", xscale="log")
    axes.set_title(
        f"{summary['strategy']} on {_format_file_name(summary)}", parse_math=False, usetex=False
    )
    axes.legend(loc="lower right")
    return figure


def _format_finding(summary: Summary) -> str:
    value = summary["value"]
    if value is None:
        return "nothing"
    if "colors" in summary:
        return (
            f"{summary['colors']} colours with {-value} clashing edge{'' if value == -1 else 's'}"
        )
    if "cost" in summary:
        if summary["feasible"]:
            return f"{_format_number(value)} (cost {_format_number(summary['cost'])})"
        return f"no assignment that satisfies the hard clauses (the best violates {-value})"
    if not summary["feasible"]:
        return f"no choice that fits (the closest is {-value:.15g} overweight)"
    return _format_number(value)


def _format_number(value: float) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _format_file_name(summary: Summary) -> str:
    """The name with escapes for control characters, which a terminal or a font would act on."""
    name = Path(summary["file"]).name
    return name if name.isprintable() else repr(name)
