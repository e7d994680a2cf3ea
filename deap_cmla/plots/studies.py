"""Plots of studies and of a strategy's marginals."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from deap_cmla import checks
from deap_cmla.experiments.study import Axis, Study
from deap_cmla.plots.style import COLORS, LINE_STYLES, escape_label, get_axes


def best_so_far(study: Study, against: Axis = "generations", *, ax: Axes | None = None) -> Axes:
    """Each label's mean best so far, in a band that is its 95% confidence interval."""
    if not isinstance(study, Study):
        raise TypeError(
            checks.format_argument_error("study", "a result of experiments.compare", study)
        )
    curves = {label: study.curve(label, against) for label in study.runs}
    ax = get_axes(ax)
    for (label, curve), color, line_style in zip(curves.items(), cycle(COLORS), cycle(LINE_STYLES)):
        marker = "o" if len(curve.x) == 1 else ""
        ax.plot(
            curve.x,
            curve.mean,
            color=color,
            ls=line_style,
            marker=marker,
            label=escape_label(label),
        )
        ax.fill_between(curve.x, curve.low, curve.high, color=color, alpha=0.2, linewidth=0)
    ax.set(xlabel=against.capitalize(), ylabel="Best so far")
    ax.legend()
    return ax


def marginals(
    history: ArrayLike, value: int = 1, *, colorbar: bool = True, ax: Axes | None = None
) -> Axes:
    """A heat map of each gene's probability of `value`, from `experiments.marginal_history`."""
    table = np.asarray(history, dtype=float)
    if table.ndim != 3:
        expected = "(generations, genes, values)"
        raise ValueError(
            checks.format_argument_error("the shape of history", expected, table.shape)
        )
    probabilities = table[:, :, checks.integer("value", value, 0, table.shape[2] - 1)]
    ax = get_axes(ax)
    image = ax.imshow(
        probabilities.T,
        vmin=0,
        vmax=1,
        cmap="cividis",
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    ax.set(xlabel="Generations", ylabel="Gene")
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label=f"Probability of value {value}")
    return ax
