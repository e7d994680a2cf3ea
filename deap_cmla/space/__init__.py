"""Search spaces and the kinds of variable."""

from deap_cmla.space.combinatorial import Permutation, Subset
from deap_cmla.space.grid import Grid
from deap_cmla.space.numeric import Integer, Real
from deap_cmla.space.space import Space, SpaceLike, as_space
from deap_cmla.space.variables import Binary, Choice, Variable

__all__ = [
    "Binary",
    "Choice",
    "Grid",
    "Integer",
    "Permutation",
    "Real",
    "Space",
    "SpaceLike",
    "Subset",
    "Variable",
    "as_space",
]
