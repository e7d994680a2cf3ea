"""The only code that compares trials."""

from deap_cmla.ranking.order import compute_scalar_fitness, ranks, select_top_indices

__all__ = ["compute_scalar_fitness", "ranks", "select_top_indices"]
