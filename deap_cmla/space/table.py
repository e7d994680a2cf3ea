"""The variables of a space as the columns of a table, and the values in a row of such a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from deap_cmla.arrays import Array
from deap_cmla.space.variables import Variable, to_list


def name_columns(variables: Mapping[Any, Variable], is_list: bool) -> dict[Any, list[str]]:
    """The distinct column names of each variable."""
    names_by_variable, used_names = {}, set[str]()
    for key, variable in variables.items():
        stem = f"x[{key}]" if is_list else str(key)
        suffixes = [f"[{i}]" for i in range(variable.gene_count)] if _is_vector(variable) else [""]
        # The names 1 and "1", or "a[0]" beside a vector "a", would otherwise share a column.
        while not used_names.isdisjoint(names := [stem + suffix for suffix in suffixes]):
            stem += "_"
        used_names.update(names)
        names_by_variable[key] = names
    return names_by_variable


def create_columns(variable: Variable, genes: Array, is_active: Array | None) -> list[Array]:
    """The table columns of one variable, with NaN or None where it is inactive."""
    if variable.has_dependent_genes:
        cells = np.fromiter(map(to_list, variable.to_values(genes)), object, len(genes))
    else:
        cells = variable.to_array(genes)
    if cells.dtype.kind == "U":
        cells = cells.astype(object)
    if is_active is not None:
        # A Choice's integers can be too large for a float.
        is_numeric = variable.ordered or cells.dtype.kind == "f"
        cells = cells.astype(float if is_numeric else object)
        cells[~is_active] = np.nan if is_numeric else None
    return list(cells.T) if _is_vector(variable) else [cells]


def parse_value(variable: Variable, column_names: list[str], row: Mapping[str, Any]) -> Any:
    """The value of one variable in a table row, not yet validated."""
    try:
        values = [variable.parse_cell(row[name]) for name in column_names]
    except KeyError as error:
        raise ValueError(f"the table has no column {error.args[0]!r}") from None
    return values if _is_vector(variable) else values[0]


def _is_vector(variable: Variable) -> bool:
    return variable.size is not None and not variable.has_dependent_genes
