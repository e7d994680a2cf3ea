"""The univariate marginal distribution algorithm."""

from typing import Any

from deap_cmla.space import SpaceLike
from deap_cmla.state import declare_state
from deap_cmla.strategies.pbil import PBIL


@declare_state("umda")
class UMDA(PBIL):
    """The univariate marginal distribution algorithm (Muehlenbein 1997).

    The marginals become the frequencies among the best `mu` of `lambda_` candidates, which is PBIL
    at a learning rate of 1.

    >>> strategy = UMDA(20, seed=1)
    >>> for _ in range(20):
    ...     strategy.tell(strategy.ask().sum(axis=1))
    >>> strategy.best.value
    20.0
    """

    def __init__(
        self,
        space: SpaceLike,
        *,
        lambda_: int | None = None,
        mu: int | None = None,
        margin: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(space, lambda_=lambda_, mu=mu, learning_rate=1, margin=margin, seed=seed)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings.items() if name != "learning_rate"}
