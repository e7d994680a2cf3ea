"""`AutoEDA`'s search over spaces with integers, reals or conditions."""

from deap_cmla.emitters.numeric.search import NumericSearch

__all__ = ["NumericSearch"]
