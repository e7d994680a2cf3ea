"""A quadratic model of a loss, and its minimum in a box where some variables are integers."""

from typing import Literal, NamedTuple

import numpy as np

from deap_cmla.arrays import Array, Floats
from deap_cmla.distributions.adaptive_gaussian import AdaptiveGaussian
from deap_cmla.distributions.unit_cube import UnitCube

# A model is of no use if it leaves more than this share of the variance unexplained.
_MAX_UNEXPLAINED_SHARE = 0.3
# The longest step along any axis of the model, in standard deviations of the search.
_MAX_STEP = 6


#: The Hessian of a model: any matrix, a diagonal one, or a multiple of the identity.
type Form = Literal["full", "diagonal", "spherical"]


class Quadratic(NamedTuple):
    """`slope @ z + z @ hessian @ z / 2`, plus the `effects` of the indicators that are on."""

    slope: Floats
    hessian: Floats
    effects: Floats


def count_terms(numbers: int, indicators: int, form: Form) -> int:
    """How many coefficients a model has."""
    products = {"full": numbers * (numbers + 1) // 2, "diagonal": numbers, "spherical": 1}[form]
    return 1 + numbers + products + indicators


def fit_model(steps: Floats, indicators: Array, losses: Floats, form: Form) -> Quadratic | None:
    """The least-squares model of `losses`, which are 0 at best and typically 1, if it fits well."""
    size = steps.shape[1]
    first, second = np.triu_indices(size) if form == "full" else np.diag_indices(size)
    products = steps[:, first] * steps[:, second]
    if form == "spherical":
        products = products.sum(axis=1, keepdims=True)
    # Errors count relative to the loss, so that far and poor points do not decide the fit.
    weights = 1 / (1 + losses)
    terms = np.hstack([np.ones((len(steps), 1)), steps, products, indicators]) * weights[:, None]
    norms = np.sqrt(np.vecdot(terms.T, terms.T)) + 1e-100
    terms /= norms
    gram, targets = terms.T @ terms, losses * weights
    gram.flat[:: len(gram) + 1] += 1e-12
    solution = np.linalg.solve(gram, targets @ terms)
    errors = targets - terms @ solution
    if errors @ errors > _MAX_UNEXPLAINED_SHARE * targets.var() * (len(terms) - len(gram)):
        return None
    solution /= norms
    end, upper = 1 + size + products.shape[1], np.zeros((size, size))
    upper[first, second] = solution[1 + size : end]
    return Quadratic(solution[1 : 1 + size], upper + upper.T, solution[end:])


def minimize_model(
    model: Quadratic, origin: Floats, gaussian: AdaptiveGaussian, cube: UnitCube
) -> Floats:
    """A low point of a model of the steps `(point - origin) / gaussian.std`.

    From the free minimum, variables are fixed one at a time, at a bound that they violate and
    then at a near integer, and the others move to their conditional minimum (Babai's rounding).
    """
    std, root = gaussian.std, gaussian.root if gaussian.is_correlated else np.eye(len(origin))
    curvatures, axes = np.linalg.eigh(root @ model.hessian @ root)
    axes = root @ axes
    slopes = model.slope @ axes
    min_curvatures = np.abs(slopes) / _MAX_STEP + 1e-9 * np.abs(curvatures).max() + 1e-100
    curvatures, axes = np.maximum(curvatures, min_curvatures), axes * std[:, None]
    point: Floats = origin - axes @ (slopes / curvatures)
    inverse = (axes / curvatures) @ axes.T

    edge, is_free = cube.whole / 2 / cube.span, np.ones(len(origin), dtype=bool)
    while True:
        inside = point.clip(edge, 1 - edge)
        excess = np.abs(inside - point) / std * is_free
        if not excess[worst := excess.argmax()] > 0:
            break
        _fix_variable(point, inverse, worst, inside[worst])
        is_free[worst] = False

    (integers,) = (cube.whole & is_free).nonzero()
    stiffest_first = (inverse.diagonal()[integers] * cube.span[integers] ** 2).argsort()
    for column in integers[stiffest_first]:
        span = cube.span[column]
        _fix_variable(point, inverse, column, (np.floor(point[column] * span) + 0.5) / span)
    return point.clip(edge, 1 - edge)


def _fix_variable(point: Floats, inverse: Floats, column: int | np.intp, value: float) -> None:
    """Move `point` to the minimum where `column` has `value`, and update the inverse Hessian."""
    # Rounding errors can leave `column` with no variance; the other columns then do not move.
    variance = inverse[column, column]
    if variance > 0:
        coefficients = inverse[column] / variance
        point += (value - point[column]) * coefficients
        inverse -= coefficients[:, None] * inverse[column]
    point[column] = value
