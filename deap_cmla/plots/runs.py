"""Plots of a run over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from deap_cmla.arrays import Array, Floats
from deap_cmla.plots.style import COLORS, FAILURE_COLOR, get_axes
from deap_cmla.plots.trials import HistorySource, ObjectiveColumn, get_history, read_columns

_MAX_BARS = 2000  # beyond this, bars merge if they are closer than this fraction of the run
_TIME_UNITS = ("hours", 3600), ("minutes", 60), ("seconds", 1)


def progress(result: HistorySource, *, objective: int = 0, ax: Axes | None = None) -> Axes:
    """Each trial's value of `objective`, and the best feasible value so far."""
    column = ObjectiveColumn(get_history(result), objective)
    ax = get_axes(ax)
    indices = column.select_points()
    column.draw_points(ax, column.trial_ids[indices], indices, color=COLORS[5], label="trial")
    if column.is_feasible.any():
        trial_ids, values = column.trial_ids[column.is_feasible], column.values[column.is_feasible]
        order = trial_ids.argsort()
        best = column.sign * np.maximum.accumulate(column.sign * values[order])
        is_step = np.append(True, best[1:] != best[:-1]) & column.is_on_scale(best)
        x = np.append(trial_ids[order][is_step], column.trial_ids.max())
        y = np.append(best[is_step], best[-1])
        ax.step(x, y, where="post", color=COLORS[0], label="best so far")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    ax.set(xlabel="Trial", ylabel=column.label)
    _add_legend_above(ax)
    return ax


def timeline(result: HistorySource, *, ax: Axes | None = None) -> Axes:
    """A bar for each evaluation, in a row for each worker."""
    names = "start_times", "seconds", "workers", "states"
    starts, seconds, workers, states = read_columns(get_history(result), *names)
    is_timed = np.isfinite(starts + seconds) & (states != "prior")
    if not is_timed.any():
        raise ValueError("timeline needs the trials' times, which maximize and minimize record")
    starts, workers, states = starts[is_timed], workers[is_timed], states[is_timed]
    starts -= starts.min()
    stops = starts + seconds[is_timed]
    duration = stops.max()
    unit, unit_seconds = next((u for u in _TIME_UNITS if duration >= 3 * u[1]), _TIME_UNITS[-1])
    min_gap = duration / _MAX_BARS if len(starts) > _MAX_BARS else -np.inf
    ax = get_axes(ax)
    for state, color in ("complete", COLORS[0]), ("failed", FAILURE_COLOR):
        if (mask := states == state).any():
            bars = _create_bars(starts[mask], stops[mask], workers[mask], min_gap)
            bars[:, :, 0] /= unit_seconds
            # White edges separate wide bars, but would hide narrow ones.
            is_narrow = np.median(np.ptp(bars[:, :, 0], axis=1)) < duration / unit_seconds / 300
            edge = color if is_narrow else "white"
            ax.add_collection(PolyCollection(list(bars), fc=color, ec=edge, lw=0.4, label=state))
    ax.autoscale_view()
    ax.yaxis.set_major_locator(MaxNLocator(16, integer=True, min_n_ticks=1))
    ax.set(xlabel=f"Time ({unit})", ylabel="Worker", ylim=(workers.max() + 0.6, -0.6))
    _add_legend_above(ax)
    return ax


def _create_bars(starts: Floats, stops: Floats, workers: Array, min_gap: float) -> Floats:
    """Rectangles as (bar, corner, coordinate). A worker's bars closer than `min_gap` merge."""
    order = np.lexsort([starts, workers])
    starts, stops, workers = starts[order], stops[order], workers[order]
    is_separate = (workers[1:] != workers[:-1]) | (starts[1:] - stops[:-1] > min_gap)
    firsts = np.flatnonzero(np.append(True, is_separate))
    left, right = starts[firsts], np.maximum.reduceat(stops, firsts)
    x = np.column_stack([left, right, right, left])
    return np.dstack([x, workers[firsts, None] + np.array([-0.4, -0.4, 0.4, 0.4])])


def _add_legend_above(ax: Axes) -> None:
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1.02), ncols=3, frameon=False, borderaxespad=0)
