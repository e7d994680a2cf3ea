"""The paper's Figures 1 to 6 (section 5.2), with SharedCMLA added, and why CMLA stalls."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from matplotlib.ticker import MaxNLocator

from deap_cmla import benchmarks, experiments, plots
from deap_cmla.cli.figures.report import Report, create_panels, format_numbers
from deap_cmla.experiments.study import AXES, Study, interval
from deap_cmla.strategies.base import Strategy
from deap_cmla.strategies.cmla import CMLA
from deap_cmla.strategies.pbil import PBIL
from deap_cmla.strategies.shared_cmla import SharedCMLA

BITS = 100
BLOCK_SIZE = 5
BLOCKS = BITS // BLOCK_SIZE
COLLABORATORS = (1, 4, 16)

# The paper gives neither the lengths of its runs nor PBIL's settings, so these are ours.
MAX_ONES_GENERATIONS = 50
BLOCKS_GENERATIONS = 2000
STALLED_GENERATIONS = 500
PAPER_CMLA = partial(CMLA, BITS, tournament_size=2, learning_rate=1, margin=0)

FAST, SLOW, BASELINE, SHARED = "CMLA, rate 1", "CMLA, rate 0.05", "PBIL", "SharedCMLA (ours)"
BLOCK_STRATEGIES: dict[str, Callable[..., Strategy]] = {
    FAST: partial(PAPER_CMLA, collaborators=8),
    SLOW: partial(PAPER_CMLA, collaborators=8, learning_rate=0.05),
    BASELINE: partial(PBIL, BITS, lambda_=200, mu=10, learning_rate=0.05, margin=0),
    SHARED: partial(SharedCMLA, BITS),
}


def draw_max_ones(report: Report) -> None:
    """Figures 1 and 2."""
    strategies = {f"CMLA, N = {n}": partial(PAPER_CMLA, collaborators=n) for n in COLLABORATORS}
    labels = list(strategies)
    study = experiments.compare(
        benchmarks.MaxOnes(),
        {**strategies, SHARED: BLOCK_STRATEGIES[SHARED]},
        seeds=report.scale.runs,
        workers=report.workers,
        max_generations=MAX_ONES_GENERATIONS,
    )
    budgets = [study.runs[label][0].evaluations[-1] for label in labels]
    _draw_pair(report, 1, study, f"MaxOnes, {BITS} bits", budgets)
    check_max_ones_claims(report, study, labels)


def check_max_ones_claims(report: Report, study: Study, labels: list[str]) -> None:
    """`labels` are CMLA's, by rising N."""
    finals = [interval(study.final(label)) for label in labels]
    gains = [interval(study.final(more) - study.final(fewer)) for fewer, more in pairwise(labels)]
    report.record_verdict(
        "figure1",
        "more collaborators give better solutions in the same number of generations",
        all(gain.low > 0 for gain in gains),
        f"N = {format_numbers(COLLABORATORS, 'd')} end at "
        + ", ".join(f"{final.mean:.1f} +- {final.high - final.mean:.1f}" for final in finals),
    )
    common = min(study.final(label).min() for label in labels)
    costs = [np.median(study.evaluations_to(label, common)) for label in labels]
    report.record_verdict(
        "figure2",
        "more collaborators need more evaluations for the same score",
        all(fewer < more for fewer, more in pairwise(costs)),
        f"median evaluations to {common:g}, which every run reaches: "
        f"{format_numbers(costs, '.0f')}",
    )


def draw_leading_ones_blocks(report: Report) -> None:
    """Figures 3 to 6."""
    compare = partial(
        experiments.compare,
        benchmarks.LeadingOnesBlocks(BLOCK_SIZE),
        seeds=report.scale.long_runs,
        workers=report.workers,
        target=BLOCKS,
    )
    others = {label: factory for label, factory in BLOCK_STRATEGIES.items() if label != FAST}
    study = Study(
        compare({FAST: BLOCK_STRATEGIES[FAST]}, max_generations=STALLED_GENERATIONS).runs
        | compare(others, max_generations=BLOCKS_GENERATIONS).runs
    )
    title = f"LeadingOnesBlocks, {BITS} bits in blocks of {BLOCK_SIZE}"
    _draw_pair(report, 3, study.only(FAST, BASELINE, SHARED), title)
    _draw_pair(report, 5, study.only(SLOW, BASELINE, SHARED), title)
    check_block_claims(report, study)


def check_block_claims(report: Report, study: Study) -> None:
    stalled, baseline = interval(study.final(FAST)), interval(study.final(BASELINE))
    report.record_verdict(
        "figure3, figure4",
        f"at rate 1, CMLA stalls below half of the optimum of {BLOCKS}, and below PBIL",
        stalled.high < min(BLOCKS / 2, baseline.low),
        f"it ends at {stalled.mean:.1f} +- {stalled.high - stalled.mean:.1f}, "
        f"and PBIL at {baseline.mean:.1f}",
    )
    solved = study.final(SLOW) == BLOCKS
    report.record_verdict(
        "figure5",
        "at rate 0.05, CMLA reaches the optimum in at least nine runs of ten",
        solved.mean() >= 0.9,
        f"{solved.sum()} of {len(solved)} runs do",
    )
    slow, pbil, shared = (
        np.median(study.evaluations_to(label, BLOCKS)) for label in (SLOW, BASELINE, SHARED)
    )
    report.record_verdict(
        "figure6",
        "it then needs over twice the evaluations of PBIL",
        slow > 2 * pbil,
        f"medians of {slow:.0f} and {pbil:.0f}",
    )
    report.record_verdict(
        "figure6",
        "(ours) SharedCMLA needs fewer evaluations than either",
        shared < min(slow, pbil),
        f"a median of {shared:.0f}",
    )


def draw_drift(report: Report) -> None:
    """One run's marginals for each kind of CMLA: at rate 1, bits settle before they matter."""
    figure, axes = create_panels(
        3, "The probability of a one on LeadingOnesBlocks, in one run each", 2.7
    )
    rows = []
    for ax, label in zip(axes, (FAST, SLOW, SHARED), strict=True):
        history = experiments.marginal_history(
            benchmarks.LeadingOnesBlocks(BLOCK_SIZE),
            BLOCK_STRATEGIES[label](seed=0),
            60 if label == FAST else BLOCKS_GENERATIONS,
            target=BLOCKS,
        )
        plots.marginals(history, colorbar=ax is axes[-1], ax=ax).set_title(label)
        ax.label_outer()
        rows += [(label, step, *ones.round(4)) for step, ones in enumerate(history[:, :, 1])]
    report.save_figure("marginals", figure)
    report.save_table(
        "marginals", ["label", "generations", *(f"bit {i}" for i in range(BITS))], rows
    )


def _draw_pair(
    report: Report, number: int, study: Study, title: str, budgets: Sequence[int] = ()
) -> None:
    """Figure `number` against generations, and the next against evaluations."""
    for offset, against in enumerate(AXES):
        name = f"figure{number + offset}"
        figure, (ax,) = create_panels(1, f"Figure {number + offset}: {title}", 3.6)
        plots.best_so_far(study, against, ax=ax)
        ax.set_title(f"Means of {len(study.runs[SHARED])} runs, with 95% confidence bands")
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 5, 10]))
        columns = 3 if len(study.runs) == 3 else 2
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns)
        if against == "evaluations":
            ax.set_xscale("log")
            for budget, color in zip(budgets, plots.COLORS, strict=False):
                ax.axvline(budget, color=color, linestyle=":", linewidth=0.8)
        report.save_figure(name, figure)
        study.curves_to_csv(report.output_directory / f"{name}.csv", against)
