"""Fitness as scores: single numbers that can be stored, compared across batches and subtracted."""

import numpy as np

from deap_cmla.arrays import Array, Floats

# Powers of two change no digit. After scaling, every value is above -INFEASIBLE_OFFSET.
_VALUE_SCALE = 2.0**-56
INFEASIBLE_OFFSET = 2.0**970
_MAX_LINEAR_VIOLATION = 2.0**30
_TIE_BREAK_SCALE = 2.0**-36
_MAX_FLOAT = np.finfo(float).max
_MAX_SCORE = _MAX_FLOAT * _VALUE_SCALE
#: The score of a row of fitness that has a NaN.
FAILED_SCORE = -(2.0**1012)
# A rejected candidate uses no budget, only time.
_REJECTION_COST = 0.25


def compute_scores(fitness: Floats) -> Floats:
    """A finite score for each row: linear in the value, or in the violation if there is one.

    A later objective changes the last few digits of the score, which is enough to break ties.
    """
    if fitness.shape[1] == 2 and np.isfinite(fitness).all() and not fitness[:, 0].any():
        return fitness[:, 1] * _VALUE_SCALE
    finite = fitness.clip(-_MAX_FLOAT, _MAX_FLOAT)
    scores = finite[:, -1] * _VALUE_SCALE
    for values in finite.T[-2:0:-1] * _VALUE_SCALE:
        tie_breakers = _TIE_BREAK_SCALE * np.arcsinh(
            scores.clip(-_MAX_SCORE, _MAX_SCORE) / _VALUE_SCALE
        )
        scores = values + (np.abs(values) + _VALUE_SCALE**2) * tie_breakers
    violations = compute_violations(finite)
    scores = np.where(violations > 0, -INFEASIBLE_OFFSET * (1 + violations), scores)
    return np.where(np.isnan(fitness).any(axis=1), FAILED_SCORE, scores)


def compute_violations(fitness: Floats) -> Array:
    """Each row's violation, on a logarithmic scale where it is huge."""
    violations = np.minimum(-fitness[:, 0], _MAX_FLOAT)
    return _MAX_LINEAR_VIOLATION * np.arcsinh(violations / _MAX_LINEAR_VIOLATION)


def compute_cost(fitness: Floats) -> float:
    """The cost of the rows, in evaluations."""
    rejected_count = np.count_nonzero((fitness[:, 0] < 0) & (fitness[:, 1] == -np.inf))
    return len(fitness) - (1 - _REJECTION_COST) * int(rejected_count)
