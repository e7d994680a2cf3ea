"""The conversion of users' values to rows of genes, and the validation of rows."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from deap_cmla import checks
from deap_cmla.arrays import Array
from deap_cmla.space.conditions import Conditions

if TYPE_CHECKING:
    from deap_cmla.space.space import Space

# The relative rounding error that is tolerated at the bounds of a real with a step.
_BOUND_TOLERANCE = 1e-12


class RowEncoder:
    """Encodes the candidates of `space`. Errors call a candidate `source`."""

    def __init__(
        self, space: Space, conditions: Conditions, default_row: Array, *, is_list: bool
    ) -> None:
        self._space, self._conditions = space, conditions
        self._default_row, self._is_list = default_row, is_list

    def encode_values(self, values: Any, source: str) -> Array:
        """The genes of a dict or a list of values, not yet validated."""
        if self._is_list and isinstance(values, Iterable) and not isinstance(values, Mapping):
            values = dict(enumerate(values))

        def get_value(name: Any) -> Any:
            if name not in values:
                expected = f"one value for each active variable, and lacks {name!r}"
                raise ValueError(f"{source} must have {expected}, got {values!r:.200}")
            return values[name]

        if not isinstance(values, Mapping) or not values.keys() <= self._space.variables.keys():
            expected = f"one value for each of {list(self._space.variables)!r:.200}"
            raise ValueError(checks.format_argument_error(source, expected, values))
        return self.encode_active_values(get_value, source)

    def encode_active_values(self, get_value: Callable[[Any], Any], source: str) -> Array:
        """The genes of `get_value(name)` for each active variable, and default genes elsewhere."""
        rows, conditions = self._default_row[None].astype(float), self._conditions
        activity: dict[Any, Array] = {}
        for name in conditions.order:
            variable, label = self._space.variables[name], f"in {source}, {name!r}"
            if variable.active_if:
                activity[name] = conditions.evaluate_condition(name, rows, activity)
                if not activity[name][0]:
                    continue
            genes = variable.to_genes(label, get_value(name))
            is_parent = name in conditions.children
            rows[:, self._space.get_columns(name)] = (
                variable.validate_genes(label, genes[None]) if is_parent else genes
            )
        return rows[0]

    def validate_rows(self, rows: Array, source: str) -> Array:
        """`rows`, whose rounding errors may be corrected in place. Raises for an invalid row."""
        is_valid: Any = np.True_
        if rows.dtype.kind == "f" and self._space.is_integer.any():
            is_valid = ~self._space.is_integer | (rows == np.floor(rows))
        if len(rows) and not (
            is_valid.all()
            and (
                (rows.min(axis=0) >= self._space.low) & (rows.max(axis=0) <= self._space.high)
            ).all()
        ):
            is_valid = is_valid & (rows >= self._space.low) & (rows <= self._space.high)
            is_near_bound = np.isclose(
                rows, rows.clip(self._space.low, self._space.high), _BOUND_TOLERANCE, 0
            )
            is_valid |= is_near_bound & ~self._space.is_integer & (self._space.counts > 0)
            for name, variable in self._space.variables.items():
                columns = self._space.get_columns(name)
                if len(invalid := rows[:, columns][~is_valid[:, columns]]):
                    gene = invalid[0].item()
                    is_whole = variable.is_integer and gene % 1 == 0
                    variable.reject_value(f"in {source}, {name!r}", int(gene) if is_whole else gene)
        for name in self._restricted_names:
            genes = rows[:, self._space.get_columns(name)]
            genes[:] = self._space.variables[name].validate_genes(f"in {source}, {name!r}", genes)
        return rows

    @cached_property
    def _restricted_names(self) -> list[Any]:
        """The variables for which genes within bounds can still be invalid."""
        return [
            name
            for name, v in self._space.variables.items()
            if v.has_dependent_genes or v.step != (1 if v.is_integer else 0)
        ]
