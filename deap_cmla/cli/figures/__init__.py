"""`python -m deap_cmla figures`: the paper's figures and theory, with a verdict on each claim."""

import argparse
from pathlib import Path

import matplotlib

from deap_cmla import checks
from deap_cmla.cli.figures import comparisons, theory, thesis
from deap_cmla.cli.figures.report import FULL, QUICK, STYLE, Report

FIGURE_FUNCTIONS = (
    comparisons.draw_max_ones,
    comparisons.draw_leading_ones_blocks,
    comparisons.draw_drift,
    theory.draw_overgeneralisation,
    theory.draw_basins,
    theory.draw_lemmas,
    theory.draw_theorem,
    thesis.draw_sampled_fitness,
    thesis.draw_trajectories,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("figures"),
        metavar="DIR",
        help="the directory for the figures and their data (default: figures)",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help=f"{QUICK.long_runs} to {QUICK.runs} runs in place of {FULL.runs}, and fewer samples",
    )
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="local processes, or -1 for one a core; the results do not depend on it",
    )


def run_command(arguments: argparse.Namespace) -> int:
    """Draw everything. A claim that fails is a finding and no error, so the status stays 0."""
    if arguments.workers not in (None, -1):
        checks.integer("--workers (or -1 for every core)", arguments.workers)
    report = Report(arguments.out, QUICK if arguments.quick else FULL, arguments.workers)
    with matplotlib.rc_context(STYLE):
        for draw_figure in FIGURE_FUNCTIONS:
            draw_figure(report)
    report.write_summary()
    return 0
