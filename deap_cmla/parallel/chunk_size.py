"""Chunk sizes from the measured duration of items."""

import math

from deap_cmla.parallel.outcome import Outcome

MIN_TASK_SECONDS = 0.0005  # the least work that outweighs a task's round trip
SHORT_CHUNK_SECONDS = 0.03  # keeps the round trip within a few per cent
LONG_CHUNK_SECONDS = 0.2
TIME_LIMIT_RANGE = (0.05, 0.5)  # seconds after which a worker returns an unfinished chunk
DECAY = 0.9  # the weight of earlier chunks in the moving average
PREFETCH_SECONDS = 0.004
MAX_PREFETCH_COUNT = 16


class ChunkSizeEstimator:
    """A moving estimate of `item_seconds`, which is None until a chunk has been timed."""

    def __init__(self, evaluation_timeout: float | None) -> None:
        self.item_seconds: float | None = None
        self._weighted_seconds = 0.0
        self._weighted_count = 0.0
        self._is_vectorized = False
        self._evaluation_timeout = evaluation_timeout

    @property
    def prefetch_count(self) -> int:
        """How many pending items each worker needs so that round trips do not dominate."""
        count = math.ceil(PREFETCH_SECONDS / (self.item_seconds or math.inf))
        return min(max(count, 1), MAX_PREFETCH_COUNT)

    def record_outcome(self, outcome: Outcome) -> None:
        """Update the estimate, which rises at once and falls slowly."""
        count, seconds = len(outcome.results), outcome.total_seconds
        self._is_vectorized |= not isinstance(outcome.results, list)
        self._weighted_seconds = DECAY * self._weighted_seconds + seconds
        self._weighted_count = DECAY * self._weighted_count + count
        average = self._weighted_seconds / self._weighted_count
        self.item_seconds = max(average, seconds / count, 1e-9)

    def get_chunk_size(self, queued_count: int, total_count: int, worker_count: int) -> int:
        """The size of every worker's next chunk, with `queued_count` of `total_count` items left.

        Each round takes half of the queue, so the last chunks are short and the workers finish
        together even if durations vary.
        """
        item_seconds = self.item_seconds
        if item_seconds is None:
            return 1
        share = math.ceil(queued_count / worker_count)
        if self._is_vectorized and self._evaluation_timeout is not None:
            # The timeout applies to a whole call, so a call must stay well below it.
            share = min(share, max(1, int(self._evaluation_timeout / (4 * item_seconds))))
        if share * item_seconds < MIN_TASK_SECONDS:
            task_count = max(1, int(queued_count * item_seconds / MIN_TASK_SECONDS))
            return math.ceil(queued_count / task_count)
        if share * item_seconds < 2 * SHORT_CHUNK_SECONDS:
            return share
        if self._is_vectorized:
            # A call may have a fixed cost, which short chunks would multiply.
            return min(share, math.ceil(total_count / (2 * worker_count)))
        return max(1, min(math.ceil(share / 2), int(LONG_CHUNK_SECONDS / item_seconds)))

    def get_time_limit(self, chunk_size: int) -> float:
        """The seconds after which the rest of a chunk is redistributed."""
        low, high = TIME_LIMIT_RANGE
        return min(max(3 * chunk_size * (self.item_seconds or 0.0), low), high)
