"""The function that workers run: pickled once, and sent again only to a worker that lacks it."""

import pickle
import uuid
from collections.abc import Hashable
from typing import Any, NamedTuple

from deap_cmla.parallel import pickling
from deap_cmla.parallel.errors import WorkerError
from deap_cmla.parallel.generators import GeneratorMonitor
from deap_cmla.parallel.outcome import Work, get_process_id

ALWAYS_SEND_BYTES = 2**14  # a pickle this small costs less to send than to request
FUNCTION_CACHE_SIZE = 4

_function_cache: dict[str, tuple[Work, GeneratorMonitor]] = {}


class SerializedFunction(NamedTuple):
    """A job's function in a task. Without `data`, the worker is expected to have cached it."""

    key: str
    data: bytes | None
    pickling_error: str | None  # why the function is pickled by name instead of by value
    parent_id: str


def load_function(serialized: SerializedFunction) -> tuple[Work, GeneratorMonitor] | None:
    """The function and its monitor, or None if this process has not received it."""
    entry = _function_cache.get(serialized.key)
    if entry is None and serialized.data is not None:
        try:
            work, generators = pickle.loads(serialized.data)
        except Exception as error:
            reason = serialized.pickling_error or repr(error)
            raise WorkerError(f"a worker cannot rebuild the function: {reason}") from error
        monitor = GeneratorMonitor(generators, is_remote=serialized.parent_id != get_process_id())
        entry = _function_cache[serialized.key] = work, monitor
        for key in list(_function_cache)[:-FUNCTION_CACHE_SIZE]:
            _function_cache.pop(key, None)
    return entry


class Job:
    """The parent's side of a function. Nothing is pickled unless a task leaves the process."""

    def __init__(self, work: Work) -> None:
        self.work = work
        #: The generators that evaluations advance, which a worker can reseed before its first one.
        self.advanced_generators: set[str] = set()
        self._serialized = SerializedFunction("", None, None, "")
        self._is_pickled = False
        self._uninitialized_workers: set[Hashable] = set()

    def replace_work(self, work: Work) -> None:
        """Continue with `work`. Workers keep their copy if it pickles to the same bytes."""
        self.work = work
        self._is_pickled = False

    def request_resend(self, worker: Hashable) -> None:
        """Include the function in one of the next tasks."""
        self._uninitialized_workers.add(worker)

    def serialize_function(self, worker_count: int) -> SerializedFunction:
        """The function as the next task includes it."""
        if not self._is_pickled:
            data, error = _pickle_function(self.work)
            if data != self._serialized.data:
                key = uuid.uuid4().hex
                self._serialized = SerializedFunction(key, data, error, get_process_id())
                self._uninitialized_workers = set(range(worker_count))
            self._is_pickled = True
        if self._uninitialized_workers:
            self._uninitialized_workers.pop()
        elif len(self._serialized.data or b"") > ALWAYS_SEND_BYTES:
            return self._serialized._replace(data=None)
        return self._serialized


def _pickle_function(work: Work) -> tuple[bytes, str | None]:
    try:
        generators: list[Any] = []  # filled while `work` is pickled, and pickled after it
        return pickling.dumps((work, generators), generators), None
    except Exception as error:
        # A script's function that uses a global lock or library handle can still be sent by name
        # to workers that have imported the script, as those of SCOOP and multiprocessing have.
        try:
            return pickle.dumps((work, [])), repr(error)
        except Exception:
            raise WorkerError(f"the function cannot be sent to workers: {error!r}") from error
