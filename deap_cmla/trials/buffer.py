"""The latest trials of a history, in the form that is cheapest to append to."""

import json
from collections.abc import Hashable
from typing import Any

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.trials.batch import TrialIds
from deap_cmla.trials.codec import GeneCodec
from deap_cmla.trials.results import TrialResults, format_error
from deap_cmla.trials.segments import LISTED, RUN_DTYPE, Annotations, Segment

# The size of the Python objects that one run keeps here.
_RUN_BYTES = 200


class TrialBuffer:
    """Collects results that have equal `weights`. New workers are added to `worker_indices`."""

    def __init__(
        self, codec: GeneCodec, weights: tuple[float, ...], worker_indices: dict[Hashable, int]
    ) -> None:
        self.row_count = 0
        self.byte_count = 0
        self._codec, self._worker_indices = codec, worker_indices
        self._width = 1 + max(len(weights), 1)
        self._zero_weight_indices = [index for index, weight in enumerate(weights) if not weight]
        self._runs: list[tuple[Any, ...]] = []
        # Each run's bits, other genes and scores in turn.
        self._bytes: list[bytes] = []
        self._listed_ids: list[int] = []
        self._listed_seconds: list[float] = []
        self._annotations: Annotations = {}

    def append(self, trial_ids: TrialIds, rows: Array, results: TrialResults) -> None:
        scores, seconds, count = results.fitness, results.seconds, len(rows)
        if results.errors or results.extras:
            self._annotate(results.errors or {}, results.extras or {})
        if self._zero_weight_indices and results.exact_values is not None:
            scores, indices = scores.copy(), self._zero_weight_indices
            scores[:, 1:][:, indices] = np.array(results.exact_values, float)[:, indices]
        if type(trial_ids) is range:
            first_id = trial_ids.start
        else:
            first_id = LISTED
            self._listed_ids += list(trial_ids)
        if isinstance(seconds, list):
            self._listed_seconds += seconds
            seconds = LISTED
        workers = self._worker_indices
        worker = 0 if results.worker is None else workers.setdefault(results.worker, len(workers))
        self._runs.append((count, first_id, seconds, results.start_time, worker, results.state))
        bits, others = self._codec.pack(rows)
        self._bytes += bits, others, scores.tobytes()
        self.row_count += count
        self.byte_count += len(bits) + len(others) + 8 * count * (self._width + 1) + _RUN_BYTES

    def _annotate(self, errors: dict[int, Exception], extras: dict[int, dict[str, Any]]) -> None:
        for index in errors.keys() | extras.keys():
            error = format_error(errors[index]) if index in errors else None
            text = json.dumps([error, extras.get(index)])
            self._annotations[self.row_count + index] = text
            self.byte_count += len(text)

    def to_segment(self) -> Segment:
        bits, others, scores = (b"".join(self._bytes[start::3]) for start in range(3))
        arrays = {
            "runs": np.array(self._runs, RUN_DTYPE),
            "listed_ids": np.array(self._listed_ids, np.int64),
            "listed_seconds": np.fromiter(self._listed_seconds, float, len(self._listed_seconds)),
            "bits": np.frombuffer(bits, np.uint8),
            "other_genes": np.frombuffer(others, np.uint8),
            "scores": np.frombuffer(scores).reshape(-1, self._width),
        }
        return Segment(arrays, self._annotations)
