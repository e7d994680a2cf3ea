"""Strategies, or any other work, repeated over seeds and spread over workers."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
lazy from tqdm import tqdm

from deap_cmla import checks
from deap_cmla.experiments.study import Aim, Run, Study
from deap_cmla.optimize import Result, maximize, minimize
from deap_cmla.parallel import Dispatcher
from deap_cmla.strategies.base import Strategy

MAX_RUNS = 1_000_000
_OPTIMIZERS: dict[Aim, Callable[..., Result]] = {"maximize": maximize, "minimize": minimize}


def compare(
    f: Callable[[Any], Any],
    strategies: Mapping[str, Callable[..., Strategy]],
    *,
    seeds: int | Iterable[int] = 30,
    aim: Aim = "maximize",
    workers: int | None = None,
    map: Callable[..., Any] | None = None,
    timeout: float | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Run each strategy on `f` once for each seed. `seeds` is a count from 0, or the seeds.

    `strategies` maps a label to a function that creates a strategy from the keyword `seed`. The
    `options`, such as `max_evals` and `target`, go to `maximize` or `minimize`. Whole runs are
    spread as in `run_each`. An exception, Ctrl-C's too, has the finished runs as its `study`.

    >>> from deap_cmla import PBIL, benchmarks
    >>> study = compare(benchmarks.MaxOnes(), {"PBIL": partial(PBIL, 10)}, seeds=3, target=10)
    >>> study.final("PBIL")
    array([10., 10., 10.])
    """
    checks.function("the objective", f)
    study = Study({}, checks.one_of("aim", aim, _OPTIMIZERS))
    if not isinstance(strategies, Mapping) or not strategies:
        expected = "a dict of labels and functions, such as {'PBIL': partial(PBIL, 100)}"
        raise TypeError(checks.format_argument_error("strategies", expected, strategies))
    seed_list = _list_seeds(seeds)
    for label, factory in strategies.items():
        _check_factory(f"strategies[{label!r}]", factory, seed_list[0])
    if "checkpoint" in options:
        raise ValueError("compare takes no checkpoint: every run would resume from the same file")
    if isinstance(options.get("warm_start"), Iterator):
        options["warm_start"] = list(options["warm_start"])

    def run_job(job: tuple[str, int]) -> Run:
        label, seed = job
        return _create_run_log(seed, run_once(aim, f, strategies[label](seed=seed), options))

    jobs = [(label, seed) for seed in seed_list for label in strategies]
    runs = run_each(run_job, jobs, workers=workers, map=map, timeout=timeout, progress=progress)
    try:
        with closing(runs):
            for run, (label, _) in zip(runs, jobs, strict=True):
                study.runs.setdefault(label, []).append(run)
    except BaseException as error:
        vars(error)["study"] = study
        raise
    return study


def run_each[T](
    function: Callable[[Any], T],
    items: Iterable[Any],
    *,
    workers: int | None = None,
    map: Callable[..., Any] | None = None,
    timeout: float | None = None,
    progress: bool | None = None,
) -> Generator[T]:
    """Yield `function(item)` for each item, in order.

    The calls are spread over `workers` processes, through `map`, or by SCOOP if it launched the
    script. `timeout` is the longest wait for a worker. A terminal shows `progress` by default.

    >>> list(run_each(abs, [-1, 2]))
    [1, 2]
    """
    items = list(items)
    work = partial(_map_lazily, checks.function("function", function))
    if progress is None:
        progress = sys.stderr is not None and sys.stderr.isatty()
    is_progress_disabled = not checks.flag("progress", progress)
    with (
        Dispatcher(work, map=map, workers=workers, timeout=timeout) as dispatch,
        tqdm(total=len(items), unit=" runs", leave=False, disable=is_progress_disabled) as bar,
    ):
        for results in dispatch(items):
            bar.update(len(results))
            yield from results


def run_once(
    aim: Aim, f: Callable[[Any], Any], strategy: Strategy, options: dict[str, Any]
) -> Result:
    """One run of a study. Ctrl-C raises, so that the remaining runs do not start."""
    optimize = _OPTIMIZERS[checks.one_of("aim", aim, _OPTIMIZERS)]
    # Runs are the unit of parallelism, so each evaluates serially, also under SCOOP.
    defaults = {"workers": None if "map" in options else 1, "progress": False}
    result = optimize(f, strategy, **defaults | options)
    if result.reason == "interrupted":
        raise KeyboardInterrupt
    return result


def _list_seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(checks.integer("seeds", seeds, 1, MAX_RUNS)))
    seed_list = [checks.integer("each of seeds", seed, 0) for seed in islice(seeds, MAX_RUNS + 1)]
    # A repeated seed would narrow the intervals without adding a run.
    if not 0 < len(seed_list) <= MAX_RUNS or len(set(seed_list)) < len(seed_list):
        raise ValueError(
            checks.format_argument_error("seeds", f"1 to {MAX_RUNS:,} different seeds", seed_list)
        )
    return seed_list


def _check_factory(name: str, factory: Callable[..., Strategy], seed: int) -> None:
    """Raise an error for an invalid setting before the first run starts."""
    if not callable(factory) or not isinstance(strategy := factory(seed=seed), Strategy):
        expected = "a function that creates a strategy, such as partial(PBIL, 100)"
        raise TypeError(checks.format_argument_error(name, expected, factory))
    if factory(seed=seed + 1).seed == strategy.seed:
        raise ValueError(f"{name} must pass its argument `seed` on to a new strategy")


def _map_lazily[T](function: Callable[[Any], T], items: list[Any]) -> Iterator[T]:
    return (function(item) for item in items)


def _create_run_log(seed: int, result: Result) -> Run:
    rows = [
        (
            row["gen"] + 1,
            row["evals"],
            _get_first_objective(row["best"]) if row["feasible"] else np.nan,
        )
        for row in result.logbook
    ]
    generations, evaluations, best = map(np.array, zip(*rows or [(0, 0, np.nan)], strict=True))
    return Run(seed, generations, evaluations, best, result.reason)


def _get_first_objective(score: float | tuple[float, ...]) -> float:
    return score[0] if isinstance(score, tuple) else score
