"""Migrations of the version 2 state of the search over bits and choices."""

from typing import Any

import numpy as np

from deap_cmla.emitters.discrete import member
from deap_cmla.state import StateMigration
from deap_cmla.surrogates.walsh import BIT_INTERACTION


def _migrate_surrogate_search(state: dict[str, Any]) -> dict[str, Any]:
    """Frozen variables become tabu values, and the search no longer has separate runs."""
    shared, is_frozen, frozen_until = (
        state["shared"],
        state.pop("is_frozen"),
        state.pop("frozen_until"),
    )
    del state["run_best_score"], state["run_improved_at"]
    tabu_until = frozen_until * is_frozen[shared.encoding.variables]
    return state | {"center": shared.best_row, "tabu_until": tabu_until}


def _migrate_walsh_model(state: dict[str, Any]) -> dict[str, Any]:
    """A single effect multiplied a bit's sign, and is now stored for each value."""
    singles = np.column_stack([-state["singles"], state["singles"]])
    return state | {"singles": singles, "interaction": BIT_INTERACTION}


def _migrate_linkage_search(state: dict[str, Any]) -> dict[str, Any]:
    """`LinkageEDA` is recognised by its high `min_weight`, and keeps that weight."""
    is_fixed = state["min_weight"] > member.MIN_WEIGHT
    return state | {"max_weight": state["min_weight"] if is_fixed else member.HIGH_WEIGHT}


MIGRATIONS: dict[str, StateMigration] = {
    "shared_search_state": lambda state: state | {"has_exact_model": False},
    "linkage_search": _migrate_linkage_search,
    "regression_search": lambda state: state | {"interaction": BIT_INTERACTION},
    "surrogate_search": _migrate_surrogate_search,
    "walsh_model": _migrate_walsh_model,
}
