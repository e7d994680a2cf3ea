"""Evaluation in chunks: under SCOOP, on local processes or through any map."""

from deap_cmla.parallel.dispatcher import Dispatcher
from deap_cmla.parallel.errors import EvaluationTimeoutError, WorkerCrashError, WorkerError
from deap_cmla.parallel.toolbox_map import scoop_map

__all__ = ["Dispatcher", "EvaluationTimeoutError", "WorkerCrashError", "WorkerError", "scoop_map"]
