"""The search over one `Permutation`."""

from deap_cmla.emitters.base import Emitter, SearchContext
from deap_cmla.emitters.local import LocalSearch
from deap_cmla.emitters.permutation.insertions import Insertions
from deap_cmla.emitters.permutation.segments import SegmentMoves
from deap_cmla.emitters.permutation.swaps import Swaps


def create_permutation_emitter(context: SearchContext) -> Emitter:
    """A local search that finds out whether adjacency, order or position matters."""
    size = context.space.size
    kinds = Insertions, Swaps, SegmentMoves
    return LocalSearch(context, [kind(size) for kind in kinds])
