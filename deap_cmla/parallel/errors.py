"""Errors of evaluation in other processes."""


class WorkerError(RuntimeError):
    """A worker died, or a function, item or result could not be serialised."""


class WorkerCrashError(WorkerError):
    """The evaluation of one item terminated its worker process, twice."""


class EvaluationTimeoutError(TimeoutError):
    """The evaluation of one item took longer than `evaluation_timeout` and was killed."""


class RemoteTraceback(Exception):
    """The traceback of an exception in a worker, which becomes that exception's cause."""
