"""`maximize` and `minimize`: a strategy runs against an objective until a limit is met."""

from deap_cmla.optimize.api import maximize, minimize
from deap_cmla.optimize.interrupts import Terminated
from deap_cmla.optimize.result import Failure, Result

__all__ = ["Failure", "Result", "Terminated", "maximize", "minimize"]
