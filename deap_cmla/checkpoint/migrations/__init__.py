"""Migration from format version 2 and later, one stored type and one version at a time.

Each module of the package `version_N` has `MIGRATIONS`, which maps a state type to a function from
its state in version N to its state in version N + 1. The values of both are deserialised, so nested
objects are already in their current form.
"""

from collections.abc import Mapping
from typing import Any, override

from deap_cmla.arrays import Array
from deap_cmla.checkpoint.migrations import version_2, version_3
from deap_cmla.space import Space
from deap_cmla.state import StateDeserializer, StateMigration

_MIGRATIONS_BY_VERSION: dict[int, Mapping[str, StateMigration]] = {
    2: version_2.MIGRATIONS,
    3: version_3.MIGRATIONS,
}


class MigratingDeserializer(StateDeserializer):
    """Builds current objects from a description in format `version`."""

    def __init__(self, arrays: dict[str, Array], space: Space, version: int) -> None:
        super().__init__(arrays, space)
        self._steps = [step for start, step in _MIGRATIONS_BY_VERSION.items() if start >= version]

    @override
    def migrate_state(self, state_type: str, state: dict[str, Any]) -> dict[str, Any]:
        for step in self._steps:
            if migrate := step.get(state_type):
                state = migrate(state)
        return state
