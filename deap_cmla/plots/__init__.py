"""Plots of runs, studies, marginals and the infinite-population model.

Each function draws on the matplotlib axes `ax`, or on a new figure, and returns the axes.
"""

from deap_cmla.plots.fronts import pareto_front
from deap_cmla.plots.games import basins, simplex
from deap_cmla.plots.runs import progress, timeline
from deap_cmla.plots.studies import best_so_far, marginals
from deap_cmla.plots.style import COLORS
from deap_cmla.plots.variables import importances, slices

__all__ = [
    "COLORS",
    "basins",
    "best_so_far",
    "importances",
    "marginals",
    "pareto_front",
    "progress",
    "simplex",
    "slices",
    "timeline",
]
