"""Plots of a Pareto front."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from deap_cmla import checks
from deap_cmla.arrays import Floats
from deap_cmla.plots.style import COLORS, INACTIVE_COLOR, escape_label, get_axes, shorten_label
from deap_cmla.plots.trials import HistorySource, get_history, read_columns, sample_indices

_MAX_LINES = 500


def pareto_front(
    result: HistorySource, labels: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """The Pareto front: a scatter plot for two objectives, and parallel coordinates for more.

    `labels` names the objectives.
    """
    history = get_history(result)
    front = history.compute_pareto_front().values
    front = front[np.isfinite(front).all(axis=1)]
    if not len(front):
        raise ValueError("pareto_front needs a feasible trial with finite values, got none")
    count = checks.integer("the number of objectives", front.shape[1], 2)
    if labels is None:
        labels = [f"Objective {index}" for index in range(count)]
    if isinstance(labels, str) or len(labels) != count:
        raise ValueError(checks.format_argument_error("labels", f"{count} names", labels))
    signs = np.where(np.array(history.weights) < 0, -1.0, 1.0)
    ax = get_axes(ax)
    if count > 2:
        _draw_parallel_coordinates(ax, front, signs, labels)
        return ax

    values, violations = read_columns(history, "values", "violations")
    # Distant dominated trials would shrink the front to a corner of the axes.
    low, high = front.min(axis=0), front.max(axis=0)
    margins = np.where(low < high, high - low, np.inf)
    is_near = np.isfinite(values) & (values >= low - margins) & (values <= high + margins)
    others = values[sample_indices(is_near.all(axis=1) & (violations == 0))]
    ax.scatter(
        others[:, 0], others[:, 1], s=6, color=INACTIVE_COLOR, linewidths=0, label="other trials"
    )
    # The steps bound the dominated region.
    front = front[np.argsort(-signs[0] * front[:, 0])]
    ax.step(*front.T, where="post", color=COLORS[0], linewidth=0.8)
    ax.scatter(front[:, 0], front[:, 1], s=20, color=COLORS[0], linewidths=0, label="Pareto front")
    directions = ["minimised" if sign < 0 else "maximised" for sign in signs]
    ax.set_xlabel(escape_label(f"{labels[0]} ({directions[0]})"))
    ax.set_ylabel(escape_label(f"{labels[1]} ({directions[1]})"))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0)
    return ax


def _draw_parallel_coordinates(
    ax: Axes, front: Floats, signs: Floats, labels: Sequence[str]
) -> None:
    """One line for each point, on axes that all have the best value at the top."""
    gains = signs * front
    worst, best = gains.min(axis=0), gains.max(axis=0)
    heights = np.divide(gains - worst, best - worst, np.full_like(gains, 0.5), where=best > worst)
    sample = sample_indices(np.ones(len(front), bool), _MAX_LINES)
    heights = heights[np.union1d(sample, [gains.argmin(axis=0), gains.argmax(axis=0)])]
    positions = np.arange(len(labels))
    lines = list(np.dstack([np.broadcast_to(positions, heights.shape), heights]))
    alpha = np.clip(60 / len(lines), 0.35, 1)
    # The limit above 1 avoids the colour map's pale end.
    ax.add_collection(LineCollection(lines, array=heights[:, 0], clim=(0, 1.3), lw=1, alpha=alpha))
    ax.vlines(positions, 0, 1, color="black", linewidth=0.8)
    for position, sign in enumerate(signs):
        ax.text(position, 1.02, f"{sign * best[position]:.5g}", ha="center", va="bottom")
        ax.text(position, -0.02, f"{sign * worst[position]:.5g}", ha="center", va="top")
    ax.set_xticks(positions, list(map(shorten_label, labels)))
    ax.set_yticks([0, 1], ["worst", "best"])
    ax.set(xlim=(-0.25, len(labels) - 0.75), ylim=(-0.08, 1.08), frame_on=False)
    ax.tick_params(length=0)
