"""`python -m deap_cmla solve`."""

from deap_cmla.cli.solve.command import add_arguments, run_command

__all__ = ["add_arguments", "run_command"]
