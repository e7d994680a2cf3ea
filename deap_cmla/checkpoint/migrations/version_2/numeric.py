"""Migrations of the version 2 state of the search over integers and reals."""

from typing import Any

import numpy as np

from deap_cmla.state import StateMigration


def _migrate_kernel_parameters(state: dict[str, Any]) -> dict[str, Any]:
    """Add the identity as the metric, and the spherical and additive variances at their priors."""
    initial_values = {"logs": 0.0, "steps": 0.5, "signs": 0.0}
    arrays = {key: np.append(state[key], [value] * 2) for key, value in initial_values.items()}
    return arrays | {"metric": None}


MIGRATIONS: dict[str, StateMigration] = {
    "cma_run": lambda state: {key: state[key] for key in state if key != "rank_correlation"},
    "kernel_parameters": _migrate_kernel_parameters,
    "race": lambda state: state | {"mode_index": None},
}
