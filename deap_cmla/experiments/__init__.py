"""Studies: strategies repeated over seeds, summarised with intervals, and written as CSV."""

from deap_cmla.experiments.history import marginal_history
from deap_cmla.experiments.repeats import compare, run_each
from deap_cmla.experiments.study import Curve, Interval, Run, Study, interval
from deap_cmla.tables import write_csv

__all__ = [
    "Curve",
    "Interval",
    "Run",
    "Study",
    "compare",
    "interval",
    "marginal_history",
    "run_each",
    "write_csv",
]
