"""Limiting BLAS to one thread while an emitter runs.

An emitter's matrices are small. When workers occupy the cores, BLAS threads wait for one another,
and a search takes up to seven times as long.
"""

import importlib
import threading
from functools import cache
from typing import Any

lazy import threadpoolctl


@cache
def _find_libraries() -> list[Any]:
    # SciPy has its own BLAS, which is found only if it is loaded.
    importlib.import_module("scipy.linalg")
    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


def _set_thread_count(library: Any, thread_count: int) -> None:
    library.set_num_threads(thread_count)
    # Otherwise threadpoolctl ignores every other thread's calls while this thread is alive.
    threadpoolctl.OpenBLASController.clear_controlling_thread()


class _SingleThread:
    """The limit is the whole process's, so the last thread to leave restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._thread_counts: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._depth:
                counts = ((library, library.get_num_threads()) for library in _find_libraries())
                self._thread_counts = [pair for pair in counts if pair[1] != 1]
                for library, _ in self._thread_counts:
                    _set_thread_count(library, 1)
            self._depth += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                for library, thread_count in self._thread_counts:
                    _set_thread_count(library, thread_count)


single_blas_thread = _SingleThread()
