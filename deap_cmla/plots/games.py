"""Plots of the infinite-population model on the simplex."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import color_sequences
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike

from deap_cmla import checks
from deap_cmla.arrays import Floats
from deap_cmla.egt import UNSETTLED, Model
from deap_cmla.plots.style import COLORS, escape_label, get_axes

_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
_MAX_RESOLUTION = 1000
_MAX_LEGEND_ENTRIES = 12


def simplex(
    paths: ArrayLike,
    *,
    label: str | None = None,
    corners: Sequence[str] = ("0", "1", "2"),
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Trajectories of a population of three genotypes, each ending in a dot.

    `paths` has the axes (generation, genotype) or (generation, run, genotype), as from
    `Model.trajectory`. `corners` names the genotypes, and `style` goes to `Axes.plot`.
    """
    shares = np.asarray(paths, dtype=float)
    if shares.ndim not in (2, 3) or shares.shape[-1] != 3 or not shares.size:
        expected = "(generations, 3) or (generations, runs, 3)"
        raise ValueError(checks.format_argument_error("the shape of paths", expected, shares.shape))
    if not (np.all(shares >= 0) and np.allclose(shares.sum(axis=-1), 1)):
        raise ValueError("paths must hold distributions: shares of at least 0 that sum to 1")
    ax = _get_simplex_axes(ax, corners)
    x, y = np.moveaxis(shares @ _CORNERS, -1, 0)
    style = {"marker": "o", "markevery": [-1], "clip_on": False, **style}
    first, *others = ax.plot(x, y, **style)
    for line in others:
        line.set_color(first.get_color())
    if label is not None:
        first.set_label(escape_label(label))
        _add_legend_below(ax)
    return ax


def basins(
    model: Model,
    *,
    resolution: int = 60,
    others: Sequence[ArrayLike] | None = None,
    corners: Sequence[str] = ("0", "1", "2"),
    ax: Axes | None = None,
) -> Axes:
    """A map of where the model ends from each start, with `resolution` cells along a side.

    A 2 x 2 game fills a square. Otherwise the triangle is the start of the first population, which
    needs three genotypes. The other populations start at `others`: by default at the same point
    if they have three genotypes too, and at equal shares if not.
    """
    if not isinstance(model, Model):
        raise TypeError(checks.format_argument_error("model", "an egt.Model", model))
    resolution = checks.integer("resolution", resolution, 2, _MAX_RESOLUTION)
    sizes = model.payoff.shape
    if sizes == (2, 2) and others is None:
        cells = _create_square_cells(resolution)
        destinations = model.destinations(
            [np.column_stack([1 - p, p]) for p in cells.mean(axis=1).T]
        )
        ax = get_axes(ax)
        axis_label = "Share of genotype 1 in population {}".format
        ax.set(xlim=(0, 1), ylim=(0, 1), aspect=1, xlabel=axis_label(0), ylabel=axis_label(1))
    elif sizes[0] == 3:
        triangles = _create_simplex_cells(resolution)
        cells, first = triangles @ _CORNERS, triangles.mean(axis=1)
        if others is None:
            others = [first if size == 3 else np.full(size, 1 / size) for size in sizes[1:]]
        if len(others) != len(sizes) - 1 or not all(map(np.ndim, others)):
            expected = "a list with a vector of shares for each population after the first"
            raise ValueError(checks.format_argument_error("others", expected, others))
        starts = [np.broadcast_to(start, (len(first), np.shape(start)[-1])) for start in others]
        destinations = model.destinations([first, *starts])
        ax = _get_simplex_axes(ax, corners)
    else:
        expected = "2 x 2 without `others`, or with three genotypes in its first population"
        raise ValueError(checks.format_argument_error("the game of a basin map", expected, sizes))

    # Colours follow the reward among all attractors, so that they agree between maps of one game.
    reached = set(map(tuple, destinations.tolist()))
    attractors = sorted({*reached, *model.fixed_points()}, key=lambda j: (-model.payoff[j], j))
    palette: list[Any] = [*COLORS[:-1], *color_sequences["Set3"]]
    colors = cycle(palette)
    for attractor in attractors:
        if UNSETTLED in attractor:
            color, label = "lightgrey", "no pure state"
        else:
            color, label = next(colors), f"{attractor}: reward {model.payoff[attractor]:g}"
        if attractor in reached:
            region = cells[(destinations == attractor).all(axis=1)]
            style: Any = {"color": color, "linewidth": 0, "antialiased": False, "rasterized": True}
            ax.add_collection(PolyCollection(list(region), label=label, **style))
    if len(reached) <= _MAX_LEGEND_ENTRIES:
        _add_legend_below(ax)
    return ax


def _create_square_cells(resolution: int) -> Floats:
    """The unit square's cells, as (cell, corner, coordinate)."""
    origins = np.indices((resolution, resolution)).reshape(2, -1).T[:, None]
    return (origins + np.array([[0, 0], [1, 0], [1, 1], [0, 1]])) / resolution


def _create_simplex_cells(resolution: int) -> Floats:
    """The simplex's cells, as (cell, corner, genotype)."""
    squares = _create_square_cells(resolution)
    halves = np.concatenate([squares[:, [0, 1, 3]], squares[:, [1, 2, 3]]])
    cells = np.concatenate([1 - halves.sum(axis=2, keepdims=True), halves], axis=2)
    return cells[cells.mean(axis=1)[:, 0] > 0]


def _get_simplex_axes(ax: Axes | None, corners: Sequence[str]) -> Axes:
    """Axes that show the simplex. Its frame is drawn once, however much is drawn in it."""
    if len(corners) != 3:
        raise ValueError(checks.format_argument_error("corners", "three names", corners))
    ax = get_axes(ax)
    if not any(patch.get_gid() == "simplex" for patch in ax.patches):
        ax.add_patch(Polygon(_CORNERS, fill=False, linewidth=0.8, zorder=1.5, gid="simplex"))
        for name, (x, y), offset in zip(corners, _CORNERS, (-11, -11, 10), strict=True):
            alignment: Any = {"textcoords": "offset points", "ha": "center", "va": "center"}
            ax.annotate(escape_label(name), (x, y), (0, offset), **alignment)
        ax.set(xlim=(-0.05, 1.05), ylim=(-0.1, 0.98), aspect=1)
        ax.set_axis_off()
    return ax


def _add_legend_below(ax: Axes) -> None:
    margin = 0.15 if ax.axison else 0
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -margin), frameon=False)
