"""Evaluation in this process, in time slices."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from deap_cmla.parallel.outcome import Outcome, Work, evaluate_chunk, get_worker_id, is_same_key

TIME_SLICE_SECONDS = 0.2


class SerialScheduler:
    """Evaluates submissions in order, during `collect`. `Evaluator` documents the methods."""

    worker_count = 1
    seconds_worked = 0.0

    def __init__(self, work: Work) -> None:
        self.pending_count = 0
        self._work = work
        self._worker = get_worker_id()
        # Each submission's key, the index of its first remaining item, and its remaining items.
        self._queue: deque[tuple[Any, int, Any]] = deque()
        self._iterator: Iterator[Any] | None = None  # continues the first submission

    @property
    def idle_count(self) -> int:
        return 0 if self.pending_count else 1

    def submit(self, items: Any, key: Any) -> None:
        if count := len(items):
            self._queue.append((key, 0, items))
            self.pending_count += count

    def collect(self) -> Outcome:
        key, start, items = self._queue[0]
        outcome, self._iterator = evaluate_chunk(
            self._work, items, TIME_SLICE_SECONDS, self._worker, self._iterator
        )
        outcome.key, outcome.start = key, start
        count = len(outcome.results) + (outcome.error is not None)
        if count < len(items):
            self._queue[0] = key, start + count, items[count:]
        else:
            count, self._iterator = len(items), None
            self._queue.popleft()
        self.pending_count -= count
        return outcome

    def truncate(self, key: Any, start: int) -> None:
        entries = [
            (other, first, items[: max(0, start - first)] if is_same_key(other, key) else items)
            for other, first, items in self._queue
        ]
        if entries and not len(entries[0][2]):
            self._iterator = None
        self._queue = deque(entry for entry in entries if len(entry[2]))
        self.pending_count = sum(len(items) for _, _, items in self._queue)

    def cancel(self) -> None:
        self._queue.clear()
        self.pending_count, self._iterator = 0, None

    close = cancel
