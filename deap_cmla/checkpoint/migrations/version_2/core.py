"""Migrations of the version 2 state of trials, strategies and runs."""

from deap_cmla.state import StateMigration

MIGRATIONS: dict[str, StateMigration] = {
    "candidate_index": lambda state: state | {"uses_blake2": True},
}
