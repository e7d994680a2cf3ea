"""Estimation-of-distribution algorithms and cooperative coevolution for DEAP."""

from deap_cmla import benchmarks, checkpoint, parallel
from deap_cmla.optimize import Result, Terminated, maximize, minimize
from deap_cmla.space import Binary, Choice, Integer, Permutation, Real, Space, Subset
from deap_cmla.strategies.auto import AutoEDA
from deap_cmla.strategies.base import Strategy
from deap_cmla.strategies.ccea import CCEA
from deap_cmla.strategies.cga import CGA
from deap_cmla.strategies.cmla import CMLA
from deap_cmla.strategies.linkage import LinkageEDA
from deap_cmla.strategies.pbil import PBIL
from deap_cmla.strategies.screening import InfeasibleError
from deap_cmla.strategies.shared_cmla import SharedCMLA
from deap_cmla.strategies.umda import UMDA
from deap_cmla.strategies.univariate import Univariate
from deap_cmla.trials.batch import TrialBatch
from deap_cmla.trials.history import TrialHistory
from deap_cmla.trials.scores import Constrained
lazy from deap_cmla import egt, experiments, plots

__all__ = [
    "CCEA",
    "CGA",
    "CMLA",
    "PBIL",
    "UMDA",
    "AutoEDA",
    "Binary",
    "Choice",
    "Constrained",
    "InfeasibleError",
    "Integer",
    "LinkageEDA",
    "Permutation",
    "Real",
    "Result",
    "SharedCMLA",
    "Space",
    "Strategy",
    "Subset",
    "Terminated",
    "TrialBatch",
    "TrialHistory",
    "Univariate",
    "benchmarks",
    "checkpoint",
    "egt",
    "experiments",
    "maximize",
    "minimize",
    "parallel",
    "plots",
]
