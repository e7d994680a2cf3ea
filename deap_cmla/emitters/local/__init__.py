"""Local search that learns the gains of moves, for variables whose genes depend on each other."""

from deap_cmla.emitters.local.neighborhood import Features, Neighborhood
from deap_cmla.emitters.local.search import LocalSearch

__all__ = ["Features", "LocalSearch", "Neighborhood"]
