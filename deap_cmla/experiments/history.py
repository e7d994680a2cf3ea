"""One run's marginals, generation by generation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Floats
from deap_cmla.distributions.gaussian import Normal
from deap_cmla.experiments.repeats import run_once
from deap_cmla.experiments.study import Aim
from deap_cmla.strategies.base import Strategy

MAX_HISTORY_SIZE = 10**8


def marginal_history(
    f: Callable[[Any], Any],
    strategy: Strategy,
    generations: int,
    *,
    aim: Aim = "maximize",
    **options: Any,
) -> Floats:
    """Run `strategy`, and give its marginals at the start and after each generation.

    The axes are generation, gene and value. A value that a gene lacks has NaN, and so has every
    value of a gene whose marginal is a `Normal`. The `options` go to `maximize` or `minimize`.

    >>> from deap_cmla import CMLA
    >>> marginal_history(sum, CMLA(10, seed=1), 5).shape
    (6, 10, 2)
    """
    if not isinstance(strategy, Strategy):
        raise TypeError(
            checks.format_argument_error("strategy", "a strategy, such as PBIL(100)", strategy)
        )
    history = [_tabulate_marginals(strategy.marginals)]
    max_generations = max(MAX_HISTORY_SIZE // history[0].size, 1)
    recording_options = {
        "max_generations": checks.integer("generations", generations, 1, max_generations),
        "callback": lambda _: history.append(_tabulate_marginals(strategy.marginals)),
    }
    if reserved := sorted(options.keys() & recording_options):
        raise TypeError(f"marginal_history takes no {reserved[0]}: it sets its own")
    run_once(aim, f, strategy, options | recording_options)
    return np.array(history)


def _tabulate_marginals(marginals: Any) -> Floats:
    if isinstance(marginals, np.ndarray):
        return marginals
    rows: list[Any] = [[] if isinstance(marginal, Normal) else marginal for marginal in marginals]
    table = np.full((len(rows), max(1, *map(len, rows))), np.nan)
    for row, probabilities in zip(table, rows, strict=True):
        row[: len(probabilities)] = probabilities
    return table
