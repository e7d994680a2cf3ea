"""The base of the strategies whose state is one marginal a variable."""

from typing import Any

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.marginals import Marginals
from deap_cmla.ranking import select_top_indices
from deap_cmla.space import SpaceLike
from deap_cmla.state import declare_state
from deap_cmla.strategies.base import Strategy
from deap_cmla.strategies.support import reject_features

# Far enough to search around a warm start, and not so far that no other value is ever tried.
WARM_START_RATE = 0.8


@declare_state("univariate", model="_model")
class Univariate(Strategy):
    """Samples from independent marginals. An algorithm adds `_plan` and `_learn`.

    No value's probability falls below `margin`: by default min(1 / ((k - 1) n), 1 / (2 k)), for k
    values and n variables. With `tabulate`, the algorithm needs a probability for every value.
    """

    def __init__(
        self, space: SpaceLike, *, margin: float | None, seed: int | None, tabulate: bool = False
    ) -> None:
        super().__init__(space, seed=seed)
        if tabulate:
            reject_features(self, "many_values")
        self._model = Marginals(self._space, margin, tabulate=tabulate)
        self.margin = None if margin is None else float(margin)

    @property
    def marginals(self) -> Any:
        return self._model.describe()

    def _sample(self, start: int, stop: int) -> Array:
        return self._model.sample(self._rng, stop - start)

    def _start_from(self, candidates: Array, fitness: Floats) -> None:
        self._model.centre_on(
            candidates[select_top_indices(fitness, 1, self._rng)], WARM_START_RATE
        )

    def _get_modes(self) -> Array:
        return self._model.get_mode(self._rng)
