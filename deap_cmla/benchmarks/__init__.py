"""Test problems, each one batch formula that DEAP can also call on one individual."""

from deap_cmla.benchmarks.base import Benchmark
from deap_cmla.benchmarks.combinatorial import GraphColoring, Knapsack, MaxCut, MaxSat, Qubo
from deap_cmla.benchmarks.loading import from_file
from deap_cmla.benchmarks.problem_file import FileFormatError
from deap_cmla.benchmarks.synthetic import (
    Disguised,
    LeadingOnes,
    LeadingOnesBlocks,
    MaxOnes,
    NKLandscape,
    Trap,
)

__all__ = [
    "Benchmark",
    "Disguised",
    "FileFormatError",
    "GraphColoring",
    "Knapsack",
    "LeadingOnes",
    "LeadingOnesBlocks",
    "MaxCut",
    "MaxOnes",
    "MaxSat",
    "NKLandscape",
    "Qubo",
    "Trap",
    "from_file",
]
