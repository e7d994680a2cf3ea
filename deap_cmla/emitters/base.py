"""The interface of every search that `AutoEDA` combines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.marginals import Marginals
from deap_cmla.space import Space
from deap_cmla.state import Saved, declare_state
from deap_cmla.trials.index import CandidateIndex

INDEX_CAPACITY = 1 << 17


@declare_state("search_context", "space", "rng", "batch_size", "index", "is_noisy")
class SearchContext(Saved):
    """What the emitters of one search share.

    `index` holds the candidates that are pending or evaluated, so that none is proposed again
    unless `is_noisy`, which can change in either direction between two calls of an emitter.
    """

    def __init__(self, space: Space, rng: np.random.Generator, batch_size: int) -> None:
        self.space = space
        self.rng = rng
        self.batch_size = batch_size
        self.index = CandidateIndex(space, INDEX_CAPACITY)
        self.is_noisy = False


@declare_state("proposal", "rows", "tag")
@dataclass(eq=False)
class Proposal(Saved):
    """Candidates in the dtype of the space. `tag` is storable data for the emitter's own use."""

    rows: Array
    tag: Any = None


@declare_state("emitter", "context")
class Emitter(Saved, ABC):
    """Proposes candidates and updates a model from their fitness (see `ranking.order`).

    An emitter that a strategy calls directly never finishes, and is reentrant: `propose` can be
    called while earlier proposals are pending, and these can complete in any order.
    """

    def __init__(self, context: SearchContext) -> None:
        self.context = context

    @abstractmethod
    def propose(self, count: int) -> Proposal:
        """At least one candidate, and preferably a multiple of `count`.

        `count` is `context.batch_size`, or as little as 1 while other proposals are pending.
        """

    @abstractmethod
    def update_model(self, proposal: Proposal, rows: Array, fitness: Floats) -> None:
        """Learn from a complete proposal. `rows` are its candidates after any repair."""

    def start_from(self, rows: Array, fitness: Floats) -> None:
        """Learn from trials that were not proposed here, and search near the best of them."""

    def get_modes(self) -> Array:
        """The most probable candidates, if any, which are evaluated repeatedly under noise."""
        return np.zeros((0, self.context.space.size), dtype=self.context.space.dtype)

    def get_marginals(self) -> Any:
        """The current search distribution, in the form of `Strategy.marginals`."""
        return Marginals(self.context.space, None).describe()
