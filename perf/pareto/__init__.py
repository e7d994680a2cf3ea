"""Pareto search against pymoo, DEAP and Optuna."""
