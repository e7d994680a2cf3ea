"""Problems over reals. The optimum of each distance variable is shifted into [0.15, 0.85]."""

import numpy as np

from deap_cmla.arrays import Floats
from perf.pareto.problem import Problem

type Columns = tuple[Floats, ...]

_rng = np.random.default_rng(20)
_SHIFTS = 0.5 + _rng.choice([-1, 1], (2, 30)) * _rng.uniform(0.1, 0.35, (2, 30))
_ROTATIONS = np.linalg.qr(_rng.normal(size=(2, 10, 10))).Q


def shift(x: Floats, index: int = 0) -> Floats:
    return x - _SHIFTS[index, : x.shape[1]]


def evaluate_zdt1(x: Floats) -> Columns:
    """Convex."""
    g = 1 + 9 * np.abs(shift(x[:, 1:])).mean(axis=1)
    return x[:, 0], g - np.sqrt(x[:, 0] * g)


def evaluate_zdt2(x: Floats) -> Columns:
    """Concave."""
    g = 1 + 9 * np.abs(shift(x[:, 1:], 1)).mean(axis=1)
    return x[:, 0], g - x[:, 0] ** 2 / g


def evaluate_zdt3(x: Floats) -> Columns:
    """Disconnected, with rotated distance variables."""
    g = 1 + 9 * np.abs(shift(x[:, 1:]) @ _ROTATIONS[0]).mean(axis=1)
    return x[:, 0], g - np.sqrt(x[:, 0] * g) - x[:, 0] * np.sin(10 * np.pi * x[:, 0])


def evaluate_zdt4(x: Floats) -> Columns:
    """Convex, with many local fronts."""
    z = 5 * shift(x[:, 1:])
    g = 1 + (z**2 + 10 - 10 * np.cos(4 * np.pi * z)).sum(axis=1)
    return x[:, 0], g - np.sqrt(x[:, 0] * g)


def evaluate_dtlz2(x: Floats, objective_count: int = 3) -> Columns:
    """Concave."""
    angles = x[:, : objective_count - 1] * np.pi / 2
    radii = 1 + (shift(x[:, objective_count - 1 :]) ** 2).sum(axis=1, keepdims=True)
    cosines = np.hstack([radii, np.cos(angles)]).cumprod(axis=1)
    return tuple((cosines * np.hstack([np.sin(angles), np.ones_like(radii)])).T)


def evaluate_dtlz7(x: Floats) -> Columns:
    """Four disconnected parts."""
    g = 1 + 9 * np.abs(shift(x[:, 2:])).mean(axis=1)
    ripples = (x[:, :2] * (1 + np.sin(3 * np.pi * x[:, :2]))).sum(axis=1)
    return x[:, 0], x[:, 1], 3 * (1 + g) - ripples


def evaluate_ellipsoids(x: Floats) -> Columns:
    """Two rotated ellipsoids of condition 100, on scales 1e6 apart."""
    axes = np.geomspace(1, 100, 10)
    first, second = ((shift(x, index) @ _ROTATIONS[index]) ** 2 @ axes for index in range(2))
    return first, 1e6 * second


def evaluate_uf1(x: Floats) -> Columns:
    """A Pareto set that winds through the space."""
    phases = np.arange(2, x.shape[1] + 1) * np.pi / x.shape[1]
    squares = (2.4 * x[:, 1:] - 1.2 - np.sin(6 * np.pi * x[:, :1] + phases)) ** 2
    first, second = squares[:, 1::2].mean(axis=1), squares[:, ::2].mean(axis=1)
    return x[:, 0] + 2 * first, 1 - np.sqrt(x[:, 0]) + 2 * second


def evaluate_kursawe(x: Floats) -> Columns:
    """Disconnected."""
    z = 8 * shift(x)
    first = -10 * np.exp(-0.2 * np.hypot(z[:, :-1], z[:, 1:])).sum(axis=1)
    return first, (np.abs(z) ** 0.8 + 5 * np.sin(z**3)).sum(axis=1)


def evaluate_sphere_rosenbrock(x: Floats) -> Columns:
    z = 4 * shift(x) + 1
    rosenbrock = (100 * (z[:, 1:] - z[:, :-1] ** 2) ** 2 + (z[:, :-1] - 1) ** 2).sum(axis=1)
    return np.linalg.norm(shift(x, 1), axis=1), np.log1p(rosenbrock)


def evaluate_zdt6(x: Floats) -> Columns:
    """Concave, with most of the space mapped to one end of the front."""
    first = 1 - np.exp(-4 * x[:, 0]) * np.sin(6 * np.pi * x[:, 0]) ** 6
    g = 1 + 9 * (shift(x[:, 1:], 1) ** 2).mean(axis=1) ** 0.25
    return first, g - first**2 / g


def evaluate_dtlz1(x: Floats) -> Columns:
    """A flat triangle behind many local fronts."""
    z = shift(x[:, 2:], 1)
    g = 1 + 10 * (1 + z**2 - np.cos(20 * np.pi * z)).sum(axis=1)
    return g * x[:, 0] * x[:, 1], g * x[:, 0] * (1 - x[:, 1]), g * (1 - x[:, 0])


def evaluate_fonseca(x: Floats) -> Columns:
    """Concave, with a Pareto set that is not parallel to any axis."""
    return tuple(1 - np.exp(-(shift(x, index) ** 2).sum(axis=1)) for index in range(2))


def evaluate_truss(x: Floats) -> Columns:
    """The volume and stress of a two-bar truss, whose stress is limited."""
    first, second, height = 1e-5 + 0.01 * x[:, 0], 1e-5 + 0.01 * x[:, 1], 1 + 2 * x[:, 2]
    long, short = np.hypot(4, height), np.hypot(1, height)
    stress = np.maximum(20 * long / first, 80 * short / second) / height
    return first * long + second * short, stress, stress - 1e5


NUMERIC_PROBLEMS = [
    Problem("zdt1", "reals", 30, evaluate_zdt1),
    Problem("zdt2", "reals", 10, evaluate_zdt2),
    Problem("zdt4", "reals", 10, evaluate_zdt4),
    Problem("dtlz2-3", "reals", 12, evaluate_dtlz2, 3),
    Problem("ellipsoids", "reals", 10, evaluate_ellipsoids),
    Problem("uf1", "reals", 10, evaluate_uf1),
    Problem("kursawe", "reals", 3, evaluate_kursawe),
    Problem("zdt3", "reals", 11, evaluate_zdt3),
    Problem("dtlz7-3", "reals", 15, evaluate_dtlz7, 3),
    Problem("dtlz2-5", "reals", 14, lambda x: evaluate_dtlz2(x, 5), 5),
    Problem("zdt6", "reals", 10, evaluate_zdt6, is_held_out=True),
    Problem("dtlz1-3", "reals", 7, evaluate_dtlz1, 3, is_held_out=True),
    Problem("fonseca", "reals", 20, evaluate_fonseca, is_held_out=True),
    Problem("rosenbrock", "reals", 8, evaluate_sphere_rosenbrock, is_held_out=True),
    Problem("truss", "reals", 3, evaluate_truss, is_constrained=True, is_held_out=True),
]
