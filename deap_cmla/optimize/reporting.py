"""The periodic outputs of a run: its checkpoint and its progress bar."""

import math
import time
import warnings
from typing import Any

lazy from tqdm import tqdm

from deap_cmla.checkpoint.file import CheckpointFile
from deap_cmla.optimize.state import RunState
from deap_cmla.parallel.outcome import Outcome
from deap_cmla.strategies.base import Strategy

SAVE_SECONDS = 2.0
PROGRESS_SECONDS = 0.2
# A trial is saved at once if that takes under this share of its duration, for each worker.
_MAX_SAVE_SHARE = 0.04


class Reporter:
    """Writes `file`, if there is one, and shows a bar if `progress`."""

    def __init__(
        self, strategy: Strategy, state: RunState, file: CheckpointFile | None, progress: bool
    ) -> None:
        self._strategy, self._state, self._file = strategy, state, file
        self._shows_progress = progress
        self.is_active = progress or file is not None
        self._bar: Any = None
        self._next_save = self._next_progress = 0.0
        self._save_seconds = self._unsaved_seconds = 0.0
        self._has_failed = False

    def start(self, max_evals: float) -> None:
        """Saving first shows a path that cannot be written before anything is evaluated."""
        self._save()
        if self._shows_progress:
            total = None if math.isinf(max_evals) else max_evals
            self._bar = tqdm(
                total=total, initial=self._state.evaluations, unit=" evals", leave=False
            )

    def report(self, outcome: Outcome | None = None, worker_count: int = 1) -> None:
        """Save and show the progress, if either is due."""
        now = time.monotonic()
        if self._bar is not None and now >= self._next_progress:
            self._next_progress = now + PROGRESS_SECONDS
            self._show_progress()
        if self._file is None:
            return
        if outcome is not None and len(outcome.results):
            # Costly results can all come just after a save, and then no more for hours.
            self._unsaved_seconds += (seconds := outcome.total_seconds / worker_count)
            is_costly = seconds / len(outcome.results) * _MAX_SAVE_SHARE > self._save_seconds
            if (is_costly or self._unsaved_seconds >= SAVE_SECONDS) and not self._has_failed:
                self._next_save = now
        if now >= self._next_save:
            try:
                self._save()
            except OSError as error:
                if not self._has_failed:
                    warnings.warn(f"{error}; the run continues, and will try again", stacklevel=1)
                self._has_failed, self._next_save = True, now + SAVE_SECONDS

    def finish(self, *, is_state_consistent: bool) -> None:
        if self._bar is not None:
            self._bar.close()
        if is_state_consistent:
            self._save()

    def _save(self) -> None:
        if self._file is not None:
            start_time = time.monotonic()
            self._file.write(self._state)
            self._save_seconds = time.monotonic() - start_time
            self._next_save = start_time + self._save_seconds + SAVE_SECONDS
            self._has_failed, self._unsaved_seconds = False, 0.0

    def _show_progress(self) -> None:
        if pareto_progress := self._strategy.get_pareto_progress():
            self._bar.set_postfix(hypervolume=pareto_progress[1], refresh=False)
        elif best := self._strategy.best:
            self._bar.set_postfix(best=best.value, refresh=False)
        self._bar.update(self._state.evaluations - self._bar.n)
