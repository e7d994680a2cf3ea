"""Migrations of the version 3 state of the search over integers and reals."""

import numpy as np

from deap_cmla.state import StateMigration

MIGRATIONS: dict[str, StateMigration] = {
    "race": lambda state: state | {"max_deviations": np.zeros(len(state["counts"]))},
    "run_scheduler": lambda state: state | {"may_be_unimodal": not len(state["fixed_counts"])},
}
