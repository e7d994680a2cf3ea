"""A history's trials as points whose height is an objective's value."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.optimize import Result
from deap_cmla.plots.style import FAILURE_COLOR, INACTIVE_COLOR
from deap_cmla.strategies.base import Strategy
from deap_cmla.trials.batch import TrialBatch
from deap_cmla.trials.history import TrialHistory

type HistorySource = Result | Strategy | TrialHistory

MAX_POINTS = 5000
_MAX_CHUNK_GENES = 2**24
_LOG_SCALE_RATIO = 1000
# A value is off the scale if it is this many times as far from the best as the upper quartile is.
_OUTLIER_FACTOR = 20


def get_history(source: HistorySource) -> TrialHistory:
    """The history of `source`, which must have a trial."""
    history = source.history if isinstance(source, Result | Strategy) else source
    if not isinstance(history, TrialHistory):
        expected = "a Result, a strategy or a history"
        raise TypeError(checks.format_argument_error("result", expected, source))
    if not len(history):
        raise ValueError("result must have at least one finished trial, got none")
    return history


def read_columns(history: TrialHistory, *names: str) -> list[Array]:
    """The `TrialBatch` attributes `names` of every trial, without unpacking all genes at once."""

    def iterate_batches() -> Iterator[TrialBatch]:
        step = max(_MAX_CHUNK_GENES // history.space.size, 1)
        for start in range(0, len(history), step):
            yield history.to_batch(np.arange(start, min(start + step, len(history))))

    chunks = [[getattr(batch, name) for name in names] for batch in iterate_batches()]
    return [np.concatenate(column) for column in zip(*chunks, strict=True)]


def sample_indices(is_selected: Array, count: int = MAX_POINTS) -> Array:
    """The ascending indices of up to `count` of the selected rows, the same in every call."""
    indices = np.flatnonzero(is_selected)
    rng = np.random.default_rng(0)
    return np.sort(rng.choice(indices, min(count, len(indices)), replace=False))


class ObjectiveColumn:
    """One objective of a history: each trial's value and class, and the axis that shows them."""

    def __init__(self, history: TrialHistory, objective: int) -> None:
        names = "trial_ids", "values", "violations", "states"
        self.trial_ids, values, violations, states = read_columns(history, *names)
        objective = checks.integer("objective", objective, 0, values.shape[1] - 1)
        self.values = values[:, objective]
        self.label = "Value" if values.shape[1] == 1 else f"Objective {objective}"
        #: 1 if larger values are better, and otherwise -1.
        self.sign = -1 if history.weights and history.weights[objective] < 0 else 1
        is_finished = states != "cancelled"
        is_violated = (violations > 0) & (states != "failed")
        self.is_infeasible = is_finished & is_violated
        self.is_feasible = is_finished & ~is_violated & np.isfinite(self.values)
        self.is_failed = is_finished & ~is_violated & ~self.is_feasible
        self._is_log, self._limit = self._choose_scale()

    def _choose_scale(self) -> tuple[bool, float]:
        """Whether the axis is logarithmic, and the worst value that it shows."""
        values = self.values[self.is_feasible]
        losses = np.unique(-self.sign * values)
        if len(losses) < 4:
            return False, -self.sign * np.inf
        # After convergence most values are close to the best, so the first trials count too.
        initial_losses = np.sort(-self.sign * values[:20])
        quartile = max(losses[3 * (len(losses) - 1) // 4], initial_losses[len(initial_losses) // 4])
        if self.sign < 0 and 0 < losses[0] < quartile / _LOG_SCALE_RATIO:
            return True, np.inf
        is_inlier = losses / _OUTLIER_FACTOR - losses[0] / _OUTLIER_FACTOR <= quartile - losses[0]
        return False, -self.sign * losses[is_inlier][-1]

    def is_on_scale(self, values: Floats) -> Array:
        """Which of `values` the axis can show."""
        is_within_limit = np.isfinite(values) & (self.sign * values >= self.sign * self._limit)
        return is_within_limit & ((values > 0) | (not self._is_log))

    def select_points(self, count: int = MAX_POINTS) -> Array:
        """The indices of a sample of each class of trial, and of the best trial."""
        classes = self.is_feasible, self.is_infeasible, self.is_failed
        counts = count, count // 5, count // 5
        samples = list(map(sample_indices, classes, counts, strict=True))
        return np.unique(np.concatenate([*samples, [self.find_best_index()]]))

    def find_best_index(self) -> int:
        """The index of the best feasible trial, or 0 if there is none."""
        return int(np.where(self.is_feasible, self.sign * self.values, -np.inf).argmax())

    def draw_points(self, ax: Axes, x: Floats, indices: Array, **style: Any) -> Any:
        """Draw the trials at `indices` over `x`, and return the artist of the feasible ones."""
        values, is_feasible = self.values[indices], self.is_feasible[indices]
        is_infeasible = self.is_infeasible[indices]
        is_shown = self.is_on_scale(values)
        if self._is_log:
            ax.set_yscale("log")
        style |= {"s": float(np.clip(3000 / max(len(x), 1), 4, 18)), "linewidths": 0}
        if (mask := is_shown & is_infeasible).any():
            ax.scatter(
                x[mask], values[mask], style["s"], INACTIVE_COLOR, marker="x", label="infeasible"
            )
        mask = is_shown & is_feasible
        colors = {"c": style.pop("c")[mask]} if "c" in style else {}
        points = ax.scatter(x[mask], values[mask], **colors, **style)
        # Trials without a height on this axis are marked at the edge where values are worst.
        edge, outlier_marker = (0, "v") if self.sign > 0 else (1, "^")
        for mask, marker, color, label in [
            (~is_shown & is_infeasible, "|", INACTIVE_COLOR, "infeasible, not shown"),
            (~is_shown & is_feasible, outlier_marker, "0.3", "off the scale"),
            (self.is_failed[indices], "|", FAILURE_COLOR, "failed"),
        ]:
            if mask.any():
                heights = np.full(np.count_nonzero(mask), edge)
                marks: Any = {"marker": marker, "color": color, "label": label, "clip_on": False}
                size = 5 if marker == outlier_marker else 9
                ax.plot(
                    x[mask], heights, ls="", ms=size, transform=ax.get_xaxis_transform(), **marks
                )
        return points
