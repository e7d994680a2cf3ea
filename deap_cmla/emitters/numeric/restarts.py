"""The choice of what proposes next: the incumbent CMA-ES run, a restart or coordinate search."""

import math

import numpy as np

from deap_cmla.arrays import Floats
from deap_cmla.emitters.numeric.cma_run import CONVERGED_STD, CmaRun
from deap_cmla.emitters.numeric.encoding import SampleEncoder, Samples
from deap_cmla.state import Saved, declare_state

MIN_POPULATION_SIZE = 8
# Populations stop doubling at either limit, which bounds the memory.
_MAX_POPULATION_SIZE = 1024
_MAX_GENE_COUNT = 1 << 20
# The initial stds on the unit cube.
_GLOBAL_STD = 0.25
_LOCAL_STD = 0.15
# While the first run may have found the only optimum, it converges to this std.
_UNIMODAL_CONVERGED_STD = 1e-6
# The budget of coordinate search: trials per variable, at first and after each success (which
# suggests a separable objective), and a share of the restarts' trials.
_COORDINATE_TRIALS = 16
_COORDINATE_SHARE = 0.1
# Under noise, a population doubles only once the trial count is this multiple of its size.
_MIN_NOISY_GENERATIONS = 8


@declare_state(
    "run_scheduler",
    "encoder",
    "run_count",
    "min_population_size",
    "large_population_size",
    "incumbent_run",
    "restart_run",
    "active_run",
    "is_large_restart",
    "incumbent_surplus",
    "large_surplus",
    "coordinate_credit",
    "fixed_counts",
    "may_be_unimodal",
)
class RunScheduler(Saved):
    """Restarts as in BIPOP-CMA-ES, interleaved with the incumbent run, which has the best trial.

    Once the incumbent has converged, it gets a half to a fifth of the evaluations. A restart gets
    the rest until it is better or is terminated. Small restarts begin at a random point and large
    ones, with a doubled population, at the incumbent; both kinds have equal budgets. Under noise
    the best trial means little, so there is one run, whose population doubles when it stalls.
    """

    def __init__(self, encoder: SampleEncoder) -> None:
        self.encoder, self.run_count = encoder, 0
        batch_size = encoder.context.batch_size
        size = batch_size * math.ceil(MIN_POPULATION_SIZE / batch_size)
        self.min_population_size = self.large_population_size = size
        centre = np.full(len(encoder.number_columns), 0.5)
        self.incumbent_run = self.active_run = self._create_run(centre, _GLOBAL_STD, size)
        self.restart_run: CmaRun | None = None
        self.is_large_restart = False
        #: The incumbent's weighted evaluation count, minus that of the restarts.
        self.incumbent_surplus = 0.0
        #: The evaluation count of large restarts, minus that of small ones.
        self.large_surplus = 0
        self.coordinate_credit = float(_COORDINATE_TRIALS * encoder.context.space.size)
        #: How often a restart has fixed each choice.
        self.fixed_counts = np.zeros(len(encoder.counts), dtype=np.intp)
        #: False with choices, and once coordinate search has left the first run's optimum.
        self.may_be_unimodal = not len(encoder.counts)

    def get_run(self, run_id: int) -> CmaRun | None:
        """The run with this ID, unless it has been discarded."""
        runs = self.incumbent_run, self.restart_run
        return next((run for run in runs if run and run.run_id == run_id), None)

    @property
    def is_coordinate_search_due(self) -> bool:
        """Whether single variables of the best trial are changed, in place of a restart."""
        is_restart_due = self.active_run is not self.incumbent_run
        return is_restart_due and self.coordinate_credit > 0 and not self.encoder.context.is_noisy

    def _create_run(self, mean: Floats, std: float, population_size: int) -> CmaRun:
        self.run_count += 1
        return CmaRun(self.run_count, self.encoder, mean, std, population_size)

    def start_run(self, start: Samples, population_size: int, std: float = _LOCAL_STD) -> CmaRun:
        """Replace the incumbent with a new run around the first sample of `start`."""
        mean = np.nan_to_num(start.points[0], nan=0.5)
        run = self._create_run(mean, min(std, _LOCAL_STD), population_size)
        run.choices.blend(start.indices[:1], np.ones(1), 0.8)
        self._set_incumbent(run)
        return run

    def _set_incumbent(self, run: CmaRun) -> None:
        self.incumbent_run = self.active_run = run
        self.restart_run, self.incumbent_surplus, run.fixed_choices = None, 0, {}

    def _double_size(self, population_size: int) -> int:
        limit = min(_MAX_POPULATION_SIZE, _MAX_GENE_COUNT // self.encoder.context.space.size)
        return 2 * population_size if 2 * population_size <= limit else population_size

    def _count_converged_digits(self, run: CmaRun) -> float:
        is_only = self.may_be_unimodal and run.run_id == 1
        return run.count_converged_digits(_UNIMODAL_CONVERGED_STD if is_only else CONVERGED_STD)

    def end_noisy_generation(self, run: CmaRun, trial_count: int) -> None:
        """Account for a generation of `run` under noise, after `trial_count` trials in all."""
        size = run.population_size
        if self.restart_run is not None:
            self._set_incumbent(self.incumbent_run)
        elif run.is_terminated:
            self.start_run(run.get_mode(), size)
        elif run.progress.stall_count and trial_count > _MIN_NOISY_GENERATIONS * size:
            run.population_size = self._double_size(size)
            if run.population_size > size:
                run.progress.stall_count = 0
                # Wider samples differ by more than the noise does.
                run.gaussian.scale_std(1.5)

    def end_generation(self, run: CmaRun) -> None:
        """Account for a generation of `run`, and choose the active run."""
        size, best_fitness = run.population_size, self.incumbent_run.progress.best_fitness
        if run is self.incumbent_run:
            self.incumbent_surplus += size * (1 + self._count_converged_digits(run))
        else:
            self.incumbent_surplus -= size
            self.large_surplus += size if self.is_large_restart else -size
            self.coordinate_credit += _COORDINATE_SHARE * size
            if run.progress.best_fitness > best_fitness:
                self._set_incumbent(run)
            elif (
                run.is_terminated
                or self._count_converged_digits(run)
                or not run.progress.can_reach(best_fitness, run.variable_count)
            ):
                self.restart_run = None
        self._select_active_run()

    def record_coordinate_trials(self, samples: Samples, fitness: Floats) -> None:
        """Account for trials of the coordinate search, which come best first."""
        self.coordinate_credit -= len(fitness)
        self.incumbent_surplus -= len(fitness)
        if self.incumbent_run.move_if_better(samples, fitness):
            self.coordinate_credit += _COORDINATE_TRIALS * self.encoder.context.space.size
            self.may_be_unimodal = False
        self._select_active_run()

    def _select_active_run(self) -> None:
        incumbent = self.incumbent_run
        has_priority = self.incumbent_surplus <= 0 or not self._count_converged_digits(incumbent)
        if has_priority and not incumbent.is_terminated:
            self.active_run, self.incumbent_surplus = incumbent, min(self.incumbent_surplus, 0)
        else:
            self.incumbent_surplus = max(self.incumbent_surplus, 0)
            self.active_run = self.restart_run = self.restart_run or self._create_restart()

    def _create_restart(self) -> CmaRun:
        rng, incumbent = self.encoder.context.rng, self.incumbent_run
        self.is_large_restart = self.large_surplus < 0
        if self.is_large_restart:
            self.large_population_size = size = self._double_size(self.large_population_size)
            return self._create_run(incumbent.gaussian.mean.copy(), _GLOBAL_STD, size)
        mean = rng.random(len(self.encoder.number_columns))
        run = self._create_run(mean, _LOCAL_STD, self.min_population_size)
        # A value may look poor only because the numbers are not tuned for it, so each gets a run.
        if len(counts := self.encoder.counts):
            variable = int(rng.integers(len(counts)))
            self.fixed_counts[variable] += 1
            index = incumbent.choices.get_mode()[variable] + self.fixed_counts[variable]
            run.fixed_choices = {variable: int(index % counts[variable])}
        return run
