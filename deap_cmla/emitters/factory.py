"""The choice of an emitter for a space."""

from deap_cmla.emitters.base import Emitter, SearchContext
from deap_cmla.emitters.blocks import BlockCoordinator, partition_space
from deap_cmla.emitters.blocks.annealing import Annealing
from deap_cmla.emitters.blocks.partition import Projection
from deap_cmla.emitters.discrete import create_discrete_emitter
from deap_cmla.emitters.numeric import NumericSearch
from deap_cmla.emitters.permutation import create_permutation_emitter
from deap_cmla.emitters.subset import create_subset_emitter


def create_emitter(context: SearchContext) -> Emitter:
    """The default single-objective search over `context.space`."""
    space = context.space
    has_collections = space.has_permutations or space.has_subsets
    if not (space.ordered.any() or space.has_conditions or has_collections):
        return create_discrete_emitter(context)
    projections = partition_space(space)
    # A discrete block needs the coordinator to translate its numbers and conditions.
    if len(projections) == 1 and projections[0].kind != "discrete" and projections[0].is_whole:
        return _create_block_emitter(projections[0], context)
    return BlockCoordinator(context, projections, _create_block_emitter)


def _create_block_emitter(projection: Projection, context: SearchContext) -> Emitter:
    match projection.kind:
        case "discrete":
            return create_discrete_emitter(context)
        case "numeric":
            return NumericSearch(context)
        case "permutation":
            return create_permutation_emitter(context)
        case "subset":
            return create_subset_emitter(context)
        case "mixed":
            return Annealing(context)
