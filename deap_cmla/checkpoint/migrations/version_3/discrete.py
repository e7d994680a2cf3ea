"""Migrations of the version 3 state of the search over bits and choices."""

from typing import Any

import numpy as np

from deap_cmla.state import StateMigration
from deap_cmla.surrogates.hamming_process import create_initial_variances


def _migrate_hamming_process(state: dict[str, Any]) -> dict[str, Any]:
    """The kernels differ, so their variances are fitted again to the stored samples."""
    return state | {"variances": create_initial_variances(), "new_count": len(state["rows"])}


def _migrate_surrogate_search(state: dict[str, Any]) -> dict[str, Any]:
    """Frequencies replace tabu values. The recent rows are the value model's latest ones."""
    recent_rows, shared = state.pop("recent_rows"), state["shared"]
    frequencies = np.zeros_like(state.pop("tabu_until"))
    np.add.at(frequencies, shared.encoding.offsets + recent_rows, 1 / max(len(recent_rows), 1))
    return state | {
        "center_score": shared.best_score,
        "frequencies": frequencies,
        "slope_deviation": 0.0,
    }


MIGRATIONS: dict[str, StateMigration] = {
    "hamming_process": _migrate_hamming_process,
    "surrogate_search": _migrate_surrogate_search,
}
