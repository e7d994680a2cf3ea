"""Plots of how the variables relate to the score."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator, PercentFormatter
lazy from matplotlib import pyplot

from deap_cmla import checks
from deap_cmla.arrays import Array, Floats
from deap_cmla.plots.style import COLORS, INACTIVE_COLOR, get_axes, shorten_label
from deap_cmla.plots.trials import MAX_POINTS, HistorySource, ObjectiveColumn, get_history
from deap_cmla.space import Space
from deap_cmla.trials.history import TrialHistory
from deap_cmla.trials.importance import locate_table_columns

_MAX_DEFAULT_PANELS = 12
_MAX_PANELS = 100
_MAX_TICK_LABELS = 12
_MAX_GENES = 20_000_000


def importances(result: HistorySource, *, max_count: int = 15, ax: Axes | None = None) -> Axes:
    """Bars for the `max_count` largest shares of `history.compute_importances()`."""
    max_count = checks.integer("max_count", max_count)
    shares = get_history(result).compute_importances()
    names, widths = list(map(shorten_label, islice(shares, max_count))), list(shares.values())
    colors = [COLORS[0]] * len(names)
    if len(shares) > max_count:
        names.append(f"{len(shares) - max_count:,} more")
        widths[max_count:] = [sum(widths[max_count:])]
        colors.append(INACTIVE_COLOR)
    ax = get_axes(ax)
    bars = ax.barh(range(len(names)), widths, color=colors, tick_label=names)
    ax.bar_label(bars, fmt="{:.1%}", padding=3)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(xlabel="Share of the effect on a trial's rank", xlim=(0, 1.15 * (max(widths) or 1)))
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax


def slices(
    result: HistorySource,
    variables: str | Sequence[str] | None = None,
    *,
    objective: int = 0,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """A panel for each of `variables`, with the value of `objective` against that variable.

    By default these are all variables or, of more than 12, the most important ones. `ax` has one
    set of axes for each panel. A permutation or subset is shown by its distance from the best one.
    """
    history = get_history(result)
    column, space = ObjectiveColumn(history, objective), history.space
    columns_by_name = locate_table_columns(space)
    is_ranked = int(column.is_feasible.sum()) > 1
    names = _select_names(history, variables, list(columns_by_name), is_ranked)
    axes = _get_panels(ax, len(names))

    indices = column.select_points(min(MAX_POINTS, max(_MAX_GENES // space.size, 5)))
    genes = history.to_batch(indices).compact_genes
    is_active = space.compute_active_mask(genes)
    best_genes = genes[indices.searchsorted(column.find_best_index())]
    norm = Normalize(column.trial_ids.min(), column.trial_ids.max())
    for name, panel in zip(names, axes, strict=True):
        columns = columns_by_name[name]
        rows = np.flatnonzero(is_active[:, columns.start])
        label = shorten_label(name)
        if columns.stop - columns.start > 1:
            x = (genes[rows, columns] != best_genes[columns]).sum(axis=1)
            label += "\n(genes that differ from the best)"
            panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        else:
            x = _scale_gene_axis(panel, space, name, genes[rows], columns.start)
        trial_ids = column.trial_ids[indices[rows]]
        points = column.draw_points(panel, x, indices[rows], c=trial_ids, norm=norm, cmap="viridis")
        panel.set_xlabel(label)
        if (spec := panel.get_subplotspec()) is None or spec.is_first_col():
            panel.set_ylabel(column.label)
    figure = axes[0].figure
    figure.colorbar(points, ax=axes, label="Trial", aspect=30, ticks=MaxNLocator(5, integer=True))
    handles = {
        label: handle
        for panel in axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if handles and ax is None:
        figure.legend(handles.values(), handles, loc="outside upper left", ncols=4, frameon=False)
    elif handles:
        axes[0].legend(handles.values(), handles)
    return axes


def _select_names(
    history: TrialHistory, variables: str | Sequence[str] | None, names: list[str], is_ranked: bool
) -> list[str]:
    """The table columns to draw. The name of a vector stands for all its elements."""
    if variables is None:
        if len(names) > _MAX_DEFAULT_PANELS and is_ranked:
            names = list(history.compute_importances())
        return names[:_MAX_DEFAULT_PANELS]
    groups = history.space.table_columns | {name: [name] for name in names}
    selected = []
    for name in [variables] if isinstance(variables, str) else variables:
        if name not in groups:
            expected = f"names of variables, such as {names[0]!r}"
            raise ValueError(checks.format_argument_error("variables", expected, name))
        selected += groups[name]
    checks.integer("the number of variables", len(selected), 1, _MAX_PANELS)
    return selected


def _get_panels(ax: Axes | Sequence[Axes] | None, count: int) -> list[Axes]:
    if ax is not None:
        axes = list(map(get_axes, np.ravel(np.array(ax, dtype=object))))
        if len(axes) != count:
            expected = f"{count} axes, one for each variable"
            raise ValueError(checks.format_argument_error("ax", expected, ax))
        return axes
    row_count = math.ceil(count / 4)
    column_count = math.ceil(count / row_count)
    size = 2.7 * column_count + 1.6, 2.7 * row_count + 0.6
    figure = pyplot.figure(figsize=size, layout="constrained")
    grid = figure.subplots(
        row_count, column_count, sharey=True, squeeze=False, gridspec_kw={"hspace": 0.12}
    )
    for unused in grid.ravel()[count:]:
        unused.remove()
    return list(grid.ravel()[:count])


def _scale_gene_axis(ax: Axes, space: Space, name: str, genes: Array, index: int) -> Floats:
    """Set the scale and ticks of the x axis for one gene, and return each row's position."""
    values = genes[:, index].astype(float)
    if space.ordered[index]:
        if space.log[index]:
            ax.set_xscale("log")
        elif space.is_integer[index]:
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        # The axis spans the bounds, so that regions without a trial are visible.
        ax.update_datalim([(space.low[index], 1), (space.high[index], 1)], updatey=False)
        return values
    levels, firsts, positions = np.unique(values, return_index=True, return_inverse=True)
    step = max(math.ceil(len(levels) / _MAX_TICK_LABELS), 1)
    labels = [
        shorten_label(getattr(value, "__name__", value), 16)
        for value in space.to_table(genes[firsts[::step]])[name]
    ]
    is_crowded = len(labels) * (max(map(len, labels), default=0) + 1) > 26
    style = {"rotation": 45, "ha": "right"} if is_crowded else {}
    ax.set_xticks(range(0, len(levels), step), labels, **style)  # type: ignore[arg-type]
    ax.set_xlim(-0.5, max(len(levels), 1) - 0.5)
    return positions + np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
