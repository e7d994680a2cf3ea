"""`AutoEDA`'s search for the whole Pareto front."""

from deap_cmla.emitters.pareto.emitter import ParetoEmitter

__all__ = ["ParetoEmitter"]
