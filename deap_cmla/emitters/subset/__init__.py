"""The search over one `Subset`."""

from deap_cmla.emitters.base import Emitter, SearchContext
from deap_cmla.emitters.local import LocalSearch
from deap_cmla.emitters.subset.exchanges import Exchanges
from deap_cmla.space import Subset


def create_subset_emitter(context: SearchContext) -> Emitter:
    """A local search that learns a weight for each item."""
    (subset,) = context.space.variables.values()
    assert isinstance(subset, Subset)
    neighborhood = Exchanges(context.space.size, subset.min_size, subset.max_size)
    return LocalSearch(context, [neighborhood])
