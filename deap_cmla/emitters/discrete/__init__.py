"""`AutoEDA`'s search over bits and choices."""

from deap_cmla.emitters.base import Emitter, SearchContext
from deap_cmla.emitters.discrete.greedy_ratio import GreedyRatioSearch
from deap_cmla.emitters.discrete.group_testing import GroupTestingSearch
from deap_cmla.emitters.discrete.linkage import LinkageSearch
from deap_cmla.emitters.discrete.regression import RegressionSearch
from deap_cmla.emitters.discrete.scheduler import PortfolioScheduler
from deap_cmla.emitters.discrete.surrogate import SurrogateSearch
from deap_cmla.emitters.discrete.tabu import TabuSearch

__all__ = [
    "MEMBER_TYPES",
    "LinkageSearch",
    "PortfolioScheduler",
    "TabuSearch",
    "create_discrete_emitter",
]

MEMBER_TYPES = (
    RegressionSearch,
    SurrogateSearch,
    GreedyRatioSearch,
    TabuSearch,
    GroupTestingSearch,
    LinkageSearch,
)


def create_discrete_emitter(context: SearchContext) -> Emitter:
    """The default search over a space of bits and choices."""
    return PortfolioScheduler(context, MEMBER_TYPES)
