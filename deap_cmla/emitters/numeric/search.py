"""The numeric search's emitter, which turns the samples of CMA-ES runs into new rows."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.gaussian import describe
from deap_cmla.distributions.unit_cube import reflect
from deap_cmla.emitters.base import Emitter, Proposal, SearchContext
from deap_cmla.emitters.numeric.cma_run import CmaRun
from deap_cmla.emitters.numeric.encoding import SampleEncoder, Samples
from deap_cmla.emitters.numeric.restarts import MIN_POPULATION_SIZE, RunScheduler
from deap_cmla.emitters.numeric.screening import INITIAL_TRIAL_COUNT, screen_samples
from deap_cmla.ranking import select_top_indices
from deap_cmla.state import declare_state

# Every proposal is screened up to this many trials per variable, counting ten variables at most.
# The screened share then falls with the square of the trial count.
_SCREENED_TRIALS_PER_VARIABLE = 250
# The logarithms of the shortest and the longest step of the coordinate search, on the unit cube.
_LOG_STEP_RANGE = math.log(0.02), math.log(0.5)


@declare_state("numeric_search", "encoder", "scheduler", "trial_count", "screening_credit")
class NumericSearch(Emitter):
    """Surrogate-assisted CMA-ES over integers and reals, with choices and conditions beside them.

    A proposal's tag is the ID of its run, or None for the coordinate search, and whether the
    quadratic predicted its first row.
    """

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self.encoder = SampleEncoder(context)
        self.scheduler = RunScheduler(self.encoder)
        self.trial_count = 0
        #: How many more candidates a Gaussian process may pick.
        self.screening_credit = float(MIN_POPULATION_SIZE)

    def propose(self, count: int) -> Proposal:
        run, context, encoder = self.scheduler.active_run, self.context, self.encoder
        if context.index.is_exhausted and not context.is_noisy:
            return Proposal(encoder.to_rows(encoder.sample_uniform(count)), (run.run_id, False))
        if self.scheduler.is_coordinate_search_due:
            count = self.scheduler.min_population_size if count >= context.batch_size else count
            rows = self._collect_new_rows(map(self._mutate_best, (count, 8 * count)), count)
            return Proposal(rows, (None, False))
        # At first a generation is split into batches, each picked by a new fit.
        is_split = self.trial_count < INITIAL_TRIAL_COUNT and run.can_model
        if count >= context.batch_size and not is_split:
            count = run.population_size
        injected = np.zeros((0, context.space.size), dtype=context.space.dtype)
        if run.is_update_due:
            optimum = run.predictor.predict_optimum(run.archive, run.population_size)
            if optimum is not None:
                injected = context.index.insert_new_rows(encoder.to_rows(optimum))
        rows = injected
        if missing_count := count - len(injected):
            sources = self._generate_samples(run, missing_count)
            rows = np.concatenate([injected, self._collect_new_rows(sources, missing_count)])
        return Proposal(rows, (run.run_id, len(injected) > 0))

    def _collect_new_rows(self, sources: Iterable[Samples], count: int) -> Array:
        """`count` rows, which repeat a candidate only under noise or if no other is found."""
        index, encoder, parts = self.context.index, self.encoder, []
        for samples in sources:
            rows = encoder.to_rows(samples)
            parts.append(
                rows[:count] if self.context.is_noisy else index.insert_new_rows(rows, count)
            )
            if not (count := count - len(parts[-1])):
                return np.concatenate(parts)
        uniform = encoder.to_rows(encoder.sample_uniform(2 * count))
        parts.append(index.insert_new_rows(uniform, count))
        count -= len(parts[-1])
        parts.append(index.enumerate_new_rows(count))
        return np.concatenate([*parts, uniform[: count - len(parts[-1])]])

    def _generate_samples(self, run: CmaRun, count: int) -> Iterator[Samples]:
        """Yield samples of increasing width, to be used while the earlier ones are duplicates."""
        if run.can_model and self.screening_credit > 0:
            self.screening_credit -= min(count, MIN_POPULATION_SIZE)
            samples = screen_samples(run, count, self.trial_count)
            yield samples.take(slice(count))
            yield samples.take(slice(count, None))
        else:
            if (generation := run.pop_generation()) is not None:
                run.update_distribution(generation)
            yield run.sample(count)
        for width in 1, 1.5, 2.5, 5:
            yield run.sample(2 * count, width)

    def _mutate_best(self, count: int) -> Samples:
        """Copies of the best trial with one variable changed, by a step of log-uniform length."""
        run, rng = self.scheduler.incumbent_run, self.context.rng
        uniform, size = self.encoder.sample_uniform(count), len(run.best_point)
        is_active = np.concatenate([~np.isnan(run.best_point), run.best_indices >= 0])
        variables = rng.choice(is_active.nonzero()[0], size=(count, 1))
        is_changed = variables == np.arange(run.variable_count)
        steps = rng.choice([-1, 1], (count, 1)) * np.exp(rng.uniform(*_LOG_STEP_RANGE, (count, 1)))
        points = reflect(run.best_point + steps * is_changed[:, :size])
        is_drawn = is_changed[:, size:] | ~is_active[size:]
        return Samples(
            np.where(is_active[:size], points, run.gaussian.mean),
            np.where(is_drawn, uniform.indices, run.best_indices),
        )

    def _sort_trials(self, rows: Array, fitness: Floats) -> tuple[Samples, Floats, Array]:
        """The samples and their fitness, best first and with NaN as -inf, and their order."""
        order = select_top_indices(fitness, len(fitness), self.context.rng)
        fitness = fitness[order]
        fitness[np.isnan(fitness).any(axis=1)] = -np.inf
        return self.encoder.to_samples(rows[order]), fitness, order

    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        (run_id, is_injected), scheduler = proposal.tag, self.scheduler
        samples, fitness, order = self._sort_trials(rows, fitness)
        self._count_trials(len(rows))
        if run_id is None:
            scheduler.record_coordinate_trials(samples, fitness)
        elif (run := scheduler.get_run(run_id)) is not None:
            if is_injected and not order[0] and fitness[0].tolist() > run.progress.best_fitness:
                run.predictor.reset_backoff()
            if not run.add_results(samples, fitness):
                return
            if self.context.is_noisy:
                scheduler.end_noisy_generation(run, self.trial_count)
            else:
                scheduler.end_generation(run)
        elif not self.context.is_noisy:
            scheduler.incumbent_run.move_if_better(samples, fitness)

    def _count_trials(self, count: int) -> None:
        self.trial_count += count
        full_count = _SCREENED_TRIALS_PER_VARIABLE * min(self.context.space.size, 10)
        share = min((full_count / self.trial_count) ** 2, 1)
        self.screening_credit = min(self.screening_credit + share * count, full_count)

    def start_from(self, rows: Array, fitness: Floats) -> None:
        """Start a run at the best row, with the std of the top rows, and archive all `rows`."""
        self.context.index.insert_new_rows(rows)
        samples, fitness, _ = self._sort_trials(rows, fitness)
        std, size = np.inf, self.scheduler.min_population_size
        if len(rows) >= 4 * MIN_POPULATION_SIZE and samples.points.size:
            offsets = np.nan_to_num(samples.points[1 : 2 * MIN_POPULATION_SIZE] - samples.points[0])
            # The rows of a converged search would give a std near 0.
            std = max(float(np.sqrt(np.mean(offsets**2))), 0.02)
        run = self.scheduler.start_run(samples, size, std)
        run.add_trials(samples, fitness)
        run.is_scaling = bool(run.gaussian.is_free.any() and fitness[0, 0] > -np.inf)

    def get_modes(self) -> Array:
        return self.encoder.to_rows(self.scheduler.incumbent_run.get_mode())

    def get_marginals(self) -> Any:
        run = self.scheduler.active_run
        normals = iter(describe(self.encoder.cube, run.gaussian.mean, run.gaussian.std))
        tables = iter(run.choices.get_tables())
        return [next(normals if ordered else tables) for ordered in self.context.space.ordered]
