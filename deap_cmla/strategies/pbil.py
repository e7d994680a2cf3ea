"""Population-based incremental learning."""

import math

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.ranking import select_top_indices
from deap_cmla.space import SpaceLike
from deap_cmla.state import declare_state
from deap_cmla.strategies.univariate import Univariate


@declare_state("pbil")
class PBIL(Univariate):
    """Population-based incremental learning (Baluja 1994; the paper's Algorithm 3).

    Each generation draws `lambda_` candidates, and moves every marginal a share `learning_rate` of
    the way to the frequencies among the best `mu`. By default `lambda_` grows with the square root
    of the number of variables, and `mu` is a quarter of it.

    >>> strategy = PBIL(20, seed=1)
    >>> for _ in range(60):
    ...     strategy.tell(strategy.ask().sum(axis=1))
    >>> strategy.best.value
    20.0
    """

    accepts_filtered = True
    accepts_pareto = True
    is_reentrant = True

    def __init__(
        self,
        space: SpaceLike,
        *,
        lambda_: int | None = None,
        mu: int | None = None,
        learning_rate: float = 0.25,
        margin: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(space, margin=margin, seed=seed)
        if lambda_ is None:
            lambda_ = self._compute_default_lambda() if mu is None else 4 * checks.integer("mu", mu)
        self.lambda_ = checks.integer("lambda_", lambda_, 2)
        self.mu = checks.integer("mu", max(self.lambda_ // 4, 1) if mu is None else mu, 1, lambda_)
        self.learning_rate = checks.number("learning_rate", learning_rate, 0, 1, above_low=True)

    def _compute_default_lambda(self) -> int:
        # A variable with more values needs more samples to see them; the cap bounds memory.
        space = self._space
        max_value_count = space.counts[~space.ordered].max(initial=2)
        return min(max(round(10 * math.sqrt(space.size * max_value_count / 2)), 20), 500)

    def _plan(self) -> int:
        return self.lambda_

    def _learn(self, candidates: Array, fitness: Floats) -> None:
        selected = candidates.take(select_top_indices(fitness, self.mu, self._rng), axis=0)
        self._model.blend(selected, self.learning_rate)
