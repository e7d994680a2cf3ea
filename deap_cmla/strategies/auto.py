"""The default strategy."""

from typing import Any

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.emitters.base import Emitter, SearchContext
from deap_cmla.emitters.blas import single_blas_thread
from deap_cmla.emitters.factory import create_emitter
from deap_cmla.emitters.pareto import ParetoEmitter
from deap_cmla.space import SpaceLike
from deap_cmla.state import declare_state
from deap_cmla.strategies.base import Strategy
from deap_cmla.trials.pending import SAMPLE


@declare_state("auto_eda", context="_context", emitter="_emitter")
class AutoEDA(Strategy):
    """A strategy for any space, with nothing to tune.

    It restarts by itself and avoids candidates that it has tried. A generation is a multiple of
    `batch_size` candidates, which is how many workers a synchronous run can keep busy. Now and
    then it evaluates a good candidate again, to find out whether the objective is noisy.

    >>> from deap_cmla import maximize
    >>> maximize(sum, AutoEDA(100, seed=1), max_evals=300).value
    100.0
    """

    is_reentrant = True
    accepts_pareto = True

    def __init__(self, space: SpaceLike, *, batch_size: int = 8, seed: int | None = None) -> None:
        super().__init__(space, seed=seed)
        self.batch_size = checks.integer("batch_size", batch_size, 1, 4096)
        self._noise_handler.is_detecting = True
        self._context = SearchContext(self._space, self._rng, self.batch_size)
        self._emitter = self._create_emitter(self._context)

    def _create_emitter(self, context: SearchContext) -> Emitter:
        return ParetoEmitter(context) if self.is_pareto else create_emitter(context)

    def _enable_pareto(self) -> None:
        super()._enable_pareto()
        self._emitter = self._create_emitter(self._context)

    @property
    def marginals(self) -> Any:
        return self._emitter.get_marginals()

    def _plan(self) -> int:
        count = self.batch_size
        # Small proposals finish soon, so each is made with the latest results.
        if self._requested_count and any(g.kind == SAMPLE for g in self._unfinished_generations):
            count = min(count, self._requested_count)
        self._context.is_noisy = self._noise_handler.is_confirmed
        with single_blas_thread:
            self._generation_tag = self._emitter.propose(count)
        return len(self._generation_tag.rows)

    def _sample(self, start: int, stop: int) -> Array:
        return self._unfinished_generations[-1].tag.rows[start:stop]

    def _learn(self, candidates: Array, fitness: Floats) -> None:
        with single_blas_thread:
            self._emitter.update_model(self._generation_tag, candidates, fitness)

    def _start_from(self, candidates: Array, fitness: Floats) -> None:
        with single_blas_thread:
            self._emitter.start_from(candidates, fitness)

    def _get_modes(self) -> Array:
        return self._emitter.get_modes()

    def _has_proposed_all(self) -> bool:
        return self._context.index.is_exhausted

    def _to_learning_fitness(self, fitness: Floats) -> Floats:
        return fitness

    def from_state(self, state: dict[str, Any]) -> None:
        # A migration drops the state of a search that has changed. The new one starts at the best.
        if state["emitter"] is None:
            emitter = self._create_emitter(state["context"])
            if (best := state["best"]) is not None:
                emitter.start_from(best.row[None], np.array([best.fitness], dtype=float))
            state = state | {"emitter": emitter}
        super().from_state(state)
